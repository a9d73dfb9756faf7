package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/schema"
)

// Plan is what a load does to the tables that are not plain files, and the plain files that it has joined.
type Plan struct {
	// Swap is for the ledger, which hands it to Dataset.Swap once the load is decided. It may be nil.
	Swap json.RawMessage
	// Tables has those that Swap fills, empties or drops.
	Tables map[string]bool
	// Joined has, by table, the names of the staged objects that take the place of its Packed files.
	Joined map[string][]string
}

// member is a table that a load changes.
type member struct {
	*step
	table Table
	// files are the load's, and rows those that the table has, once they are needed.
	files []destinations.File
	rows  []File
}

// hasRows reports whether it may keep rows from before the load.
func (m *member) hasRows() bool { return m.table.Layout() != nil && !m.Emptied }

// planner plans a load against its tables as they were opened.
type planner struct {
	*workbench
	change destinations.Change
	listed Listings
	// families have their root first, and each table after its parent.
	families [][]*member
	joined   map[string][]string
}

// Plan writes the data files of a load. It changes nothing that a reader sees.
func (d *Dataset) Plan(ctx context.Context, load destinations.Load, change destinations.Change) (Plan, error) {
	formats := formatsIn(change.Schema)
	packs := slices.ContainsFunc(change.Files, func(f destinations.File) bool { return f.Packed })
	if len(formats) == 0 && len(change.Drop) == 0 && !packs {
		return Plan{}, nil
	}
	p := &planner{workbench: d.workbench(load), change: change}
	if err := p.openTables(ctx, formats); err != nil {
		return Plan{}, err
	}
	if err := p.recall(ctx); err != nil {
		return Plan{}, err
	}
	if err := p.settle(ctx, change.Divides, func() error { return p.plan(ctx, formats) }); err != nil {
		return Plan{}, err
	}
	return p.finish(ctx)
}

func (p *planner) openTables(ctx context.Context, formats map[string]schema.TableFormat) (err error) {
	p.listed, err = p.Listed(ctx)
	if err != nil {
		return err
	}
	files := map[string][]destinations.File{}
	for _, f := range p.change.Files {
		files[f.Table] = append(files[f.Table], f)
	}
	for _, root := range p.change.Schema.Tables {
		if root.Parent != "" || formats[root.Name] == "" {
			continue
		}
		if family := p.family(root, files); len(family) > 0 {
			p.families = append(p.families, family)
		}
	}
	_, err = inParallel(ctx, slices.Concat(p.families...), func(ctx context.Context, m *member) (any, error) {
		return nil, inTable(m.Table.Name, p.openMember(ctx, m))
	})
	if err != nil {
		return err
	}
	return p.checkNested(ctx)
}

// family returns the tables of a root that the load changes.
func (p *planner) family(root *schema.Table, files map[string][]destinations.File) (members []*member) {
	hasRecords := slices.ContainsFunc(files[root.Name], func(f destinations.File) bool { return f.Rows > 0 })
	hasScope := slices.ContainsFunc(root.Typed(), func(c *schema.Column) bool { return c.MergeKey })
	// All rows go that the load lacks, and all that it has.
	isSnapshot := root.Strategy == schema.CDC && hasRecords && !hasScope
	for _, t := range p.change.Schema.Family(root.Name) {
		in := intent{Format: root.Format, Table: t, Anew: slices.Contains(p.change.Drop, t.Name), Retype: p.change.Retype[t.Name]}
		isTruncated := slices.Contains(p.change.Truncate, t.Name)
		in.Emptied = in.Anew || isTruncated || isSnapshot
		isChanged := slices.Contains(p.change.Tables, t.Name) || isTruncated && !in.Anew
		if isChanged && len(t.Typed()) > 0 {
			members = append(members, &member{step: &step{intent: in}, files: files[t.Name]})
		}
	}
	return members
}

func (p *planner) openMember(ctx context.Context, m *member) (err error) {
	m.table, err = p.openOwn(ctx, m.Table.Name, m.Format, p.listed)
	if err != nil {
		return err
	}
	exists := m.table.Layout() != nil
	m.Unlisted = m.Anew || p.listed[m.Table.Name] != p.listingOf(m.Format)
	switch {
	case m.Anew:
	case !exists:
		err = p.checkVacant(ctx, m.Table.Name, m.Format)
	case m.Unlisted: // before a conflict, so that the next try finds the table's types
		err = p.list(ctx, m.Table.Name, m.Format)
	}
	// Delta names each file that it removes, and a refusal of one must come before the receipt.
	if err == nil && exists && m.Emptied && m.Format == schema.Delta {
		_, err = m.table.Files(ctx)
	}
	if err != nil {
		return err
	}
	_, m.Layout, err = m.evolve(m.table)
	return err
}

// checkNested asks for another try if a load of another schema has nested a table
// in one that loses rows. Those rows would lose their parents.
func (p *planner) checkNested(ctx context.Context) error {
	known := map[string]bool{}
	for _, t := range p.change.TablesWere {
		known[t.Name] = true
	}
	for _, name := range slices.Concat(p.change.Tables, p.change.Truncate, p.change.Drop) {
		known[name] = true
	}
	for name, l := range p.listed {
		if known[name] || !p.isBelowLoser(name) {
			continue
		}
		table, err := p.open(ctx, name, l.format)
		if err != nil {
			return inTable(name, err)
		}
		if layout := table.Layout(); layout != nil && layout.Column(schema.Parent) != nil {
			return fmt.Errorf("another load has made the nested table %q: %w", name, destinations.ErrConflict)
		}
	}
	return nil
}

