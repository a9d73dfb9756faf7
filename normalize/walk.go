package normalize

import "github.com/bargehq/barge/internal/codec/jsonscan"

// walk writes a familiar record from its text. Each method takes the
// position at which its value starts, and returns where that ends, or gaveUp.
type walk struct {
	*Normalizer
	text  []byte
	depth int
}

const gaveUp = -1

// maxWalkDepth is far below the depth at which a record is refused.
const maxWalkDepth = 100

// walkedRow is a row whose values are being read. Its lists come among those, so it has its links from the start.
type walkedRow struct {
	number, stamp int
	values        int
	below         lineage
}

func (w *walk) row(s *site, start int, above *lineage) (end int) {
	t, r := s.table, &w.record
	// The long way would give the rows of two lists another order, or another table.
	isShared := t.recordStamp == r.number && t.walked != s
	if isShared || !s.walkable {
		return gaveUp
	}
	t.walked = s
	w.beginRow(t)
	row, ids := walkedRow{number: t.rows, stamp: r.row}, len(r.ids)
	if !w.job.Sketch {
		id := w.newID(t)
		if !w.linkDirect(t, above, id) {
			return gaveUp
		}
		row.below.parent, row.below.root = id, above.root
		if s.passesRoot {
			row.below.root = id
		}
	}
	w.endRow(t)
	switch {
	case w.text[start] == '{':
		end = w.object(&row, &s.row, start)
	case s.scalar != nil:
		end = w.scalar(&row, s.scalar.column, start)
	default:
		return gaveUp
	}
	if end == gaveUp || !w.job.Sketch && !t.hasRequired(row.number) {
		return gaveUp
	}
	w.chargeRow(t, row.values, end-start)
	r.ids = r.ids[:ids]
	return end
}

// guess is the member that came at some place of an object last time, if its field is not nil.
type guess struct {
	field *field
	lead  jsonscan.Lead
}

func (w *walk) object(row *walkedRow, object *field, start int) int {
	if w.depth == maxWalkDepth {
		return gaveUp
	}
	w.depth++
	next := &object.opening
	for i := start + 1; i != gaveUp; {
		f, text := next.field, w.text
		switch hasRoom := i >= 0 && i <= len(text)-jsonscan.LeadRoom; {
		case hasRoom && f != nil && next.lead.Starts((*[jsonscan.LeadRoom]byte)(text[i:i+jsonscan.LeadRoom])):
			i += next.lead.Size()
		case hasRoom && text[i] == '}':
			w.depth--
			return i + 1
		default:
			f, i = w.member(object, next, i)
			if f == nil {
				w.depth--
				return i
			}
		}
		// Two keys of one name, or one key twice, have the same column, whatever their values are.
		if f.column.stamp == row.stamp {
			break
		}
		start, c := jsonscan.NextText(w.text, i)
		f.column.stamp, f.stamp, f.offset = row.stamp, row.stamp, start
		next = &f.following
		switch {
		case c != '{' && c != '[':
			i = w.scalar(row, f.column, start)
		case f.whole:
			i = gaveUp
		case c == '{':
			i = w.object(row, f, start)
		default:
			i = w.list(row, f.list, start)
		}
	}
	return gaveUp
}

// member reads the lead of a member that was not guessed, corrects the guess, and returns the
// member's field and the position after its colon. Without a field, it returns what object does.
func (w *walk) member(object *field, wrong *guess, start int) (*field, int) {
	i, c := jsonscan.NextText(w.text, start)
	switch {
	case c == '}':
		return nil, i + 1
	case wrong == &object.opening:
	case c == ',':
		i, _ = jsonscan.NextText(w.text, i+1)
	default:
		return nil, gaveUp
	}
	raw, end, ok := w.scalars.KeyAt(w.text, i)
	if !ok {
		return nil, gaveUp
	}
	o := outlineOf(raw)
	place := w.recent.place(object, o)
	if f := *place; !f.isFor(raw, o) || f.parent != object {
		*place = object.members[string(raw)]
	}
	if *place == nil {
		return nil, gaveUp
	}
	if wrong.lead.Set(w.text, start, end) {
		wrong.field = *place
	}
	return *place, end
}

// list writes the rows of a list, whose site is nil until it has had one.
func (w *walk) list(row *walkedRow, s *site, start int) int {
	i, c := jsonscan.NextText(w.text, start+1)
	if c == ']' {
		return i + 1
	}
	for row.below.index = 0; s != nil && i < len(w.text); row.below.index++ {
		i = w.row(s, i, &row.below)
		if i == gaveUp {
			break
		}
		i, c = jsonscan.NextText(w.text, i)
		if c == ']' {
			return i + 1
		}
		if c != ',' {
			break
		}
		i, _ = jsonscan.NextText(w.text, i+1)
	}
	return gaveUp
}

// scalar writes a value that fits its column. Texts and short integers are the most, and need no node.
func (w *walk) scalar(row *walkedRow, c *column, start int) int {
	text := w.text
	if c.generated || start >= len(text) {
		return gaveUp
	}
	row.values++
	switch {
	case w.job.Sketch:
		return w.sketch(c, start)
	case c.direct == directText && text[start] == '"':
		end := jsonscan.PlainEnd(text, start)
		if end >= len(text) || text[end] != '"' {
			return w.specialText(row, c, start, end)
		}
		c.values.SetBytes(row.number, text[start+1:end])
		return end + 1
	case c.direct == directBigint:
		if value, size := jsonscan.ShortInt(text[start:]); size > 0 {
			c.values.Set64(row.number, uint64(value))
			return start + size
		}
	}
	v, end, ok := w.scalars.ScalarAt(text, start)
	if !ok || !w.setDirect(c, row.number, v) {
		return gaveUp
	}
	return end
}

// specialText writes a string that is plain only up to from.
func (w *walk) specialText(row *walkedRow, c *column, start, from int) int {
	text, end, ok := w.scalars.TextAt(w.text, start, from, &w.scratch)
	if !ok || w.mayHaveTag(text) {
		return gaveUp
	}
	c.values.SetBytes(row.number, text)
	return end
}

// sketch passes over a value, unless it would give its column a type.
func (w *walk) sketch(c *column, start int) int {
	if c.def != nil && w.text[start] == '"' {
		if end := jsonscan.PlainEnd(w.text, start); end < len(w.text) && w.text[end] == '"' {
			return end + 1
		}
	}
	v, end, ok := w.scalars.ScalarAt(w.text, start)
	if !ok || c.def == nil && v.Kind() != jsonscan.Null {
		return gaveUp
	}
	return end
}
