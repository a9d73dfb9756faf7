package sqlload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/internal/fault"
)

// Lakehouse is a Database in which each statement is a transaction on one table,
// and two that read and change one table at once can be made to conflict.
type Lakehouse interface {
	Database
	// EnsureDataset makes the dataset and its receipts table, if they are missing.
	EnsureDataset(ctx context.Context) error
	// Isolate sees to it that two statements which add rows to a table conflict.
	// It is called for the tables that exist before a load writes to them.
	Isolate(ctx context.Context, table string) error
	// Ingest copies a batch's staged files into a table that any worker can read,
	// and sets From. It may be repeated. Its error matches
	// destinations.ErrStagingLost unless exactly the files' rows are there.
	Ingest(ctx context.Context, load destinations.Load, b *sqlplan.Batch) error
	// Discard removes what a try has staged, as far as it can.
	Discard(ctx context.Context, load destinations.Load)
}

// Forward is the commit protocol for a Lakehouse.
//
// Commit plans all its statements, and stores them in the try's receipt by a
// claim that competes with Abort and with the dataset's other loads. From then on
// the load only rolls forward: whoever finds a stored plan runs it to its end
// before doing anything else.
type Forward struct {
	reader
	lakehouse Lakehouse
}

// NewForward returns the dataset that a lakehouse is connected to.
func NewForward(h Lakehouse) Forward { return Forward{reader{h}, h} }

// Begin opens a try, and finishes or aborts the earlier ones of its lane.
func (f Forward) Begin(ctx context.Context, load destinations.Load) error {
	if err := f.lakehouse.EnsureDataset(ctx); err != nil {
		return err
	}
	if begun, err := makeWay(ctx, f, load); err != nil || begun {
		return err
	}
	return f.lakehouse.Run(ctx, f.lakehouse.Planner().OfferReceipt(load, sqlplan.Open))
}

// Abort makes sure that a try never commits, or finishes it if it has begun to.
func (f Forward) Abort(ctx context.Context, load destinations.Load) (committed bool, err error) {
	if err := f.lakehouse.EnsureDataset(ctx); err != nil {
		return false, err
	}
	if err := f.lakehouse.Run(ctx, f.lakehouse.Planner().OfferReceipt(load, sqlplan.Aborted)); err != nil {
		return false, err
	}
	return f.abort(ctx, load)
}

func (f Forward) abort(ctx context.Context, load destinations.Load) (committed bool, err error) {
	if err := f.lakehouse.Run(ctx, f.lakehouse.Planner().CloseReceipt(load, sqlplan.Aborted)); err != nil {
		return false, err
	}
	s, _, err := f.catchUp(ctx, load)
	if err != nil {
		return false, err
	}
	f.lakehouse.Discard(ctx, load)
	return s.committed, nil
}

// Commit claims the dataset for the load as often as another load is quicker.
func (f Forward) Commit(ctx context.Context, load destinations.Load, change destinations.Change) error {
	commit := newForwardCommit(f, load, change)
	for {
		s, claims, err := f.catchUp(ctx, load)
		switch {
		case err != nil:
			return err
		case s.committed:
			f.lakehouse.Discard(ctx, load)
			return nil
		case s.refusal(load) != nil:
			f.lakehouse.Discard(ctx, load)
			return s.refusal(load)
		case s.own == "":
			return fault.Refused.Errorf("load %s has not begun: %w", load.ID, destinations.ErrStagingLost)
		}
		err = commit.claim(ctx, claims)
		if err != nil && !f.movedOn(ctx, load) {
			return err
		}
	}
}

// movedOn reports whether another worker is known to have taken an open try further.
func (f Forward) movedOn(ctx context.Context, load destinations.Load) bool {
	s, err := f.readReceipts(ctx, load)
	return err == nil && (s.own != sqlplan.Open || s.committed)
}

// catchUp finishes what is claimed, and returns the state of a try and the
// number of claims, all of which have committed.
func (f Forward) catchUp(ctx context.Context, load destinations.Load) (tryState, int64, error) {
	for {
		counts, err := f.row(ctx, f.lakehouse.Planner().Claims())
		if err != nil {
			return tryState{}, 0, err
		}
		claims, unfinished := as[int64](counts[0]), as[int64](counts[1])
		if unfinished > 0 {
			if err := f.finishClaimed(ctx); err != nil {
				return tryState{}, 0, err
			}
			continue
		}
		s, err := f.readReceipts(ctx, load)
		claimedMeanwhile := s.own == sqlplan.Clearing || s.own == sqlplan.Writing
		if err != nil || !claimedMeanwhile {
			return s, claims, err
		}
	}
}

// storedPlan is the statements of a commit, as its receipt keeps them.
type storedPlan struct {
	Clearing []string `json:"clearing,omitempty"`
	Writing  []string `json:"writing"`
}

func (f Forward) finishClaimed(ctx context.Context) error {
	row, err := f.row(ctx, f.lakehouse.Planner().Claimed())
	if row == nil {
		return err
	}
	if err := checkVersion(as[int64](row[0])); err != nil {
		return err
	}
	load := destinations.Load{Pipeline: as[string](row[1]), Lane: as[string](row[2]), ID: as[string](row[3]), Try: int(as[int64](row[4]))}
	var plan storedPlan
	if err := json.Unmarshal([]byte(as[string](row[6])), &plan); err != nil {
		return fault.Refused.Errorf("the plan of load %s in %s is damaged: %w", load.ID, sqlplan.ReceiptsTable, err)
	}
	statements := append(plan.Writing, f.lakehouse.Planner().Advance(load, sqlplan.Writing))
	if as[string](row[5]) == string(sqlplan.Clearing) {
		statements = slices.Concat(plan.Clearing, []string{f.lakehouse.Planner().Advance(load, sqlplan.Clearing)}, statements)
	}
	if err := f.lakehouse.Run(ctx, statements...); err != nil {
		// Whoever finished first has dropped the tables that the statements read.
		if !f.knownSettled(ctx, load) {
			return fmt.Errorf("load %s of pipeline %q is committed in part, and the dataset's next load will try to finish it: %w", load.ID, load.Pipeline, err)
		}
	}
	f.lakehouse.Discard(ctx, load)
	return nil
}
