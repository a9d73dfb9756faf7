package lake

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/schema"
)

// DefaultRetention is how long maintenance leaves the old versions of a table, as Delta's own tools do.
const DefaultRetention = 7 * 24 * time.Hour

// minOrphanAge spares the objects of a commit that is under way, whatever the retention.
const minOrphanAge = 6 * time.Hour

// Maintain compacts the tables of a schema, gives up their versions that were
// replaced longer ago than retention, and removes the objects that nothing needs.
// To loads it is one more engine that writes beside them.
func (d *Dataset) Maintain(ctx context.Context, s *schema.Schema, retention time.Duration) ([]report.Upkeep, error) {
	listed, err := d.Listed(ctx)
	if err != nil {
		return nil, err
	}
	formats := formatsIn(s)
	var all []report.Upkeep
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(formats)) {
		table, err := d.openOwn(ctx, name, formats[name], listed)
		if err == nil && table.Layout() != nil {
			k := &keeper{Dataset: d, format: formats[name], Upkeep: report.Upkeep{Table: name}}
			// A table that cannot be compacted can still be cleaned.
			err = errors.Join(k.compact(ctx, table), k.clean(ctx, table.Layout().Folder, retention))
			all = append(all, k.Upkeep)
		}
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		failures = append(failures, inTable(name, err))
	}
	return all, errors.Join(failures...)
}

// keeper maintains one table.
type keeper struct {
	*Dataset
	report.Upkeep
	format schema.TableFormat
}

// compactedPrefix starts the names of the files that a compaction writes.
const compactedPrefix = "compacted-"

// bundlesPerCommit bounds the work that a rival's commit can undo.
const bundlesPerCommit = 16

func (k *keeper) compact(ctx context.Context, table Table) error {
	files, err := table.Files(ctx)
	if err != nil {
		return err
	}
	layout := table.Layout()
	w := &workbench{Dataset: k.Dataset, prefix: compactedPrefix}
	for some := range slices.Chunk(k.smallFiles(files), bundlesPerCommit) {
		var rewrites []rewrite
		for _, bundle := range some {
			r, err := w.sift(ctx, k.format, &sifting{Files: bundle, From: layout, To: layout, All: true})
			if errors.Is(err, fs.ErrNotExist) { // a rival has replaced a file, and removed it too
				continue
			}
			if err != nil {
				return err
			}
			rewrites = append(rewrites, rewrite{Removed: r.Removed, Added: r.Added})
		}
		if err := untilFresh(ctx, func() error { return k.commit(ctx, layout, rewrites) }); err != nil {
			return err
		}
	}
	return nil
}

// smallFiles returns the runs of files that would be better as one.
func (k *keeper) smallFiles(files []File) (all [][]File) {
	byPartition := map[string][]File{}
	for _, f := range files {
		if f.Size < k.FileSize*3/4 {
			partition := string(appendPartition(appendInt(nil, int64(f.Spec)), f.Partition))
			byPartition[partition] = append(byPartition[partition], f)
		}
	}
	// The name of a load's file starts with its time, so rows stay near their neighbours in time.
	inOrder := func(a, b File) int {
		return strings.Compare(strings.Replace(a.Key, compactedPrefix, "0", 1), strings.Replace(b.Key, compactedPrefix, "0", 1))
	}
	for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
		small := slices.SortedFunc(slices.Values(byPartition[partition]), inOrder)
		all = append(all, bundles(small, sizeInTable, k.FileSize)...)
	}
	return slices.DeleteFunc(all, func(bundle []File) bool { return len(bundle) < 2 })
}

// commit makes the rewrites whose files no other writer has replaced.
func (k *keeper) commit(ctx context.Context, layout *Layout, rewrites []rewrite) error {
	table, files, err := k.snapshot(ctx, k.Table, k.format)
	if err != nil || table.Layout() == nil || !table.Layout().accepts(layout) {
		return err
	}
	present := map[string]File{}
	for _, f := range files {
		present[f.Key] = f
	}
	change := Change{Table: table}
	for _, r := range rewrites {
		if slices.ContainsFunc(r.Removed, func(key string) bool { return present[key].Key == "" }) {
			continue
		}
		change.Add = append(change.Add, r.Added...)
		for _, key := range r.Removed {
			change.Remove = append(change.Remove, present[key])
		}
	}
	if len(change.Remove) == 0 {
		return nil
	}
	if err := k.secure(ctx, change.Add); err != nil {
		return err
	}
	catalog, err := k.Catalog(k.format)
	if err != nil {
		return err
	}
	if err := catalog.Commit(ctx, []Change{change}); err != nil {
		return err
	}
	k.Compacted, k.Into = k.Compacted+len(change.Remove), k.Into+len(change.Add)
	return nil
}

// clean looks at the folder, then at the open loads, and last at the table, so
// that a file which is on its way from one to the next is seen in either.
func (k *keeper) clean(ctx context.Context, folder string, retention time.Duration) error {
	now := time.Now()
	var objects []blobstore.Object
	for object, err := range k.Bucket.List(ctx, folder) {
		if err != nil {
			return err
		}
		objects = append(objects, object)
	}
	open, err := k.Ledger.OpenIDs(ctx)
	if err != nil {
		return err
	}
	expiry, err := k.expire(ctx, now.Add(-retention))
	if err != nil || expiry.Needs == nil {
		return err
	}
	released := setOf(expiry.Released)
	var gone []string
	for _, object := range objects {
		loadID, _, _ := strings.Cut(path.Base(object.Key), "-")
		isOld := now.Sub(object.Modified) > max(retention, minOrphanAge)
		isOrphan := isOld && !open[loadID] && !expiry.Needs(object.Key)
		if released[object.Key] || isOrphan {
			gone, k.RemovedBytes = append(gone, object.Key), k.RemovedBytes+object.Size
		}
	}
	k.Expired, k.Removed = expiry.Versions, len(gone)
	return k.Bucket.Delete(ctx, gone...)
}

func (k *keeper) expire(ctx context.Context, before time.Time) (expiry Expiry, err error) {
	err = untilFresh(ctx, func() error {
		table, err := k.open(ctx, k.Table, k.format)
		if err == nil && table.Layout() != nil {
			expiry, err = table.Expire(ctx, before)
		}
		return err
	})
	return expiry, err
}
