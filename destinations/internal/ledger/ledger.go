// Package ledger commits loads to a store that has no transactions.
//
// A commit stages every object that it will add, and then takes three steps:
//
//  1. It writes a plan that fits the dataset as the log's last entry left it, and
//     creates the next entry. If another commit was quicker, it plans again.
//  2. It competes with Abort to create the try's receipt.
//  3. It carries the plan out, and removes it.
//
// Nobody adds an entry before the last one has been through all three steps, so
// commits apply one at a time. Nobody waits either: anyone may take steps 2 and 3
// for another, any number of times. A plan copies staged objects and deletes exact
// keys, so a step that comes late finds nothing to do. For a table with a log of
// its own, it adds a version unless the log shows the load.
//
// Entries and receipts are kept for good, and are found without listing them.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/codec/isotime"
	"github.com/bargehq/barge/internal/work/together"
)

// Folder is where a dataset holds the ledger's own objects.
const Folder = "_dlt_barge"

// Ledger is the loads of one dataset.
type Ledger struct {
	store blobstore.Store
	root  string
	// Tables is needed for a dataset that has Delta or Iceberg tables.
	Tables Tables
	// seen is the number of a recent entry, once it has looked for one. It spares reading the bookmark again.
	seen atomic.Pointer[int64]
}

// Tables keeps the tables that have a log of their own.
type Tables interface {
	// Swap carries out an Edit's, and may be called again, late, or twice at once.
	// stands fails if it has been carried out, so that later loads may have followed.
	Swap(ctx context.Context, load destinations.Load, swap json.RawMessage, stands func(context.Context) error) error
	// Discard removes what an aborted try has written outside its staging.
	Discard(ctx context.Context, load destinations.Load) error
}

// New returns the ledger of the dataset whose keys start with root and a slash.
func New(store blobstore.Store, root string) *Ledger {
	return &Ledger{store: store, root: root + "/"}
}

// Begin finishes the dataset's unfinished commit, and aborts the earlier loads
// of the lane. A Begin that comes late leaves newer loads alone.
func (l *Ledger) Begin(ctx context.Context, load destinations.Load) error {
	var last entry
	err := together.Do(
		func() error { return blobstore.WriteAll(ctx, l.store, l.markerKey(load), nil) },
		func() (err error) { last, err = l.catchUp(ctx); return err },
	)
	if err != nil {
		return err
	}
	markers := l.markers(load.Pipeline)
	if last.Number == 0 { // the first entry must follow all that any pipeline committed without a log
		markers = l.root + Folder + "/"
	}
	var open []destinations.Load
	err = together.Do(
		func() (err error) { open, err = l.openLoads(ctx, markers); return err },
		func() error { _, err := l.settle(ctx, load); return err },
	)
	if err != nil {
		return err
	}
	for _, other := range open {
		switch isOfLane := other.Pipeline == load.Pipeline && other.Lane == load.Lane; {
		case isOfLane && earlier(other, load):
			_, err = l.Abort(ctx, other)
		case l.markerKey(other) != l.markerKey(load): // which is settled above
			_, err = l.settle(ctx, other)
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", other.ID, err)
		}
	}
	return nil
}

// OpenIDs returns the ids of the loads of any pipeline that are under way, or are yet to be settled.
func (l *Ledger) OpenIDs(ctx context.Context) (map[string]bool, error) {
	open, err := l.openLoads(ctx, l.root+Folder+"/")
	ids := map[string]bool{}
	for _, load := range open {
		ids[load.ID] = true
	}
	return ids, err
}

// Overtaker returns the id of the latest open load of the lane, if that is later than load.
func (l *Ledger) Overtaker(ctx context.Context, load destinations.Load) (string, error) {
	open, err := l.openLoads(ctx, l.markers(load.Pipeline))
	latest := load
	for _, other := range open {
		if other.Lane == load.Lane && earlier(latest, other) {
			latest = other
		}
	}
	if latest.ID == load.ID {
		return "", err
	}
	return latest.ID, err
}

// Stage has write put an object under the key it is given, unless this try's
// outcome is decided.
func (l *Ledger) Stage(ctx context.Context, load destinations.Load, name string, write func(key string) error) error {
	if decided, err := l.Decided(ctx, load); err != nil || decided {
		return err
	}
	if err := write(l.StagingKey(load, name)); err != nil {
		return err
	}
	// The load may have ended meanwhile, and nobody else would remove the object.
	if decided, err := l.Decided(ctx, load); err != nil || !decided {
		return err
	}
	_, err := l.settle(ctx, load)
	return err
}

// Decided reports whether this try has committed or was aborted.
func (l *Ledger) Decided(ctx context.Context, load destinations.Load) (bool, error) {
	return l.exists(ctx, l.receiptKey(load))
}

// Abort makes sure that this try never commits, unless the load has.
func (l *Ledger) Abort(ctx context.Context, load destinations.Load) (bool, error) {
	if err := l.abortTries(ctx, load, load.Try+1); err != nil {
		return false, err
	}
	result, err := l.settle(ctx, load)
	return result == committed, err
}

// abortTries decides the load's first n tries. Since a try commits only after
// those before it are decided, a load commits once.
func (l *Ledger) abortTries(ctx context.Context, load destinations.Load, n int) error {
	for load.Try = range n {
		if err := l.decide(ctx, load, receipt{}); err != nil {
			return err
		}
	}
	return nil
}

// StagingKey returns the key of a staged object. Keys of staged objects have
// no extension, so that no reader's glob finds them.
func (l *Ledger) StagingKey(load destinations.Load, name string) string {
	return l.Home(load.Pipeline) + "staged/" + tryName(load) + "/" + name
}

// Home starts the keys of all that the ledger keeps for a pipeline.
func (l *Ledger) Home(pipeline string) string {
	return l.root + Folder + "/" + url.PathEscape(pipeline) + "/"
}

func (l *Ledger) markers(pipeline string) string { return l.Home(pipeline) + "open/" }

// markerKey names an empty object that exists while a try needs looking after.
func (l *Ledger) markerKey(load destinations.Load) string {
	return l.markers(load.Pipeline) + tryName(load) + "~" + url.PathEscape(load.Lane)
}

var markerPattern = regexp.MustCompile(`^([^/]+)/open/([^/~]+)~(\d+)~([^/]*)$`)

// openLoads returns the tries whose markers start with prefix.
func (l *Ledger) openLoads(ctx context.Context, prefix string) ([]destinations.Load, error) {
	var loads []destinations.Load
	for object, err := range l.store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		parts := markerPattern.FindStringSubmatch(strings.TrimPrefix(object.Key, l.root+Folder+"/"))
		if parts == nil {
			continue
		}
		pipeline, pipelineErr := url.PathUnescape(parts[1])
		try, tryErr := strconv.Atoi(parts[3])
		lane, laneErr := url.PathUnescape(parts[4])
		if errors.Join(pipelineErr, tryErr, laneErr) == nil {
			loads = append(loads, destinations.Load{Pipeline: pipeline, Lane: lane, ID: parts[2], Try: try})
		}
	}
	return loads, nil
}

func tryName(load destinations.Load) string {
	return load.ID + "~" + strconv.Itoa(load.Try)
}

func earlier(a, b destinations.Load) bool {
	if a.ID == b.ID {
		return a.Try < b.Try
	}
	first, _ := isotime.LoadID(a.ID)
	second, _ := isotime.LoadID(b.ID)
	return first.Before(second)
}
