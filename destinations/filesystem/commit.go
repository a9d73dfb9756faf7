package filesystem

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/lake"
	"github.com/bargehq/barge/destinations/internal/ledger"
	"github.com/bargehq/barge/destinations/internal/rebase"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/filelayout"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/schema"
)

func (d *destination) Commit(ctx context.Context, load destinations.Load, change destinations.Change) error {
	return d.ledger.Commit(ctx, load, change, &commit{destination: d, load: load, change: change})
}

// commit works out what one load does to the tables' folders.
type commit struct {
	*destination
	load   destinations.Load
	change destinations.Change
	edit   ledger.Edit
	// planned is the part that is not plain files as the load has them.
	planned lake.Plan
}

// Stage implements ledger.Rows.
func (c *commit) Stage(ctx context.Context) error {
	if err := c.checkTables(); err != nil {
		return err
	}
	return together.Do(func() error { return c.checkFolders(ctx) }, func() error { return c.stageFiles(ctx) })
}

// Edit implements ledger.Rows.
func (c *commit) Edit(ctx context.Context) (_ ledger.Edit, err error) {
	c.planned, err = c.lake.Plan(ctx, c.load, c.change)
	if err != nil {
		return ledger.Edit{}, err
	}
	c.edit = ledger.Edit{Add: map[string]string{}, Swap: c.planned.Swap}
	plain := slices.DeleteFunc(c.tables(), func(t *schema.Table) bool { return !c.isPlain(t) })
	var kept []string
	err = together.Do(
		func() error { return c.addFiles(ctx) },
		func() error { return c.deleteOldFiles(ctx) },
		func() (err error) { kept, err = c.keptFiles(ctx, plain); return err },
	)
	if err == nil {
		err = c.finishTables(ctx, plain, kept)
	}
	return c.edit, err
}

// Check implements ledger.Rows. Another load may have given a column another type.
func (c *commit) Check(stored *schema.Schema) error {
	if stored == c.change.Schema {
		return nil
	}
	for _, table := range c.tables() {
		kept := stored.Table(table.Name)
		if kept == nil {
			return fmt.Errorf("table %q lost its parent: %w", table.Name, destinations.ErrConflict)
		}
		for _, column := range table.Typed() {
			other := kept.Column(column.Name)
			if !other.SameType(column) && c.writes(table.Name, column.Name) {
				return fmt.Errorf("table %q: another load has made column %q %s: %w", table.Name, column.Name, other.Type, destinations.ErrConflict)
			}
		}
	}
	return rebase.CheckNested(c.change, stored)
}

func (c *commit) writes(table, column string) bool {
	return slices.ContainsFunc(c.change.Files, func(f destinations.File) bool { return f.Table == table && slices.Contains(f.Columns, column) })
}

// tables returns those that the load creates, adds to or empties.
func (c *commit) tables() []*schema.Table {
	return slices.DeleteFunc(slices.Clone(c.change.Schema.Tables), func(t *schema.Table) bool {
		touched := slices.Contains(c.change.Tables, t.Name) || c.empties(t.Name)
		return !touched || t.Name == schema.VersionTable || t.Name == schema.LoadsTable || t.Name == schema.StateTable
	})
}

func (c *commit) isPlain(table *schema.Table) bool {
	return !c.change.Schema.RootOf(table).Format.IsLake()
}

func (c *commit) empties(table string) bool {
	return slices.Contains(c.change.Truncate, table) || slices.Contains(c.change.Drop, table)
}

func (c *commit) fills(table string) bool {
	return slices.ContainsFunc(c.change.Files, func(f destinations.File) bool { return f.Table == table })
}

func (c *commit) checkTables() error {
	for _, table := range c.tables() {
		if err := checkTable(table); err != nil {
			return err
		}
		isPlain := c.isPlain(table)
		if isPlain && table.Disposition == schema.Merge && c.fills(table.Name) {
			return fault.Config.Errorf("table %q: plain files cannot be merged into; set table_format, use append or replace, or load into a database", table.Name)
		}
		if files := c.filesOf(table.Name); !isPlain && files.Prefix != table.Name+"/" {
			return fault.Config.Errorf("table %q: a Delta or Iceberg table has the folder of its name, and the layout gives it %q; start layout with {table_name}/",
				table.Name, files.Prefix)
		}
	}
	return nil
}

// checkFolders refuses plain files for the folder of a Delta or Iceberg table that the schema does not know for one.
func (c *commit) checkFolders(ctx context.Context) error {
	hadRows := map[string]bool{}
	for _, table := range cmp.Or(c.change.SchemaWas, new(schema.Schema)).Tables {
		hadRows[table.Name] = table.SeenData
	}
	looks, ctx := errgroup.WithContext(ctx)
	looks.SetLimit(ledger.Parallelism)
	for _, table := range c.tables() {
		isKnown := hadRows[table.Name] && !c.empties(table.Name)
		if isKnown || !c.isPlain(table) || slices.Contains(c.change.Drop, table.Name) {
			continue
		}
		looks.Go(func() error {
			format, err := c.lake.FormatOf(ctx, table.Name)
			if format == "" {
				return err
			}
			return fault.Config.Errorf("table %q: its folder holds a table of another format; set table_format: %s, or another table_name", table.Name, format)
		})
	}
	return looks.Wait()
}

