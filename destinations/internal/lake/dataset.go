package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations/internal/ledger"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// DefaultFileSize is the size that data files aim at.
const DefaultFileSize = 128 << 20

// Dataset is the Delta and Iceberg tables in a dataset's folder.
type Dataset struct {
	Bucket blobstore.Store
	// Root starts the dataset's keys.
	Root   string
	Ledger *ledger.Ledger
	// Loads holds the files of loads.
	Loads blobstore.Store
	// Catalog returns the one catalog of a format.
	Catalog func(schema.TableFormat) (Catalog, error)
	// HasServer says that a server keeps the catalog of Iceberg tables.
	HasServer bool
	FileSize  int64
}

func (d *Dataset) open(ctx context.Context, name string, format schema.TableFormat) (Table, error) {
	catalog, err := d.Catalog(format)
	if err != nil {
		return nil, err
	}
	return catalog.Open(ctx, name)
}

// Tables returns the dataset's real tables, given those listed and a pipeline's stored
// schema or nil. Plain files are taken for what that says. Without a table of another
// kind, there are none to look at.
func (d *Dataset) Tables(ctx context.Context, listed Listings, storedSchema []byte) ([]*schema.Table, error) {
	if len(listed) == 0 && !bytes.Contains(storedSchema, []byte(`"table_format"`)) {
		return nil, nil
	}
	var stored schema.Schema
	if storedSchema != nil {
		if err := json.Unmarshal(storedSchema, &stored); err != nil {
			return nil, fault.Refused.Errorf("the dataset's schema: %w", err)
		}
	}
	formats, own := formatsIn(&stored), map[string]*schema.Table{}
	tables := []*schema.Table{}
	for _, t := range stored.Tables {
		own[t.Name] = t
		if t.SeenData && formats[t.Name] == "" {
			tables = append(tables, t)
		}
	}
	for name, l := range listed {
		if isKnown := own[name] != nil && own[name].SeenData; !isKnown {
			formats[name] = l.format
		}
	}
	names := slices.Sorted(maps.Keys(formats))
	found, err := inParallel(ctx, names, func(ctx context.Context, name string) (*schema.Table, error) {
		table, err := d.open(ctx, name, formats[name])
		switch {
		case err != nil && own[name] == nil && fault.Of(err) != "": // what is wrong with it is another pipeline's concern
			return nil, nil
		case err != nil:
			return nil, inTable(name, err)
		case table.Layout() == nil:
			return nil, nil
		}
		return table.Layout().describe(name, formats[name], own[name]), nil
	})
	return append(tables, slices.DeleteFunc(found, func(t *schema.Table) bool { return t == nil })...), err
}

// formatsIn returns those of a schema's tables that are not plain files.
func formatsIn(s *schema.Schema) map[string]schema.TableFormat {
	formats := map[string]schema.TableFormat{}
	for _, root := range s.Tables {
		if root.Parent == "" && root.Format.IsLake() {
			for _, t := range s.Family(root.Name) {
				formats[t.Name] = root.Format
			}
		}
	}
	return formats
}

// CountRows returns the rows of those of the tables that are not plain files.
func (d *Dataset) CountRows(ctx context.Context, tables []string) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, name := range tables {
		format, err := d.FormatOf(ctx, name)
		if err != nil {
			return nil, err
		}
		if format == "" {
			continue
		}
		_, files, err := d.snapshot(ctx, name, format)
		if err != nil {
			return nil, inTable(name, err)
		}
		counts[name] = 0
		for _, file := range files {
			counts[name] += file.Rows
		}
	}
	return counts, nil
}

// snapshot returns a table with its files, of which one that does not exist has none.
func (d *Dataset) snapshot(ctx context.Context, name string, format schema.TableFormat) (Table, []File, error) {
	table, err := d.open(ctx, name, format)
	if err != nil || table.Layout() == nil {
		return table, nil, err
	}
	files, err := table.Files(ctx)
	return table, files, err
}

// Forget has their catalogs drop all tables that barge has written to.
func (d *Dataset) Forget(ctx context.Context) error {
	listed, err := d.Listed(ctx)
	if err != nil {
		return err
	}
	for name, l := range listed {
		if err := d.forget(ctx, name, l.format); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) forget(ctx context.Context, name string, format schema.TableFormat) error {
	catalog, err := d.Catalog(format)
	if err == nil {
		err = catalog.Forget(ctx, name)
	}
	return inTable(name, err)
}

func inTable(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q: %w", name, err)
}

// inParallel maps items, a few at a time, and stops at the first error.
func inParallel[T, R any](ctx context.Context, items []T, do func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ledger.Parallelism)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}
