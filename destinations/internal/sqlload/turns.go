package sqlload

import (
	"context"
	"errors"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// Drafter is a Database without transactions or keys, which can copy a table at
// little cost. Its receipts are only ever added, and a try's last status hides Open.
type Drafter interface {
	Database
	// EnsureDataset makes the dataset and its receipts table, if they are missing.
	EnsureDataset(ctx context.Context) error
	// Draft makes copies that belong to one call.
	Draft(ctx context.Context, load destinations.Load, copies []Copy) (Draft, error)
	// Claim gives a turn to drafts. It has no effect if that turn has been taken.
	Claim(ctx context.Context, turn int64, drafts ...Draft) error
	// CatchUp publishes what is left of the last turn's drafts, in order, and returns its number.
	CatchUp(ctx context.Context) (turn int64, err error)
	// Discard removes the drafts of a try, as far as it can.
	Discard(ctx context.Context, load destinations.Load)
}

// Turns is the commit protocol for a Drafter.
//
// A dataset changes in numbered turns, each of which can be claimed once. Commit
// and Abort look at the dataset after one turn, write their outcome to drafts, and
// claim the next. Whoever loses looks again. Claimed drafts only roll forward:
// whoever finds some publishes them before doing anything else.
type Turns struct {
	reader
	db Drafter
}

// NewTurns returns the dataset that a drafter is connected to.
func NewTurns(db Drafter) Turns { return Turns{reader{db}, db} }

// Begin opens a try, and finishes or aborts the earlier ones of its lane.
func (t Turns) Begin(ctx context.Context, load destinations.Load) error {
	if err := t.ensureLedger(ctx); err != nil {
		return err
	}
	if begun, err := makeWay(ctx, t, load); err != nil || begun {
		return err
	}
	return t.db.Run(ctx, t.db.Planner().AddReceipt(load, sqlplan.Open))
}

// ensureLedger makes dlt's own tables, so that every commit can copy them.
func (t Turns) ensureLedger(ctx context.Context) error {
	if err := t.db.EnsureDataset(ctx); err != nil {
		return err
	}
	catalog, err := t.readCatalog(ctx)
	if err != nil {
		return err
	}
	e, err := t.db.Planner().Evolve(catalog, nil, destinations.Change{Schema: new(schema.Schema)})
	if err != nil {
		return err
	}
	return t.db.Run(ctx, e.Define...)
}

func (t Turns) catchUp(ctx context.Context, load destinations.Load) (s tryState, turn int64, err error) {
	turn, err = t.db.CatchUp(ctx)
	if err != nil {
		return s, 0, err
	}
	s, err = t.readReceipts(ctx, load)
	return s, turn, err
}

// Abort makes sure that a try never commits, or finishes it if it has begun to.
func (t Turns) Abort(ctx context.Context, load destinations.Load) (committed bool, err error) {
	if err := t.db.EnsureDataset(ctx); err != nil {
		return false, err
	}
	return t.abort(ctx, load)
}

func (t Turns) abort(ctx context.Context, load destinations.Load) (committed bool, err error) {
	for {
		s, turn, err := t.catchUp(ctx, load)
		if err != nil {
			return false, err
		}
		if s.committed || s.own == sqlplan.Aborted {
			t.db.Discard(ctx, load)
			return s.committed, nil
		}
		receipt, err := t.draft(ctx, load, []Copy{{Table: sqlplan.ReceiptsTable, Treatment: Extended}}, func(draft Draft) error {
			return draft.Run(ctx, draft.Planner().AddReceipt(load, sqlplan.Aborted))
		})
		if err == nil {
			err = t.db.Claim(ctx, turn+1, receipt)
		}
		if err != nil && !t.knownClosed(ctx, load) {
			return false, err
		}
	}
}

// knownClosed reports whether a turn has settled a try, after which anyone may discard its drafts.
func (t Turns) knownClosed(ctx context.Context, load destinations.Load) bool {
	s, err := t.readReceipts(ctx, load)
	return err == nil && (s.committed || s.own == sqlplan.Aborted)
}

// Commit claims a turn for the load as often as another load is quicker.
func (t Turns) Commit(ctx context.Context, load destinations.Load, change destinations.Change) error {
	c := turnCommit{Turns: t, load: load, change: change}
	for {
		s, turn, err := t.catchUp(ctx, load)
		switch {
		case err != nil:
			return err
		case s.committed || s.own == sqlplan.Aborted:
			t.db.Discard(ctx, load)
			if s.committed {
				return nil
			}
			return s.refusal(load)
		case s.overtaken:
			c.dropRows(ctx)
			return s.refusal(load)
		case s.own == "":
			return fault.Refused.Errorf("load %s has not begun: %w", load.ID, destinations.ErrStagingLost)
		}
		ledger, err := c.prepare(ctx, s)
		switch {
		case err != nil:
			c.dropRows(ctx)
		case ledger != nil:
			// If this fails it may still have won, so the drafts must stay.
			err = t.db.Claim(ctx, turn+1, c.rows, ledger)
		}
		if err != nil && !t.knownClosed(ctx, load) {
			return err
		}
	}
}

// maxDrafts is how often one Commit drafts its rows, before the job has to be tried again.
const maxDrafts = 5

// turnCommit is one Commit of Turns. It keeps its draft of the rows for as long
// as other loads leave those tables alone, so that small ones cannot starve it.
type turnCommit struct {
	Turns
	load   destinations.Load
	change destinations.Change
	rows   Draft
	plan   draftPlan
	drafts int
}

// prepare returns the draft of the ledger if that of the rows is ready. Otherwise it
// makes the latter and returns nil, since turns may have passed in that time.
func (c *turnCommit) prepare(ctx context.Context, s tryState) (ledger Draft, err error) {
	catalog, err := c.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	follows, err := c.checkState(ctx, catalog, c.load, c.change)
	if err != nil {
		return nil, err
	}
	e, err := c.evolve(ctx, catalog, c.change)
	if err != nil {
		return nil, err
	}
	plan := planDraft(catalog, e, c.change)
	if c.rows != nil && c.plan.equals(plan) {
		outdated, err := c.rows.Outdated(ctx)
		if err != nil {
			return nil, err
		}
		if !outdated {
			return c.draftLedger(ctx, c.load, c.change, follows, s.abandoned)
		}
	}
	c.dropRows(ctx)
	if c.drafts == maxDrafts {
		return nil, errors.New("the load's tables keep changing while it works on copies of them; see that nothing else writes to a table that it merges into")
	}
	c.plan, c.drafts = plan, c.drafts+1
	c.rows, err = c.draftRows(ctx, c.load, c.change, catalog, plan.copies)
	return nil, err
}

func (c *turnCommit) dropRows(ctx context.Context) {
	if c.rows != nil {
		c.rows.Drop(ctx)
	}
	c.rows = nil
}
