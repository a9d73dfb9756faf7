package lake

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/schema"
)

// maxLosses is how often other writers may be quicker before a job gives up, for another attempt to go on.
const maxLosses = 30

// swap is all that it takes to make a decided load's files count. Anyone may carry it out, any number of times.
type swap struct {
	Version int `json:"v"`
	// Catalogs has the name of each that it needs.
	Catalogs map[schema.TableFormat]string `json:"catalogs"`
	Drops    []*drop                       `json:"drops,omitempty"`
	Steps    []*step                       `json:"steps,omitempty"`
}

// drop removes a table, whose Format is empty if it is plain files.
type drop struct {
	Table  string             `json:"table"`
	Format schema.TableFormat `json:"format,omitempty"`
	Keys   []string           `json:"keys,omitempty"`
}

// step is the next version of one table.
type step struct {
	intent
	// Unlisted says that the table is yet to get its listing.
	Unlisted bool `json:"unlisted,omitempty"`
	// Layout is that of the new files: the load's own, and those of Rewrites.
	Layout *Layout `json:"layout"`
	Add    []File  `json:"add,omitempty"`
	// Sieve is for files that another engine writes before the swap.
	Sieve    sieve     `json:"sieve,omitzero"`
	Rewrites []rewrite `json:"rewrites,omitempty"`
}

// written returns the new files.
func (s *step) written() []File {
	files := slices.Clone(s.Add)
	for _, r := range s.Rewrites {
		files = append(files, r.Added...)
	}
	return files
}

func (s *swap) nameCatalogs(d *Dataset) error {
	var formats []schema.TableFormat
	for _, step := range s.Steps {
		formats = append(formats, step.Format)
	}
	for _, gone := range s.Drops {
		formats = append(formats, gone.Format)
	}
	for _, format := range slices.DeleteFunc(formats, func(f schema.TableFormat) bool { return f == "" }) {
		catalog, err := d.Catalog(format)
		if err != nil {
			return err
		}
		s.Catalogs[format] = catalog.Name()
	}
	return nil
}

