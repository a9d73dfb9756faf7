package sqlload

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/internal/fault"
)

// tryState is what the receipts say of a try.
type tryState struct {
	// own is empty if the try has no receipt.
	own sqlplan.Status
	// committed says that this or another try of the load has committed.
	committed bool
	// overtaken says that a later try of the load has begun.
	overtaken bool
	// abandoned are the open tries of the lane that came before.
	abandoned []destinations.Load
}

// refusal returns why the try can never commit, or nil.
func (s tryState) refusal(load destinations.Load) error {
	if s.own == sqlplan.Aborted || s.overtaken {
		return fault.Refused.Wrap(fmt.Errorf("load %s: %w", load.ID, destinations.ErrAborted))
	}
	return nil
}

// rollsForward is a protocol in which anyone finishes a commit that another has begun.
type rollsForward interface {
	catchUp(ctx context.Context, load destinations.Load) (tryState, int64, error)
	abort(ctx context.Context, load destinations.Load) (committed bool, err error)
}

// makeWay ends the earlier tries of a load's lane, unless this one has begun.
func makeWay(ctx context.Context, protocol rollsForward, load destinations.Load) (begun bool, err error) {
	s, _, err := protocol.catchUp(ctx, load)
	begun = s.committed || s.own == sqlplan.Open
	if err != nil || begun {
		return begun, err
	}
	if err := s.refusal(load); err != nil {
		return false, err
	}
	for _, earlier := range s.abandoned {
		if _, err := protocol.abort(ctx, earlier); err != nil {
			return false, err
		}
	}
	return false, nil
}

// Begin opens a try, and aborts the earlier ones that its lane has left open.
func (d Dataset) Begin(ctx context.Context, load destinations.Load) error {
	return d.withReceipts(ctx, load, Begin, func(s tryState, catalog sqlplan.Catalog) error {
		if s.committed || s.own == sqlplan.Open {
			return nil
		}
		if err := s.refusal(load); err != nil {
			return err
		}
		if err := d.abortAbandoned(ctx, s); err != nil {
			return err
		}
		if err := d.indexLedger(ctx, catalog); err != nil {
			return err
		}
		if stager, ok := d.session.(Stager); ok {
			if err := stager.CreateStaging(ctx, load); err != nil {
				return err
			}
		}
		return d.addReceipt(ctx, load, sqlplan.Open)
	})
}

func (d Dataset) indexLedger(ctx context.Context, catalog sqlplan.Catalog) error {
	indexer, ok := d.session.(Indexer)
	if !ok {
		return nil
	}
	lookups := slices.DeleteFunc(sqlplan.LedgerLookups(), func(l sqlplan.Lookup) bool { return !catalog.Has(l.Table) })
	return indexer.IndexLedger(ctx, lookups)
}

// Abort makes sure that a try never commits, unless its load has.
func (d Dataset) Abort(ctx context.Context, load destinations.Load) (committed bool, err error) {
	err = d.withReceipts(ctx, load, Abort, func(s tryState, _ sqlplan.Catalog) error {
		committed = s.committed
		return d.settle(ctx, load, s.own, sqlplan.Aborted)
	})
	return committed, err
}

// Settled reports whether a try has lost its use for staging, by committing or
// by never being able to.
func (r reader) Settled(ctx context.Context, load destinations.Load) (bool, error) {
	s, err := r.readReceipts(ctx, load)
	return s.committed || s.refusal(load) != nil, err
}

// knownSettled is Settled for a caller that has an error of its own to report if not.
func (r reader) knownSettled(ctx context.Context, load destinations.Load) bool {
	settled, err := r.Settled(ctx, load)
	return settled && err == nil
}

// AfterUpload ends a Stage that has put a file in storage. It looks at the receipt only
// now, so that a late file is removed by discard if not by the call that settled the try.
func (r reader) AfterUpload(ctx context.Context, load destinations.Load, discard func(context.Context, destinations.Load)) error {
	settled, err := r.Settled(ctx, load)
	if !settled || err != nil {
		return err
	}
	discard(ctx, load)
	return r.Unstaged(ctx, load)
}