func (c *commit) stageFiles(ctx context.Context) error {
	if c.change.Staged {
		return nil
	}
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(c.putsAtOnce())
	for _, file := range c.change.Files {
		if file.Packed {
			continue
		}
		puts.Go(func() error {
			return c.put(ctx, c.ledger.StagingKey(c.load, file.ID), c.change.Schema.Table(file.Table), file)
		})
	}
	return puts.Wait()
}

// putsAtOnce allows many only for a small load, since its files may pass through memory.
func (c *commit) putsAtOnce() int {
	const small = 256 << 20
	var size int64
	for _, file := range c.change.Files {
		size += file.Size
	}
	if c.format.writeRows == nil && size <= small {
		return ledger.Copies
	}
	return ledger.Parallelism
}

func (c *commit) addFiles(ctx context.Context) error {
	staged, err := blobstore.Keys(ctx, c.bucket, c.ledger.StagingKey(c.load, ""))
	if err != nil {
		return err
	}
	addStaged := func(table, fileID, name string) error {
		key := c.ledger.StagingKey(c.load, name)
		if _, found := slices.BinarySearch(staged, key); !found {
			return fmt.Errorf("%s: %w", c.bucket.URL(key), destinations.ErrStagingLost)
		}
		return c.add(table, fileID, name)
	}
	for _, file := range c.change.Files {
		if file.Packed {
			continue
		}
		if err := addStaged(file.Table, file.ID, file.ID); err != nil {
			return err
		}
	}
	for table, names := range c.planned.Joined {
		for i, name := range names {
			if err := addStaged(table, fmt.Sprintf("%010x", i), name); err != nil {
				return err
			}
		}
	}
	return nil
}

// add publishes a staged object where the layout puts it.
func (c *commit) add(table, fileID, staged string) error {
	key, err := c.files.Key(filelayout.File{
		Schema: c.change.Schema.Name, Table: table, LoadID: c.load.ID, ID: fileID, Extension: c.format.extension[1:], At: c.change.At,
	})
	if err != nil {
		return fault.Config.Wrap(err)
	}
	c.edit.Add[key] = staged
	return nil
}

func (c *commit) filesOf(table string) filelayout.Files {
	return c.files.Files(c.change.Schema.Name, table)
}

func (c *commit) deleteOldFiles(ctx context.Context) error {
	for _, table := range slices.Concat(c.change.Drop, c.change.Truncate) {
		if checkFolderName("table", table) != nil {
			continue // it never had a folder
		}
		if c.planned.Tables[table] {
			continue
		}
		for object, err := range c.filesOf(table).List(ctx, c.bucket, c.root) {
			if err != nil {
				return err
			}
			c.edit.Delete = append(c.edit.Delete, strings.TrimPrefix(object.Key, c.root))
		}
	}
	return nil
}

// finishTables gives an empty file to each table that would have none, since a
// reader takes a folder without files for a missing table.
func (c *commit) finishTables(ctx context.Context, tables []*schema.Table, keptFiles []string) error {
	for i, table := range tables {
		kept := keptFiles[i]
		isOtherFormat := holdsRows(kept) && !c.format.names(kept)
		if isOtherFormat && c.fills(table.Name) {
			c.host.Warn(fmt.Sprintf("table %q gets %s files but also has %s, and most readers cannot mix formats; check loader_file_format",
				table.Name, c.format.extension, path.Base(kept)))
		}
		if kept != "" || c.fills(table.Name) || len(table.Typed()) == 0 {
			continue
		}
		staged := fmt.Sprintf("empty-%d", i)
		if err := c.putEmpty(ctx, c.ledger.StagingKey(c.load, staged), table); err != nil {
			return err
		}
		if err := c.add(table.Name, "0000000000", staged); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) keptFiles(ctx context.Context, tables []*schema.Table) ([]string, error) {
	kept := make([]string, len(tables))
	var looks errgroup.Group
	looks.SetLimit(ledger.Parallelism)
	for i, table := range tables {
		looks.Go(func() (err error) { kept[i], err = c.keptFile(ctx, table.Name); return err })
	}
	return kept, looks.Wait()
}

// keptFile returns the key of a file that the table keeps, or "".
func (c *commit) keptFile(ctx context.Context, table string) (string, error) {
	if c.empties(table) {
		return "", nil
	}
	files := c.filesOf(table)
	if !files.IsFolder() {
		for object, err := range files.List(ctx, c.bucket, c.root) {
			return object.Key, err
		}
		return "", nil
	}
	for key, err := range c.ledger.SomeKeys(ctx, path.Clean(files.Prefix)) {
		if name := path.Base(key); err != nil || name != initFile && !strings.HasPrefix(name, ".") {
			return key, err
		}
	}
	return "", nil
}