// Swap implements ledger.Tables.
func (d *Dataset) Swap(ctx context.Context, load destinations.Load, text json.RawMessage, stands func(context.Context) error) error {
	var s swap
	if err := json.Unmarshal(text, &s); err != nil {
		return fault.Refused.Errorf("the plan of the commit is damaged: %w", err)
	}
	if err := errors.Join(checkVersion(s.Version), d.checkCatalogs(s, load)); err != nil {
		return err
	}
	w := &swapper{workbench: d.workbench(load), stands: stands}
	w.isCommitted = true
	for _, gone := range s.Drops {
		if err := w.drop(ctx, gone); err != nil {
			return err
		}
	}
	for _, format := range []schema.TableFormat{schema.Delta, schema.Iceberg} {
		steps := slices.DeleteFunc(slices.Clone(s.Steps), func(s *step) bool { return s.Format != format })
		if len(steps) == 0 {
			continue
		}
		if err := untilFresh(ctx, func() error { return w.commit(ctx, format, steps) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) checkCatalogs(s swap, load destinations.Load) error {
	for format, name := range s.Catalogs {
		catalog, err := d.Catalog(format)
		if err != nil {
			return err
		}
		if catalog.Name() != name {
			return fault.Config.Errorf("it goes to the catalog %q, and this pipeline has %q; run pipeline %q with the former", name, catalog.Name(), load.Pipeline)
		}
	}
	return nil
}

// untilFresh tries again for as long as other writers get in between.
func untilFresh(ctx context.Context, try func() error) error {
	for losses := 1; ; losses++ {
		err := try()
		if !errors.Is(err, ErrStale) || losses == maxLosses {
			return err
		}
		if err := sleep.For(ctx, rand.N(time.Duration(losses)*20*time.Millisecond)); err != nil {
			return err
		}
	}
}

type swapper struct {
	*workbench
	// stands fails once the swap has been carried out, and later loads may have followed.
	stands func(context.Context) error
}

func (w *swapper) drop(ctx context.Context, gone *drop) error {
	if err := w.forgetOld(ctx, gone); err != nil {
		return err
	}
	// The names in a log come again if the table does.
	for keys := range slices.Chunk(gone.Keys, 1000) {
		if err := w.stands(ctx); err != nil {
			return err
		}
		if err := w.Bucket.Delete(ctx, keys...); err != nil {
			return err
		}
	}
	if err := folder.Sync(w.Bucket, gone.Keys...); err != nil {
		return err
	}
	// A reader that came in between has found the files, and registered the table again.
	return w.forgetOld(ctx, gone)
}

func (w *swapper) forgetOld(ctx context.Context, gone *drop) error {
	if err := w.stands(ctx); err != nil || gone.Format == "" {
		return err
	}
	return w.forget(ctx, gone.Table, gone.Format)
}

// commit makes the steps that their tables lack, which covers a commit whose answer was lost.
func (w *swapper) commit(ctx context.Context, format schema.TableFormat, steps []*step) error {
	catalog, err := w.Catalog(format)
	if err != nil {
		return err
	}
	tables, err := inParallel(ctx, steps, func(ctx context.Context, s *step) (Table, error) {
		table, err := catalog.Open(ctx, s.Table.Name)
		if err == nil && s.Unlisted {
			err = w.list(ctx, s.Table.Name, format)
		}
		return table, inTable(s.Table.Name, err)
	})
	if err != nil {
		return err
	}
	mark := Mark{w.load.Pipeline, w.load.ID}
	var changes []Change
	for i, s := range steps {
		if tables[i].Has(mark) {
			continue
		}
		change, err := w.change(ctx, &member{step: s, table: tables[i]})
		if err != nil {
			return inTable(s.Table.Name, err)
		}
		if change != nil {
			change.Load = mark
			changes = append(changes, *change)
		}
	}
	// Only now is it sure that no later load had replaced the marks that were looked at.
	if err := w.stands(ctx); err != nil || len(changes) == 0 {
		return err
	}
	return catalog.Commit(ctx, changes)
}

// change fits a step to its table as it is now. It returns nil if there is nothing to do.
func (w *swapper) change(ctx context.Context, m *member) (*Change, error) {
	to, layout, err := m.evolve(m.table)
	if errors.Is(err, destinations.ErrConflict) { // it is too late for another try
		return nil, fault.Refused.Errorf("another engine has changed it: %s; rename or drop that column", err.Error())
	}
	if err != nil {
		return nil, err
	}
	planned := setOf(keysOf(m.written()))
	if err := w.follow(ctx, m, layout); err != nil {
		return nil, err
	}
	if err := w.catchUp(ctx, m); err != nil {
		return nil, err
	}
	change := &Change{Table: m.table, To: &to, Add: m.written()}
	if err := w.secure(ctx, slices.DeleteFunc(m.written(), func(f File) bool { return planned[f.Key] })); err != nil {
		return nil, err
	}
	removed := map[string]bool{}
	for _, r := range m.Rewrites {
		maps.Copy(removed, setOf(r.Removed))
	}
	for _, file := range m.rows {
		if removed[file.Key] {
			change.Remove = append(change.Remove, file)
		}
	}
	now := m.table.Layout()
	keepsLayout := now != nil && slices.Equal(now.Columns, layout.Columns) && slices.Equal(now.Partitions, layout.Partitions)
	if keepsLayout && !m.Emptied && len(change.Add) == 0 && len(change.Remove) == 0 {
		return nil, nil
	}
	return change, nil
}

// follow writes the load's files again if another engine has changed the layout,
// as by giving a column of its own the field id that was meant for a new one.
func (w *swapper) follow(ctx context.Context, m *member, layout *Layout) error {
	if !layout.accepts(m.Layout) {
		var added []File
		for _, files := range bundles(m.Add, sizeInTable, w.FileSize) {
			r, err := w.sift(ctx, m.Format, &sifting{Files: files, From: m.Layout, To: layout.writable(), All: true})
			if err != nil {
				return err
			}
			added = append(added, r.Added...)
		}
		m.Add, m.Rewrites = added, nil
	}
	m.Layout = layout
	return nil
}

// catchUp drops the rewrites of files that another engine has replaced, and examines those that it has added.
func (w *swapper) catchUp(ctx context.Context, m *member) error {
	if m.Sieve.Retires == nil && !m.Sieve.Removes {
		m.Sieve = sieve{} // the load's files have been written by what it found
	}
	m.Sieve.Report = nil
	if len(m.Rewrites) > 0 {
		if err := m.readFiles(ctx); err != nil {
			return err
		}
	}
	present := setOf(keysOf(m.rows))
	valid := slices.DeleteFunc(slices.Clone(m.Rewrites), func(r rewrite) bool {
		return slices.ContainsFunc(r.Removed, func(key string) bool { return !present[key] })
	})
	err := w.settle(ctx, false, func() error {
		m.Rewrites = slices.Clone(valid)
		_, err := w.rewrite(ctx, m)
		return err
	})
	if err != nil {
		m.Rewrites = valid
	}
	return err
}

// writable returns the layout without the columns that barge does not write.
func (l *Layout) writable() *Layout {
	own := *l
	own.Columns = slices.DeleteFunc(slices.Clone(l.Columns), func(c Column) bool { return c.Kind == Other })
	return &own
}