// Unstaged says why a try has no staging. It is nil if the load has committed,
// so that a late Stage has nothing left to do.
func (r reader) Unstaged(ctx context.Context, load destinations.Load) error {
	catalog, err := r.readCatalog(ctx)
	if err != nil {
		return err
	}
	var s tryState
	if catalog.Has(sqlplan.ReceiptsTable) {
		s, err = r.readReceipts(ctx, load)
		if err != nil || s.committed {
			return err
		}
	}
	return cmp.Or(s.refusal(load), fault.Refused.Errorf("load %s: %w", load.ID, destinations.ErrStagingLost))
}

func (d Dataset) withReceipts(ctx context.Context, load destinations.Load, call Call, do func(tryState, sqlplan.Catalog) error) error {
	return d.session.Transact(ctx, load, call, func() error {
		catalog, err := d.readCatalog(ctx)
		if err != nil {
			return err
		}
		if !catalog.Has(sqlplan.ReceiptsTable) {
			create, err := d.session.Planner().CreateReceipts()
			if err != nil {
				return err
			}
			if err := d.session.Run(ctx, create); err != nil {
				return err
			}
		}
		s, err := d.readReceipts(ctx, load)
		if err != nil {
			return err
		}
		return do(s, catalog)
	})
}

func (r reader) readReceipts(ctx context.Context, load destinations.Load) (s tryState, err error) {
	rows, err := r.db.Rows(ctx, r.db.Planner().Receipts(load))
	if err != nil {
		return s, err
	}
	for _, row := range rows {
		if err := checkVersion(as[int64](row[0])); err != nil {
			return s, err
		}
		other := destinations.Load{Pipeline: load.Pipeline, Lane: load.Lane, ID: as[string](row[1]), Try: int(as[int64](row[2]))}
		status := sqlplan.Status(as[string](row[3]))
		order := cmp.Or(cmp.Compare(other.ID, load.ID), cmp.Compare(other.Try, load.Try))
		switch {
		case order == 0:
			s.own = status
		case order < 0 && status == sqlplan.Open:
			s.abandoned = append(s.abandoned, other)
		case order > 0 && other.ID == load.ID:
			s.overtaken = true
		}
		s.committed = s.committed || status == sqlplan.Committed
	}
	return s, nil
}

func checkVersion(version int64) error {
	if version > sqlplan.ReceiptVersion {
		return fault.Refused.Errorf("%s has a row of version %d, from a newer barge; upgrade this one", sqlplan.ReceiptsTable, version)
	}
	return nil
}

func (d Dataset) abortAbandoned(ctx context.Context, s tryState) error {
	for _, earlier := range s.abandoned {
		if err := d.settle(ctx, earlier, sqlplan.Open, sqlplan.Aborted); err != nil {
			return err
		}
	}
	return nil
}

// settle gives a try its last status, unless it has one, and removes its staging.
func (d Dataset) settle(ctx context.Context, load destinations.Load, was, status sqlplan.Status) error {
	if stager, ok := d.session.(Stager); ok {
		if err := stager.DropStaging(ctx, load); err != nil {
			return err
		}
	}
	if was == "" {
		return d.addReceipt(ctx, load, status)
	}
	update := d.session.Planner().Bind(func(p sqlplan.Planner) string { return p.CloseReceipt(load, status) })
	closed, err := d.session.RunBound(ctx, update)
	if err == nil && was == sqlplan.Open && closed == 0 {
		// The lock has not kept another worker out. Failing rolls back, and the next attempt reads its outcome.
		return fmt.Errorf("load %s was settled by another worker meanwhile", load.ID)
	}
	return err
}

func (d Dataset) addReceipt(ctx context.Context, load destinations.Load, status sqlplan.Status) error {
	insert := d.session.Planner().Bind(func(p sqlplan.Planner) string { return p.AddReceipt(load, status) })
	_, err := d.session.RunBound(ctx, insert)
	return err
}
