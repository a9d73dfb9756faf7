package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/fault"
)

// Parallelism is how many objects a commit works on at once.
const Parallelism = 16

// Copies is how many it copies at once, which as a rule the server does.
const Copies = 64

// Edit adds objects to a dataset and then removes others. Its keys are
// relative to the dataset, so that a stored one outlives a move of the folder.
type Edit struct {
	// Add maps each new key to the name of a staged object.
	Add    map[string]string `json:"add,omitempty"`
	Delete []string          `json:"delete,omitempty"`
	// Swap is for Tables, and comes first.
	Swap json.RawMessage `json:"swap,omitempty"`
}

// plan is the edits of a commit, each made once those before it are durable.
type plan []Edit

// stagePlan stores a plan and some rows under their names, and waits until all that it needs is durable.
func (l *Ledger) stagePlan(ctx context.Context, load destinations.Load, name string, p plan, rows map[string]any) error {
	var writes errgroup.Group
	writes.Go(func() error { return l.writeJSON(ctx, l.StagingKey(load, name), p) })
	for name, row := range rows {
		writes.Go(func() error { return l.writeJSON(ctx, l.StagingKey(load, name), row) })
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	keys := []string{l.markerKey(load), l.StagingKey(load, name)}
	for _, edit := range p {
		for _, staged := range edit.Add {
			keys = append(keys, l.StagingKey(load, staged))
		}
	}
	return folder.Sync(l.store, keys...)
}

// rollForward carries out the plan at key. One that is gone has been carried out.
func (l *Ledger) rollForward(ctx context.Context, load destinations.Load, key string) error {
	var p plan
	err := l.readJSON(ctx, key, &p)
	if err == nil {
		err = l.applyAll(ctx, load, key, p)
	}
	return l.unfinished(ctx, key, err)
}

func (l *Ledger) applyAll(ctx context.Context, load destinations.Load, key string, p plan) error {
	for _, edit := range p {
		if err := l.swap(ctx, load, edit, key); err != nil {
			return err
		}
		if err := l.apply(ctx, edit, path.Dir(key)+"/"); err != nil {
			return err
		}
	}
	return nil
}

// unfinished explains a failure to carry out the plan at key, unless another has done that.
func (l *Ledger) unfinished(ctx context.Context, key string, err error) error {
	if err == nil {
		return nil
	}
	if _, err := l.store.Stat(ctx, key); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fault.Refused.Errorf("%w; restore the file, or delete %s to keep the load as far as it got", err, l.store.URL(key))
	case fault.Of(err) != "":
		err = fmt.Errorf("%w; if that cannot be done, delete %s to keep the load as far as it got, with the cursors from before it", err, l.store.URL(key))
	}
	return fmt.Errorf("the commit is recorded but not finished, and the next run will finish it: %w", err)
}

func (l *Ledger) swap(ctx context.Context, load destinations.Load, edit Edit, planKey string) error {
	if edit.Swap == nil {
		return nil
	}
	if l.Tables == nil {
		return fault.Config.Errorf("it has Delta or Iceberg tables; run pipeline %q", load.Pipeline)
	}
	return l.Tables.Swap(ctx, load, edit.Swap, func(ctx context.Context) error {
		_, err := l.store.Stat(ctx, planKey)
		return err
	})
}

func (l *Ledger) apply(ctx context.Context, edit Edit, staging string) error {
	var added, deleted []string
	copies, copyCtx := errgroup.WithContext(ctx)
	copies.SetLimit(Copies)
	streams := semaphore.NewWeighted(Parallelism)
	for key, staged := range edit.Add {
		added = append(added, l.root+key)
		copies.Go(func() error { return l.copy(copyCtx, streams, l.root+key, staging+staged) })
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	for _, key := range edit.Delete {
		deleted = append(deleted, l.root+key)
	}
	if err := l.store.Delete(ctx, deleted...); err != nil {
		return err
	}
	return folder.Sync(l.store, append(added, deleted...)...)
}

// copy waits for one of streams if the store will not copy by itself, since the object then passes through memory.
func (l *Ledger) copy(ctx context.Context, streams *semaphore.Weighted, key, from string) error {
	if copier, ok := l.store.(blobstore.Copier); ok {
		if err := copier.Copy(ctx, key, l.store, from); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := streams.Acquire(ctx, 1); err != nil {
		return err
	}
	defer streams.Release(1)
	return blobstore.Copy(ctx, uncopying{l.store}, key, l.store, from)
}

// uncopying hides that a store is a Copier, which has just refused.
type uncopying struct {
	blobstore.Store
}
