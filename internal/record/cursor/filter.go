package cursor

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/bargehq/barge/internal/codec/jsonpath"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
)

// Filter judges the records of one chunk and gathers its part of the next cursor.
type Filter struct {
	// Tagged says that the JSON records that follow are dlt's typed JSON.
	Tagged bool

	cursor *Cursor
	keys   []string
	hasher hasher
	// current is the value of the record in hand.
	current value
	scratch []byte
	done    bool

	newest value
	// The records at the newest value are hashed only once the chunk ends, since
	// in sorted input each of them is soon outdone.
	plainRecords, taggedRecords []byte
}

// Part is what one chunk adds to the next cursor.
type Part struct {
	Resource string          `json:"resource"`
	Path     string          `json:"cursor_path"`
	Value    json.RawMessage `json:"value"`
	// Local says that the offset of Value is that of the source's own clock.
	Local bool `json:"local,omitempty"`
	// Hashes stand for the records at Value. Overflow says that there are too many.
	Hashes   []string `json:"hashes,omitempty"`
	Overflow bool     `json:"overflow,omitempty"`
}

// MixedError says that two records cannot be ordered. Neither is at fault alone:
// which would be depends on where their chunk begins.
type MixedError struct{ error }

func (e MixedError) Unwrap() error { return e.error }

// verdict is where a value stands against a cursor's range.
type verdict uint8

const (
	outside verdict = iota
	inside
	// atStart is a record that an earlier run may have loaded.
	atStart
)

// Filter returns a filter for one chunk.
func (c *Cursor) Filter() *Filter {
	f := &Filter{cursor: c, hasher: hasher{boundary: c.boundary}}
	if keys, ok := c.path.Keys(); ok && !slices.Contains(keys, jsonpath.Any) {
		f.keys = keys
	}
	return f
}

// Keep reports whether a record is to be loaded.
func (f *Filter) Keep(record jsonscan.Value) (bool, error) {
	f.current = value{}
	if found, ok := f.cursor.path.First(record); ok {
		if err := f.current.read(found, f.Tagged, &f.scratch); err != nil {
			return false, f.cursor.badValue(err)
		}
	}
	place, order, err := f.consider()
	if err != nil {
		return false, err
	}
	f.remember(record.Raw(), order)
	return place == inside || place == atStart && !f.hasher.isLoaded(record, f.Tagged), nil
}

// Keys returns the cursor's path if it has only names, and otherwise nil.
func (f *Filter) Keys() []string { return f.keys }

// KeepInside is Keep for a caller who has found the value at Keys. If it
// returns false, the value alone does not settle the matter, and Keep must judge the record.
func (f *Filter) KeepInside(found jsonscan.Value, record []byte) bool {
	if err := f.current.read(found, f.Tagged, &f.scratch); err != nil {
		return false
	}
	place, order, err := f.consider()
	if err != nil || place != inside {
		return false
	}
	f.remember(record, order)
	return true
}

// remember keeps a record whose order puts it at the newest value.
func (f *Filter) remember(record []byte, order int) {
	if order < 0 || f.cursor.boundary == nil {
		return
	}
	records := &f.plainRecords
	if f.Tagged {
		records = &f.taggedRecords
	}
	*records = append(append(*records, record...), '\n')
}

// Done reports whether row_order says that no later record can pass.
func (f *Filter) Done() bool { return f.done }

// consider places the current value, and lets it outdo the newest. order is how
// it compared with that, and negative if it does not count.
func (f *Filter) consider() (place verdict, order int, err error) {
	f.cursor.fit(&f.current)
	place, err = f.judge()
	if err != nil || place == outside || f.current.kind == absent || f.current.kind == endless {
		return place, -1, err
	}
	order, ok := f.cursor.compare(&f.current, &f.newest)
	if f.newest.kind == absent || order > 0 {
		f.newest.set(&f.current)
		f.plainRecords, f.taggedRecords = f.plainRecords[:0], f.taggedRecords[:0]
		return place, 1, nil
	}
	if !ok {
		return outside, -1, MixedError{f.cursor.incomparable(&f.current, &f.newest)}
	}
	return place, order, nil
}

