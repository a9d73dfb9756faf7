package normalize

import (
	"slices"
	"strings"

	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/schema"
)

// site is a place in the records whose values are rows of a table: the records
// themselves, or the elements of a list. With its fields it forms a tree of all
// paths seen in the chunk, so that a name is normalized once.
type site struct {
	table  *table
	parent string // the table of the list's row
	path   []string
	// row stands for the object that a row is made of.
	row field
	// A scalar in a list is the row {"value": ...}, and a list in one {"list": ...}.
	scalar *field
	inner  *site

	identity   identity
	primaryKey []*column // in name order
	// passesRoot says that nested rows get the id of this one.
	passesRoot bool
	// walkable says that a row needs no more than its values and an id by position.
	walkable bool
}

// field is a key at one path.
type field struct {
	outline outline
	parent  *field
	// next is the key that followed this one last time, and first the one that
	// its object began with. Records are so alike that this is nearly always right.
	next, first *field
	column      *column
	// whole says that an object or list here is one JSON value.
	whole bool
	// value is the member of the object with this stamp. A walk notes only its offset in the record.
	value         jsonscan.Value
	stamp, offset int
	// A walk guesses the first member of this object, and the member after this one.
	opening, following guess

	rawKey, key string
	path        []string // normalized, from the row
	members     map[string]*field
	// levels is how many more objects or lists may be unpacked below this one.
	levels int
	list   *site
	// What stands in for column and list in a row where another key has them.
	spareColumn *column
	spareList   *site
}

// newSite takes the table of the list's row as parent, or "" for the records themselves.
func (n *Normalizer) newSite(t *table, parent string, path []string, levels int) *site {
	s := &site{table: t, parent: parent, path: path, row: field{levels: levels}}
	if !t.nested() {
		s.identity, s.primaryKey = identityOf(t)
	}
	s.walkable = t.isAdmitted() && s.identity == byPosition && t.nested() == (parent != "")
	return s
}

// member returns the field for a key of the object at f.
func (n *Normalizer) member(s *site, f *field, rawKey []byte, key func() []byte) *field {
	if m := f.members[string(rawKey)]; m != nil {
		return m
	}
	m := &field{outline: outlineOf(rawKey), rawKey: string(rawKey), key: string(key()), parent: f, levels: f.levels - 1}
	m.path = append(slices.Clip(f.path), n.job.Naming.Key(m.key))
	name := n.job.Naming.Join(m.path...)
	if name == schema.Position {
		name = n.spareName(name, m)
	}
	m.column = s.table.column(name)
	m.whole = f.levels <= 0 || n.takesJSON(s.table, m.column)
	if f.members == nil {
		f.members = map[string]*field{}
	}
	f.members[m.rawKey] = m
	return m
}

// named returns a field of the row itself.
func (n *Normalizer) named(s *site, key string) *field {
	return n.member(s, &s.row, []byte(key), func() []byte { return []byte(key) })
}

// takesJSON reports whether c keeps objects and lists whole. A type that this run
// has inferred does not count, so that all of its chunks agree.
func (n *Normalizer) takesJSON(t *table, c *column) bool {
	if c.def != nil && (c.def.Declared || t.typeAtStart[c.name] != "") {
		return c.def.Type == schema.JSON
	}
	return n.draft.PreferredType(c.name) == schema.JSON
}

// listSite returns the site of the list at f, under its own name or a spare one.
func (n *Normalizer) listSite(s *site, f *field, spare bool) (*site, error) {
	last := f.path[len(f.path)-1]
	if strings.TrimSpace(f.key) != "" {
		last = n.job.Naming.Table(f.key)
	}
	if spare {
		last = n.spareName(last, f)
	}
	path := slices.Concat(s.path, f.parent.path, []string{last})
	t, err := n.table(n.job.Naming.Join(path...), s.table)
	if err != nil {
		return nil, err
	}
	nested := n.newSite(t, s.table.def.Name, path, s.row.levels-1)
	nested.passesRoot = !t.nested() && n.draft.PropagatesRootKey(t.def.Name)
	return nested, nil
}

// spareName is for a key whose name another key has taken.
func (n *Normalizer) spareName(name string, f *field) string {
	return n.job.Naming.Join(name + "_" + n.job.Naming.Tag(f.source()))
}

// source spells the path of f as the record does.
func (f *field) source() string {
	if f.parent.parent == nil {
		return f.key
	}
	return f.parent.source() + "." + f.key
}
