package filesystem

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/lake"
	"github.com/bargehq/barge/destinations/internal/ledger"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/filelayout"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/schema"
)

// maxNameLength is the longest name of a folder on the usual file systems.
const maxNameLength = 255

// dlt marks a dataset's folder with a file that gives the layout's version.
const (
	initFile      = "init"
	layoutVersion = 2
)

type layout struct {
	Initial int `json:"initial_version"`
	Current int `json:"current_version"`
}

type destination struct {
	host   destinations.Host
	bucket blobstore.Store
	root   string // starts the dataset's keys
	format format
	files  filelayout.Layout
	ledger *ledger.Ledger

	lake      *lake.Dataset
	retention time.Duration
}

func (d *destination) Read(ctx context.Context, pipeline, schemaName string) (destinations.Stored, error) {
	var stored destinations.Stored
	var listed lake.Listings
	err := together.Do(
		func() error {
			if err := d.checkLayout(ctx); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		},
		func() (err error) { stored, err = d.ledger.Read(ctx, pipeline, schemaName); return err },
		func() (err error) { listed, err = d.lake.Listed(ctx); return err },
	)
	if err != nil {
		return stored, err
	}
	stored.Tables, err = d.lake.Tables(ctx, listed, stored.Schema)
	return stored, err
}

func (d *destination) Begin(ctx context.Context, load destinations.Load) error {
	err := d.checkLayout(ctx)
	begin := func() error { return d.ledger.Begin(ctx, load) }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return together.Do(func() error { return d.createLayout(ctx) }, begin)
	case err != nil:
		return err
	}
	return begin()
}

func (d *destination) Stage(ctx context.Context, load destinations.Load, table *schema.Table, file destinations.File) error {
	return d.ledger.Stage(ctx, load, file.ID, func(key string) error { return d.put(ctx, key, table, file) })
}

func (d *destination) Abort(ctx context.Context, load destinations.Load) (bool, error) {
	return d.ledger.Abort(ctx, load)
}

// Probe implements destinations.Prober.
func (d *destination) Probe(ctx context.Context) error { return d.ledger.Probe(ctx) }

// RemoveDataset is for the scratch datasets of barge selftest.
func (d *destination) RemoveDataset(ctx context.Context) error {
	if err := d.lake.Forget(ctx); err != nil {
		return err
	}
	return blobstore.DeletePrefix(ctx, d.bucket, d.root)
}

func (d *destination) Close() error { return nil }

func (d *destination) checkLayout(ctx context.Context) error {
	key := d.root + initFile
	data, err := blobstore.ReadAll(ctx, d.bucket, key)
	if err != nil || len(bytes.TrimSpace(data)) == 0 { // the first version's file is empty
		return err
	}
	var l layout
	if err := json.Unmarshal(data, &l); err != nil {
		return fault.Config.Errorf("%s is not dlt's mark of a dataset: %w; choose another dataset_name", d.bucket.URL(key), err)
	}
	if l.Current > layoutVersion {
		return fault.Config.Errorf("%s gives layout version %d, and this barge knows up to %d; upgrade barge",
			d.bucket.URL(key), l.Current, layoutVersion)
	}
	return nil
}

func (d *destination) createLayout(ctx context.Context) error {
	data, err := json.Marshal(layout{layoutVersion, layoutVersion})
	if err != nil {
		return err
	}
	if err := d.bucket.Create(ctx, d.root+initFile, data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// checkTable refuses a table that cannot have a folder of its name.
func checkTable(table *schema.Table) error {
	if slices.Contains([]string{initFile, ledger.Folder}, table.Name) {
		return fault.Config.Errorf("table %q: the dataset's folder needs that name for itself; set another table_name", table.Name)
	}
	return checkFolderName("table", table.Name)
}

func checkFolderName(kind, name string) error {
	if blobstore.CheckKey(name) != nil || strings.Contains(name, "/") || len(name) > maxNameLength {
		return fault.Config.Errorf("%s %q cannot be a folder: a name has at most %d bytes and no slash; rename it or use snake_case naming",
			kind, name, maxNameLength)
	}
	return nil
}