// judge places the current value.
func (f *Filter) judge() (verdict, error) {
	c := f.cursor
	if f.current.kind == absent {
		return c.judgeMissing()
	}
	if f.current.kind == endless {
		return c.judgeEndless(&f.current)
	}
	if c.end.kind != absent {
		order, ok := c.compare(&f.current, &c.end)
		if !ok {
			return outside, c.incomparable(&f.current, &c.end)
		}
		if order > 0 || order == 0 && c.options.RangeEnd != "closed" {
			f.done = f.done || c.options.RowOrder == "asc"
			return outside, nil
		}
	}
	if c.start.kind == absent {
		return inside, nil
	}
	switch order, ok := c.compare(&f.current, &c.start); {
	case !ok:
		return outside, c.incomparable(&f.current, &c.start)
	case order < 0, order == 0 && c.options.RangeStart == "open":
		f.done = f.done || c.options.RowOrder == "desc"
		return outside, c.checkSkipped(&f.current)
	case order == 0 && c.boundary != nil:
		return atStart, c.checkLoaded(&f.current)
	}
	return inside, c.checkLoaded(&f.current)
}

// Part returns what the filter has gathered since the last call, or nil.
func (f *Filter) Part() *Part {
	c := f.cursor
	if f.newest.kind == absent || c.Bounded() {
		return nil
	}
	part := &Part{Resource: c.resource, Path: c.Path(), Value: f.newest.typed(), Local: f.newest.local}
	if c.boundary != nil {
		hashes, form := map[string]bool{}, long
		if c.extends(&f.newest) {
			form = c.boundary.form
		}
		part.Overflow = !f.hashAll(hashes, f.plainRecords, false, form) || !f.hashAll(hashes, f.taggedRecords, true, form)
		if !part.Overflow {
			part.Hashes = slices.Sorted(maps.Keys(hashes))
		}
	}
	f.newest = value{}
	return part
}

// hashAll adds the hashes of records to a set, and reports whether they fit.
func (f *Filter) hashAll(into map[string]bool, records []byte, tagged bool, form form) bool {
	var scanner jsonscan.Scanner
	scanner.Reset(records)
	for len(into) <= f.cursor.boundary.capacity() {
		record, err := scanner.Next()
		if err != nil { // the end: all were valid when they were kept
			return true
		}
		for _, hash := range f.hasher.hash(record, tagged, form) {
			into[hash] = true
		}
	}
	return false
}

// extends reports whether the hashes of records at v join the stored ones. Those
// of a merge replace them, so that a record may return to an earlier content.
func (c *Cursor) extends(v *value) bool {
	order, ok := v.compare(&c.last)
	return ok && order == 0 && !c.boundary.merges
}

func (c *Cursor) judgeMissing() (verdict, error) {
	switch c.options.OnCursorValueMissing {
	case "include":
		return inside, nil
	case "exclude":
		return outside, nil
	}
	return outside, fault.Data.Errorf(`the cursor %q is missing or null (if cursor_path is right, on_cursor_value_missing can "include" or "exclude" such records)`, c.Path())
}

// judgeEndless judges a record that every run would read, and that must not move the cursor.
func (c *Cursor) judgeEndless(v *value) (verdict, error) {
	switch missing := c.options.OnCursorValueMissing; {
	case missing == "exclude":
		return outside, nil
	case missing == "include" || c.reloads:
		return inside, nil
	}
	return outside, fault.Data.Errorf(`the cursor %q is %q, so every run would load this record again; merge on a primary_key, `+
		`or set on_cursor_value_missing to "exclude" to leave such records out`, c.Path(), v.spelling)
}

func (c *Cursor) badValue(err error) error {
	return fault.Data.Errorf("the cursor %q cannot be ordered: %w; point cursor_path at a number, a date or text", c.Path(), err)
}

func (c *Cursor) incomparable(a, b *value) error {
	return fault.Data.Errorf("the cursor %q is %s, which cannot be compared with %s; give it one type, "+
		"or start afresh with --refresh drop_data if its type has changed for good", c.Path(), a, b)
}
