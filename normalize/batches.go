package normalize

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/arrowjson"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

// addBatch writes typed records. Fields that fit their columns are copied
// whole; only the others, and the choice of rows, are worked out row by row.
func (n *Normalizer) addBatch(r *route, piece *extract.Piece) error {
	batch, where := piece.Batch, locator{piece: piece}
	n.record.tagged = false
	var keep []bool
	if r.Filter != nil {
		var (
			badRow int
			err    error
		)
		if keep, badRow, err = r.Filter.KeepRows(batch); err != nil {
			return fault.Data.Errorf("%s: %w", where.at(badRow), err)
		}
	}
	piece.Batch = arrowjson.WithoutOffsets(batch)
	batch = piece.Batch
	b := batchWriter{n: n, route: r, piece: piece, bindings: map[*table]*binding{}}
	if !r.Hints.Dispatches() {
		var err error
		if b.fixed, err = b.binding(0); err != nil {
			return fmt.Errorf("%s: %w", piece.Origin.Name, err)
		}
	}
	for row := range int(batch.NumRows()) {
		if err := n.beginRecord(); err != nil {
			return err
		}
		if keep != nil && !keep[row] {
			n.result.Filtered++
			continue
		}
		if failure := b.addRow(row); failure != nil {
			if err := n.settle(failure, r.Name, where.at(row), func() []byte { return rowJSON(batch, row) }); err != nil {
				return err
			}
		}
	}
	return b.finish()
}

type batchWriter struct {
	n        *Normalizer
	route    *route
	piece    *extract.Piece
	bindings map[*table]*binding
	bound    []*binding
	// fixed is the only binding, unless rows are dispatched.
	fixed *binding
}

func (b *batchWriter) binding(row int) (*binding, error) {
	batch := b.piece.Batch
	s, err := b.n.root(b.route, func(name string) (scalar.Value, bool) {
		if at := batch.Schema().FieldIndices(name); len(at) > 0 {
			return scalar.FromArrow(batch.Column(at[0]), row)
		}
		return scalar.Value{}, false
	})
	if err != nil {
		return nil, err
	}
	if b.bindings[s.table] == nil {
		bound, err := b.n.bind(s, b.piece)
		if err != nil {
			return nil, err
		}
		b.bindings[s.table] = bound
		b.bound = append(b.bound, bound)
		b.n.record.created = b.n.record.created[:0] // the batch's columns outlast a dropped row
	}
	return b.bindings[s.table], nil
}

func (b *batchWriter) addRow(row int) (err error) {
	bound := b.fixed
	if bound == nil {
		if bound, err = b.binding(row); err != nil {
			return err
		}
	}
	n, t := b.n, bound.table
	n.beginRow(t)
	err = n.admit(t)
	if err == nil {
		err = n.writeTyped(bound, row)
	}
	if errors.Is(err, errDiscardRow) {
		n.discardRow(t, mark{})
		n.record.discarded++
		return nil
	}
	if err != nil {
		return err
	}
	bound.keep(row)
	n.endRow(t)
	n.chargeRow(t, len(bound.inputs), 0)
	return nil
}

func (b *batchWriter) finish() error {
	for _, bound := range b.bound {
		bound.finish()
	}
	return b.n.keepBudget()
}

// writeTyped writes the parts of a row that cannot be copied.
func (n *Normalizer) writeTyped(b *binding, row int) error {
	t := b.table
	for _, in := range b.converted {
		if v, ok := scalar.FromArrow(in.values, row); ok {
			if in.json && v.Type == schema.Text {
				v.Type = schema.JSON
			}
			v.Field = in.fieldType
			if in.asWritten != nil && in.asWritten.IsValid(row) {
				v.AsWritten = []byte(in.asWritten.Value(row))
			}
			var err error
			if in.times {
				err = n.setTime(t, in.column, &v)
			} else {
				err = n.set(t, in.column, &v)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, in := range b.verbatim {
		if v, ok := scalar.FromArrow(in.values, row); ok {
			if err := n.setVariant(t, in.column, &v); err != nil {
				return err
			}
		}
	}
	if b.withLoadID {
		if err := n.setLink(t, t.loadID, n.ids.loadID); err != nil {
			return err
		}
	}
	if b.withID {
		if err := n.setLink(t, t.id, n.typedID(b, row)); err != nil {
			return err
		}
	}
	return n.checkRequired(t, b.required, t.deletes())
}

func (n *Normalizer) typedID(b *binding, row int) []byte {
	if b.givenID != nil {
		if v, ok := scalar.FromArrow(b.givenID, row); ok {
			return v.AppendText(nil)
		}
	}
	if b.hashed == nil {
		return n.newID(b.table)
	}
	text := append(n.ids.hashed[:0], '{')
	for _, field := range b.hashed {
		text = appendTagged(jsonscan.AppendKey(text, field.name), field.valuesAt(row), row)
	}
	n.ids.hashed = append(text, '}')
	return n.hashID()
}

var tags = map[schema.DataType]jsonscan.Tag{
	schema.Decimal: jsonscan.TagDecimal, schema.Timestamp: jsonscan.TagDatetime, schema.Date: jsonscan.TagDate,
	schema.Time: jsonscan.TagTime, schema.Binary: jsonscan.TagBase64,
}

// appendTagged spells a value as dlt's typed JSON, which is what its hashes see.
func appendTagged(dst []byte, values arrow.Array, row int) []byte {
	v, ok := scalar.FromArrow(values, row)
	if !ok {
		return append(dst, "null"...)
	}
	if tag, ok := tags[v.Type]; ok {
		return append(v.AppendText(utf8.AppendRune(append(dst, '"'), rune(tag))), '"')
	}
	return v.AppendJSON(dst)
}

func rowJSON(batch arrow.RecordBatch, row int) []byte {
	text := []byte{'{'}
	for i, values := range batch.Columns() {
		field := batch.Schema().Field(i)
		if v, ok := scalar.FromArrow(values, row); ok && !isAsWritten(field) {
			text = v.AppendJSON(jsonscan.AppendKey(text, sourceName(field)))
		}
	}
	return append(text, '}')
}
