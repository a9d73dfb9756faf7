package cursor

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
)

// Advance folds the parts of a run, in source order, into the next cursor.
type Advance struct {
	cursor   *Cursor
	newest   value
	hashes   map[string]bool
	overflow bool
}

// Outcome is where a run leaves a cursor.
type Outcome struct {
	// Entry is the cursor's entry in the state.
	Entry   json.RawMessage
	Move    report.Cursor
	Warning string
}

// Advance starts a fold.
func (c *Cursor) Advance() *Advance { return &Advance{cursor: c} }

// Add folds in the next part.
func (a *Advance) Add(part Part) error {
	c := a.cursor
	v, err := parseValue(part.Value)
	if err != nil {
		return err
	}
	c.fit(&v)
	if part.Local {
		v.makeLocal()
	}
	order, ok := c.compare(&v, &a.newest)
	switch {
	case a.newest.kind == absent || order > 0:
		a.newest, a.hashes, a.overflow = v, map[string]bool{}, false
		if c.boundary != nil && c.extends(&v) {
			maps.Copy(a.hashes, c.boundary.loaded)
		}
	case !ok:
		return fmt.Errorf("resource %q: %w", c.resource, c.incomparable(&v, &a.newest))
	case order < 0 || a.overflow:
		return nil
	}
	for _, hash := range part.Hashes {
		a.hashes[hash] = true
	}
	a.overflow = c.boundary != nil && (part.Overflow || len(a.hashes) > c.boundary.capacity())
	return nil
}

// Finish returns the next cursor. It never lies behind the stored one.
func (a *Advance) Finish() (Outcome, error) {
	c := a.cursor
	next := maps.Clone(c.stored)
	outcome := Outcome{Move: report.Cursor{Resource: c.resource, Path: c.Path(), From: c.last.plain(), To: c.last.plain()}}
	order, ok := c.compare(&a.newest, &c.last)
	if a.newest.kind != absent && (!ok || order > 0) {
		next.moveTo(&a.newest)
		outcome.Move.To, outcome.Warning = a.newest.plain(), c.doubtAbout(&a.newest)
	}
	if a.overflow {
		crowd := fmt.Sprintf("resource %q: more than %d records have %s %s", c.resource, maxBoundary, c.Path(), &a.newest)
		if !c.boundary.merges {
			return Outcome{}, fault.Data.Errorf("%s, too many to tell from new ones in the next run; use a finer cursor, "+
				`write_disposition "merge", or range_start "open" if no more records can get that value`, crowd)
		}
		outcome.Warning, a.hashes = crowd+"; the next run merges them again", nil
	}
	var err error
	if a.newest.kind != absent {
		if next[hashesKey], err = json.Marshal(append([]string{}, slices.Sorted(maps.Keys(a.hashes))...)); err != nil {
			return Outcome{}, err
		}
	}
	outcome.Entry, err = json.Marshal(next)
	return outcome, err
}

// Moved describes a cursor that its source has moved, by its entries in the state before and after. Either may be nil.
func Moved(resource, path string, before, after json.RawMessage) report.Cursor {
	return report.Cursor{Resource: resource, Path: path, From: lastValueIn(before), To: lastValueIn(after)}
}

func lastValueIn(stored json.RawMessage) json.RawMessage {
	var e entry
	if json.Unmarshal(stored, &e) != nil {
		return nil
	}
	last, err := e.last()
	if err != nil { // a last_value_func of the user's may keep any value
		return e[lastKey]
	}
	return last.plain()
}
