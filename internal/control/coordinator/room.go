package coordinator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

const (
	// probeEvery paces the tries of a store that has failed, and probeTimeout bounds each.
	probeEvery   = time.Second
	probeTimeout = 5 * time.Second
	probeSize    = 64 << 10
	// worthFreeing is the least size of a failed run whose removal makes room that counts.
	worthFreeing = 1 << 20
)

// storeFailed wakes watchStore.
func (t *term) storeFailed(err error) {
	select {
	case t.storeErrors <- err:
	default: // it is awake
	}
}

// watchStore follows each failure of the store until a write works again. A
// store that works is left alone, since a bucket charges for every request.
func (t *term) watchStore() error {
	for {
		select {
		case <-t.ctx.Done():
			return t.ctx.Err()
		case err := <-t.storeErrors:
			t.Log.Warn("the object store fails", "error", err)
			t.awaitStore(err)
		}
	}
}

func (t *term) awaitStore(err error) {
	for ; err != nil; err = t.probe() {
		t.storeFailure.set(describeStoreFailure(err))
		if fault.NoRoom(err) {
			t.makeRoom()
		}
		if sleep.For(t.ctx, probeEvery) != nil {
			return
		}
		select {
		case <-t.storeErrors: // it may be from before room was made
		default:
		}
	}
	t.storeFailure.set(nil)
}

func describeStoreFailure(err error) error {
	if fault.NoRoom(err) {
		return fmt.Errorf("%w; make room in it", fault.ErrStoreFull)
	}
	return fmt.Errorf("the object store fails: %w", err)
}

// probe writes among the runs, where an object that it leaves is removed as a stray.
func (t *term) probe() error {
	ctx, cancel := context.WithTimeout(t.ctx, probeTimeout)
	defer cancel()
	key := run.Prefix("_probe") + "zeros"
	if err := t.write(ctx, key, make([]byte, probeSize)); err != nil {
		return err
	}
	return t.Store.Delete(ctx, key)
}

// makeRoom gives up the largest run that is kept only for a retry.
func (t *term) makeRoom() {
	sizes, err := t.sizesOfRuns()
	if err != nil {
		t.Log.Warn("cannot see what fills the object store", "error", err)
		return
	}
	var id string
	t.locked(func() { id = t.runToFree(sizes) })
	if id == "" {
		return
	}
	t.Log.Warn("the object store is full; removing what a failed run had finished", "run", id, "bytes", sizes[id])
	t.endOn(t.streams.Order(t.io, id, jobs.Order{Free: true}))
}

func (t *term) sizesOfRuns() (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(t.ctx, choreTimeout)
	defer cancel()
	sizes := map[string]int64{}
	for object, err := range t.Store.List(ctx, run.Folder) {
		if err != nil {
			return nil, err
		}
		sizes[runOf(object.Key)] += object.Size
	}
	return sizes, nil
}

func runOf(key string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(key, run.Folder), "/")
	return id
}

// runToFree names no run unless the kept ones hold at least half of what runs do.
// Nor does it while the objects of a large run are on their way out, or a run
// whose commit the destination may have to finish from its files.
func (t *term) runToFree(sizes map[string]int64) (largest string) {
	var kept, others int64
	for id, size := range sizes {
		r := t.runs[id]
		switch {
		case r != nil && (!r.Over() || t.behind(r) != nil || r.Status() == report.Unknown):
			others += size
		case size < worthFreeing:
		case t.janitor.removing(id) || r != nil && !t.keeps(r, time.Now()):
			return ""
		case r != nil:
			kept += size
			if size > sizes[largest] {
				largest = id
			}
		}
	}
	if kept < others {
		return ""
	}
	return largest
}
