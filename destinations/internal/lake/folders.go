package lake

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations/internal/ledger"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// listing is what barge notes of a table that it has written to, in the name of an
// empty object. By it pipelines find the tables that their schemas lack. It may
// outlast its table, so it only says where to look.
type listing struct {
	format   schema.TableFormat
	inServer bool
}

// allListings has each before those that it overrules.
var allListings = []listing{{schema.Iceberg, true}, {schema.Iceberg, false}, {schema.Delta, false}}

func (l listing) folder() string {
	if l.inServer {
		return string(l.format) + "+catalog/"
	}
	return string(l.format) + "/"
}

func (d *Dataset) listings() string { return d.Root + ledger.Folder + "/tables/" }

func (d *Dataset) listingOf(format schema.TableFormat) listing {
	return listing{format, format == schema.Iceberg && d.HasServer}
}

func (d *Dataset) list(ctx context.Context, table string, format schema.TableFormat) error {
	return blobstore.WriteAll(ctx, d.Bucket, d.listings()+d.listingOf(format).folder()+table, nil)
}

// listingKeys returns all that a table may have.
func (d *Dataset) listingKeys(table string) (keys []string) {
	for _, l := range allListings {
		keys = append(keys, d.listings()+l.folder()+table)
	}
	return keys
}

// Listings says by name how each Delta or Iceberg table is kept.
type Listings map[string]listing

// Listed returns the tables that loads have made.
func (d *Dataset) Listed(ctx context.Context) (Listings, error) {
	keys, err := blobstore.Keys(ctx, d.Bucket, d.listings())
	tables := Listings{}
	for _, l := range slices.Backward(allListings) {
		for _, key := range keys {
			if table, ok := strings.CutPrefix(key, d.listings()+l.folder()); ok {
				tables[table] = l
			}
		}
	}
	return tables, err
}

// logFormat returns the format of the log that a key in a table's folder belongs to, or "".
func logFormat(inFolder string) schema.TableFormat {
	switch {
	case strings.HasPrefix(inFolder, "_delta_log/"):
		return schema.Delta
	case strings.HasPrefix(inFolder, "metadata/") && strings.HasSuffix(inFolder, ".metadata.json"):
		return schema.Iceberg
	}
	return ""
}

// FormatOf returns the format of the log in a table's folder, or "" if there is none.
func (d *Dataset) FormatOf(ctx context.Context, table string) (schema.TableFormat, error) {
	folder := d.Root + table + "/"
	for _, log := range []string{"_delta_log/", "metadata/"} {
		for object, err := range d.Bucket.List(ctx, folder+log) {
			if format := logFormat(strings.TrimPrefix(object.Key, folder)); err != nil || format != "" {
				return format, err
			}
		}
	}
	return "", nil
}

var errNoCatalog = fault.Config.Errorf("it is in an Iceberg catalog, and the destination names none; set catalog as it was")

// openOwn opens a table to write to. It refuses to do so behind the back of its catalog.
func (d *Dataset) openOwn(ctx context.Context, name string, format schema.TableFormat, listed Listings) (Table, error) {
	if format == schema.Iceberg && listed[name].inServer && !d.HasServer {
		return nil, errNoCatalog
	}
	return d.open(ctx, name, format)
}

var (
	ownFile  = regexp.MustCompile(`^(\d+(\.\d+)?|compacted)-[a-z2-7]{26}\.parquet$`)
	dataFile = regexp.MustCompile(`^[^.].*\.(parquet|jsonl|csv)(\.gz)?$`)
)

// checkVacant refuses to make a table in a folder that holds another. The new one
// would lack its rows, and maintenance would take its files for orphans.
func (d *Dataset) checkVacant(ctx context.Context, table string, format schema.TableFormat) error {
	folder := d.Root + table + "/"
	var other string
	for object, err := range d.Bucket.List(ctx, folder) {
		if err != nil {
			return err
		}
		name := path.Base(object.Key)
		switch log := logFormat(strings.TrimPrefix(object.Key, folder)); {
		case log == format: // another load has made it since it was opened
			return nil
		case log != "", dataFile.MatchString(name) && !ownFile.MatchString(name):
			other = object.Key
		}
	}
	if other == "" {
		return nil
	}
	return fault.Config.Errorf("its folder has %s, which is of no %s table; set another table_name, or drop the table that is there", d.Bucket.URL(other), format)
}
