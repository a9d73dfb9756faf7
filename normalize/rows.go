package normalize

import (
	"bytes"
	"errors"
	"math"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/isotime"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/cursor"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

func (n *Normalizer) addJSON(r *route, piece *extract.Piece) error {
	n.record.tagged = piece.Tagged
	if r.Filter != nil {
		r.Filter.Tagged = piece.Tagged
	}
	where := locator{piece: piece}
	n.scanner.Reset(piece.JSON)
	for rest := n.scanner.Rest(); len(rest) > 0; rest = n.scanner.Rest() {
		if err := n.beginRecord(); err != nil {
			return err
		}
		if size := n.addFamiliar(r, rest); size > 0 {
			n.scanner.Skip(size)
		} else if err := n.addNext(r, &where); err != nil {
			return err
		}
		if err := n.keepBudget(); err != nil {
			return err
		}
	}
	return nil
}

// addNext takes the scanner's next record the long way.
func (n *Normalizer) addNext(r *route, where *locator) error {
	v, err := n.scanner.Next()
	if err != nil {
		return n.settleMalformed(err, r, where)
	}
	if err := n.addRecord(r, v); err != nil {
		return n.settle(err, r.Name, where.at(v.Offset()), v.Raw)
	}
	return nil
}

func (n *Normalizer) settleMalformed(err error, r *route, where *locator) error {
	if !where.piece.Lines {
		malformed, _ := errors.AsType[*jsonscan.Error](err)
		return fault.Data.Errorf("%s: malformed JSON: %w; correct it and run again", where.at(malformed.Offset), err)
	}
	place, line := where.at(n.scanner.Offset()), n.scanner.SkipLine()
	err = badRecord("malformed JSON: %w", err)
	if reason, withheld := bytes.CutPrefix(line, []byte(jsonscan.Withheld)); withheld {
		err, line = badRecord("%s", reason), []byte(jsonscan.WithheldText)
	}
	return n.settle(err, r.Name, place, func() []byte { return line })
}

func (n *Normalizer) addRecord(r *route, v jsonscan.Value) error {
	if size := len(v.Raw()); size > extract.MaxRecordSize {
		return fault.Data.Errorf("a record of %d bytes passes the limit of %d MiB; split it", size, extract.MaxRecordSize>>20)
	}
	if r.Filter != nil {
		keep, err := r.Filter.Keep(v)
		if _, mixed := errors.AsType[cursor.MixedError](err); mixed {
			return err
		}
		if err != nil {
			return recordError{error: err}
		}
		if !keep {
			n.result.Filtered++
			return nil
		}
	}
	root, err := n.rootOfJSON(r, v)
	if err != nil {
		return err
	}
	return n.addRoot(root, v)
}

func (n *Normalizer) rootOfJSON(r *route, record jsonscan.Value) (*site, error) {
	if r.onlyRoot != nil {
		return r.onlyRoot, nil
	}
	return n.root(r, func(name string) (scalar.Value, bool) {
		field, ok := record.Get(name)
		if !ok || field.Kind() == jsonscan.Null {
			return scalar.Value{}, false
		}
		return scalar.FromJSON(field, n.record.tagged, &n.scratch), true
	})
}

// addRow writes a row and the rows nested in it. A value that is no object
// stands for one that has it under the key wrapper.
func (n *Normalizer) addRow(s *site, v jsonscan.Value, wrapper string, above *lineage) error {
	r, t := &n.record, s.table
	n.beginRow(t)
	began, lists, ids := r.mark(), len(r.lists), len(r.ids)
	err := n.admit(t)
	if err == nil {
		err = n.flatten(s, v, wrapper)
	}
	var below lineage
	if err == nil {
		err = n.writeRow(s, v, above, &below)
	}
	if err != nil {
		r.lists, r.ids = r.lists[:lists], r.ids[:ids]
		if !errors.Is(err, errDiscardRow) {
			return err
		}
		n.discardRow(t, began)
		if above.parent == nil {
			r.discarded++
		}
		return nil
	}
	n.endRow(t)
	n.chargeRow(t, len(r.cells), len(v.Raw()))
	for _, l := range r.lists[lists:] {
		if err := n.addList(l, &below); err != nil {
			return err
		}
	}
	r.lists, r.ids = r.lists[:lists], r.ids[:ids]
	return nil
}

func (n *Normalizer) addList(l list, above *lineage) error {
	above.index = 0
	for element := range l.field.value.Members() {
		s, wrapper := l.site, "value"
		if element.Kind() == jsonscan.Array {
			if s.inner == nil {
				s.inner = n.newSite(s.table, s.parent, s.path, s.row.levels-1)
				s.inner.passesRoot = s.passesRoot
			}
			s, wrapper = s.inner, "list"
		}
		if err := n.addRow(s, element, wrapper, above); err != nil {
			return err
		}
		if err := n.keepBudgetInRecord(); err != nil {
			return err
		}
		above.index++
	}
	return nil
}

// writeRow writes the flattened cells and the links of a row, and fills in what those below take from it.
func (n *Normalizer) writeRow(s *site, v jsonscan.Value, above, below *lineage) error {
	t := s.table
	if n.job.Sketch {
		return n.sketchRow(t)
	}
	for _, cell := range n.record.cells {
		if cell.column.generated {
			continue
		}
		written := n.setDirect(cell.column, t.rows, cell.field.value)
		if written {
			continue
		}
		if err := n.setJSON(t, cell.column, cell.field.value); err != nil {
			return err
		}
	}
	below.root, below.deleted = above.root, above.deleted || t.deletes()
	below.parent, below.stable = n.rowID(s, v, above)
	if s.passesRoot {
		below.root = below.parent
	}
	if t.parentID.def == nil && t.nested() {
		t.parent = s.parent
	}
	if err := n.link(t, above, below.parent); err != nil {
		return err
	}
	return n.checkRequired(t, t.required, below.deleted)
}

// sketchRow writes only the flattened cells that give a column its type.
func (n *Normalizer) sketchRow(t *table) error {
	for _, cell := range n.record.cells {
		c := cell.column
		if c.def != nil || c.generated || cell.field.value.Kind() == jsonscan.Null {
			continue
		}
		if err := n.setJSON(t, c, cell.field.value); err != nil {
			return err
		}
	}
	return nil
}

// exactDigits is the length up to which a double holds every integer.
const exactDigits = 15

// setDirect writes a value that fits its column as it is, which nearly all do.
func (n *Normalizer) setDirect(c *column, row int, v jsonscan.Value) bool {
	switch kind := v.Kind(); {
	case kind == jsonscan.String && c.direct == directText:
		text, plain := v.PlainText()
		if !plain || n.mayHaveTag(text) {
			return false
		}
		c.values.SetBytes(row, text)
	case kind == jsonscan.Int && c.direct == directBigint:
		i, ok := v.Int64()
		if !ok {
			return false
		}
		c.values.Set64(row, uint64(i))
	case kind == jsonscan.Float && c.direct == directDouble:
		f, ok := v.Float64()
		if !ok || scalar.MayLoseDigits(v.Raw(), f) {
			return false
		}
		c.values.Set64(row, math.Float64bits(f))
	case kind == jsonscan.Int && c.direct == directDouble && len(v.Raw()) <= exactDigits:
		i, _ := v.Int64()
		c.values.Set64(row, math.Float64bits(float64(i)))
	case kind == jsonscan.String && c.direct == directTimestamp:
		instant, ok := isotime.Timestamp(v.Text(&n.scratch))
		if !ok {
			return false
		}
		ticks, fit := c.target.Ticks(instant)
		if fit != scalar.Exact {
			return false
		}
		c.values.Set64(row, ticks)
	case (kind == jsonscan.True || kind == jsonscan.False) && c.direct == directBool:
		c.values.SetBool(row, kind == jsonscan.True)
	default:
		return kind == jsonscan.Null
	}
	return true
}

func (n *Normalizer) mayHaveTag(text []byte) bool {
	return n.record.tagged && len(text) > 0 && text[0] >= 0xe0
}

func (n *Normalizer) setJSON(t *table, c *column, v jsonscan.Value) error {
	keepsTags := n.job.KeepTags && v.Kind() != jsonscan.String && (c.def == nil || c.def.Type == schema.JSON)
	value := scalar.FromJSON(v, n.record.tagged && !keepsTags, &n.scratch)
	err := n.set(t, c, &value)
	isText := value.Type == schema.Text || value.Type == schema.JSON
	if _, loneSurrogate := v.Flaws(); loneSurrogate && isText {
		n.countLoss(c, &c.replaced)
	}
	return err
}