func (p *planner) isBelowLoser(name string) bool {
	return slices.ContainsFunc(p.families, func(family []*member) bool {
		root := family[0]
		losesRows := root.Emptied || root.Table.Disposition == schema.Merge
		return losesRows && (strings.HasPrefix(name, root.Table.Name+"__") || strings.HasPrefix(name, root.Table.Name+"▶"))
	})
}

// plan fills in the steps, as far as the results of tasks allow.
func (p *planner) plan(ctx context.Context, formats map[string]schema.TableFormat) error {
	for _, family := range p.families {
		if root := family[0]; root.Table.Disposition == schema.Merge && root.Table.Parent == "" {
			if err := p.merge(ctx, family); err != nil {
				return inTable(root.Table.Name, err)
			}
			continue
		}
		for _, m := range family {
			p.add(m, recipe{})
			if _, err := p.examine(ctx, m, sieve{}); err != nil {
				return inTable(m.Table.Name, err)
			}
		}
	}
	p.joinPlainFiles(formats)
	return nil
}

// add has the load's rows for a table written.
func (p *planner) add(m *member, r recipe) {
	r.Skip = slices.DeleteFunc(slices.Clone(r.Skip), keySet.isEmpty)
	size := p.FileSize
	if len(m.Layout.Partitions) > 0 {
		size *= 4 // each task writes a file for every partition that it meets
	}
	m.Add = nil
	for _, files := range bundles(m.files, sizeInLoad, size) {
		if packed := p.need(task{Table: m.Table.Name, Format: m.Format, Pack: &packing{files, m.Layout, r}}); packed != nil {
			m.Add = append(m.Add, packed.Added...)
		}
	}
}

func (p *planner) joinPlainFiles(formats map[string]schema.TableFormat) {
	byTable := map[string][]destinations.File{}
	for _, f := range p.change.Files {
		if f.Packed && formats[f.Table] == "" {
			byTable[f.Table] = append(byTable[f.Table], f)
		}
	}
	p.joined = map[string][]string{}
	for table, all := range byTable {
		for _, files := range bundles(all, sizeInLoad, p.FileSize) {
			if joined := p.need(task{Table: table, Join: &joining{files, p.change.Schema.Table(table).Typed()}}); joined != nil {
				p.joined[table] = append(p.joined[table], joined.Staged...)
			}
		}
	}
}

func (p *planner) finish(ctx context.Context) (Plan, error) {
	plan := Plan{Tables: map[string]bool{}, Joined: p.joined}
	s := swap{Version: version, Catalogs: map[schema.TableFormat]string{}}
	members := map[string]*member{}
	var written []File
	for _, family := range p.families {
		// A reader who sees a new record then finds its nested rows.
		for _, m := range slices.Backward(family) {
			s.Steps, members[m.Table.Name], plan.Tables[m.Table.Name] = append(s.Steps, m.step), m, true
			written = append(written, m.written()...)
		}
	}
	for _, name := range p.change.Drop {
		gone, err := p.planDrop(ctx, name, members[name], written)
		if err != nil {
			return plan, inTable(name, err)
		}
		if gone != nil {
			s.Drops, plan.Tables[name] = append(s.Drops, gone), true
		}
	}
	if len(plan.Tables) == 0 {
		return plan, nil
	}
	if err := errors.Join(s.nameCatalogs(p.Dataset), p.secure(ctx, written)); err != nil {
		return plan, err
	}
	var err error
	plan.Swap, err = json.Marshal(s)
	return plan, err
}

// planDrop returns nil for a table that is plain files before and after, or that its
// successor replaces as a new version.
func (p *planner) planDrop(ctx context.Context, name string, successor *member, spared []File) (*drop, error) {
	if blobstore.CheckKey(name) != nil || strings.Contains(name, "/") {
		return nil, nil // it never had a folder
	}
	format, err := p.FormatOf(ctx, name)
	if err != nil {
		return nil, err
	}
	l := p.listed[name]
	if l.inServer && !p.HasServer {
		return nil, errNoCatalog
	}
	if format == "" && l.inServer { // its catalog may know it still
		format = l.format
	}
	staysPlain := successor == nil && format == ""
	if staysPlain || successor != nil && successor.Format == format {
		return nil, nil
	}
	keys, err := blobstore.Keys(ctx, p.Bucket, p.Root+name+"/")
	isSpared := setOf(keysOf(spared))
	keys = slices.DeleteFunc(keys, func(key string) bool { return isSpared[key] })
	return &drop{Table: name, Format: format, Keys: append(keys, p.listingKeys(name)...)}, err
}

// secure waits until new files are durable, and makes sure that no drop or maintenance has taken them for orphans.
func (d *Dataset) secure(ctx context.Context, files []File) error {
	_, err := inParallel(ctx, files, func(ctx context.Context, file File) (any, error) {
		object, err := d.Bucket.Stat(ctx, file.Key)
		if errors.Is(err, fs.ErrNotExist) || err == nil && object.Size != file.Size {
			return nil, fmt.Errorf("%s: %w", d.Bucket.URL(file.Key), destinations.ErrStagingLost)
		}
		return nil, err
	})
	if err != nil {
		return err
	}
	return folder.Sync(d.Bucket, keysOf(files)...)
}

func setOf(keys []string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
