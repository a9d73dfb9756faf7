package normalize

import (
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
)

// maxKeys bounds the keys of a row. Each takes memory, even if it makes no column.
const maxKeys = 100_000

// cell is a value of the row that is being written.
type cell struct {
	column *column
	field  *field
}

// list is a list whose rows are yet to be written.
type list struct {
	site  *site
	field *field
}

// flatten finds the cells and lists of a row. The order is dlt's, which decides
// the order of new columns and which of two keys keeps a name: an object's own
// values come first, then those of the objects in it, from the last.
func (n *Normalizer) flatten(s *site, v jsonscan.Value, wrapper string) error {
	r := &n.record
	r.cells, r.objects, r.keys = r.cells[:0], r.objects[:0], 0
	if v.Kind() == jsonscan.Object {
		n.readMembers(s, &s.row, v)
	} else {
		if s.scalar == nil {
			s.scalar = n.named(s, wrapper)
		}
		s.scalar.value = v
		r.fields = append(r.fields[:0], s.scalar)
	}
	for {
		if r.keys > maxKeys {
			return fault.Data.Errorf("a row of table %q has more than %d keys; if ids are used as keys, keep their object whole with data_type: json or max_table_nesting", s.table.def.Name, maxKeys)
		}
		for _, f := range r.fields {
			switch kind := f.value.Kind(); {
			case kind < jsonscan.Array || f.whole:
				if c := f.column; c.stamp != r.row {
					c.stamp, c.cell = r.row, len(r.cells)
					r.cells = append(r.cells, cell{c, f})
				} else {
					n.takeColumn(s.table, c, f)
				}
			case kind == jsonscan.Object:
				r.objects = append(r.objects, f)
			case !f.value.Empty():
				if err := n.noteList(s, f); err != nil {
					return err
				}
			}
		}
		if len(r.objects) == 0 {
			return nil
		}
		object := r.objects[len(r.objects)-1]
		r.objects = r.objects[:len(r.objects)-1]
		n.readMembers(s, object, object.value)
	}
}

// readMembers sets record.fields to the members of an object.
func (n *Normalizer) readMembers(s *site, object *field, v jsonscan.Value) {
	fields, stamp := n.record.fields[:0], n.record.row
	guess := &object.first
	for member := range v.Members() {
		f, key := *guess, member.RawKey()
		if o := outlineOf(key); !f.isFor(key, o) {
			if n.record.keys+len(fields) > maxKeys {
				break
			}
			f = n.lookUp(s, object, member, o)
			*guess = f
		}
		if f.stamp != stamp {
			fields = append(fields, f)
		} else {
			n.warn("%s: an object has the key %q twice; its last value counts", s.table.def.Name, f.source())
		}
		f.value, f.stamp = member, stamp
		guess = &f.next
	}
	n.record.fields = fields
	n.record.keys += len(fields)
}

// takeColumn gives c to f, though the row has a value for it. As in dlt the later
// key keeps the column, but the earlier one moves to another and is not lost.
func (n *Normalizer) takeColumn(t *table, c *column, f *field) {
	r := &n.record
	for c.stamp == r.row {
		earlier := r.cells[c.cell].field
		r.cells[c.cell].field = f
		f = earlier
		if f.value.Kind() == jsonscan.Null {
			return
		}
		c = n.spareColumn(t, c, f)
	}
	c.stamp, c.cell = r.row, len(r.cells)
	r.cells = append(r.cells, cell{c, f})
}

func (n *Normalizer) spareColumn(t *table, taken *column, f *field) *column {
	spare := f.spareColumn
	if spare == nil || taken != f.column {
		spare = t.column(n.spareName(taken.name, f))
	}
	if taken == f.column {
		f.spareColumn = spare
	}
	n.warn("%s: two keys in one record are both named %s; the value of %q went to %s", t.def.Name, taken.name, f.source(), spare.name)
	return spare
}

// noteList queues a list of the row. Two lists with one name are treated like two values.
func (n *Normalizer) noteList(s *site, f *field) (err error) {
	r := &n.record
	if f.list == nil {
		if f.list, err = n.listSite(s, f, false); err != nil {
			return err
		}
	}
	l, t := list{f.list, f}, f.list.table
	if t.listStamp != r.row {
		t.listStamp, t.list = r.row, len(r.lists)
		r.lists = append(r.lists, l)
		return nil
	}
	f = r.lists[t.list].field // the earlier one moves
	r.lists[t.list] = l
	if f.spareList == nil {
		if f.spareList, err = n.listSite(s, f, true); err != nil {
			return err
		}
	}
	n.warn("%s: two lists in one record are both named %s; %q went to %s", s.table.def.Name, t.def.Name, f.source(), f.spareList.table.def.Name)
	r.lists = append(r.lists, list{f.spareList, f})
	return nil
}
