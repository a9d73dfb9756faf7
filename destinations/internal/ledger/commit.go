package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/schema"
)

// maxPause bounds the wait of a commit that another has beaten to an entry.
const maxPause = 2 * time.Second

// Rows is a destination's own part in a commit.
type Rows interface {
	// Stage does the work that no other load can undo. It is called once.
	Stage(ctx context.Context) error
	// Check refuses rows that do not fit the schema that the commit would store.
	Check(stored *schema.Schema) error
	// Edit says what the load does to its tables as they are now. It is called
	// again if another load commits to one of them first, so it must change
	// nothing that a reader sees.
	Edit(ctx context.Context) (Edit, error)
}

// Commit stores the change's schema and state, and makes the edit of its rows.
// It turns to rows only if the load's outcome is open.
func (l *Ledger) Commit(ctx context.Context, load destinations.Load, change destinations.Change, rows Rows) error {
	p := &planner{Ledger: l, load: load, change: change, rows: rows}
	return l.commit(ctx, load, rows.Stage, p.draft)
}

// drafter stages the plan of a commit, and returns the entry that would follow last with it.
type drafter func(ctx context.Context, last entry) (entry, error)

func (l *Ledger) commit(ctx context.Context, load destinations.Load, stage func(context.Context) error, draft drafter) error {
	if err := l.abortTries(ctx, load, load.Try); err != nil {
		return err
	}
	var result outcome
	err := together.Do(
		func() (err error) { result, err = l.settle(ctx, load); return err },
		func() error { _, _ = l.recentNumber(ctx); return nil }, // only to have it early
	)
	if err != nil || result != undecided {
		return errors.Join(err, result.err())
	}
	own, failure := l.takeTurn(ctx, load, stage, draft)
	if own != nil {
		return l.carryOut(ctx, *own)
	}
	// A twin of this call may have won, and so have caused the failure.
	result, err = l.settle(ctx, load)
	if err != nil || result != undecided {
		return errors.Join(err, result.err())
	}
	if failure == nil {
		return fmt.Errorf("%s was removed during the commit", l.store.URL(l.receiptKey(load)))
	}
	return failure
}

// carryOut is settle for the commit that has written the receipt, and so need not read it or the plan.
func (l *Ledger) carryOut(ctx context.Context, own entry) error {
	key := l.StagingKey(own.Load, own.Plan)
	if err := l.unfinished(ctx, key, l.applyAll(ctx, own.Load, key, own.edits)); err != nil {
		return err
	}
	return together.Do(
		func() error { return l.retire(ctx, own.Load, key) },
		func() error { l.writeBookmark(ctx, own.Number); return nil },
	)
}

// takeTurn sees to it that the try has a receipt. It returns the entry that it
// added, if nobody else decided the try first.
func (l *Ledger) takeTurn(ctx context.Context, load destinations.Load, stage func(context.Context) error, draft drafter) (*entry, error) {
	if err := stage(ctx); err != nil {
		return nil, err
	}
	for losses := 1; ; losses++ {
		start := time.Now()
		last, err := l.catchUp(ctx)
		if err != nil {
			return nil, err
		}
		if decided, err := l.Decided(ctx, load); err != nil || decided {
			return nil, err
		}
		next, err := draft(ctx, last)
		if errors.Is(err, errOvertaken) {
			continue
		}
		if err != nil {
			return nil, err
		}
		err = l.createJSON(ctx, l.entryKey(next.Number), next)
		if err == nil {
			return l.win(ctx, next)
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		// Rivals that all came back at once would again all plan for one entry.
		pause := min(time.Since(start)*time.Duration(2*losses), maxPause)
		if err := sleep.For(ctx, rand.N(pause+1)); err != nil {
			return nil, err
		}
	}
}

// win competes for the receipt of an entry, and returns that entry unless it has lost.
func (l *Ledger) win(ctx context.Context, e entry) (*entry, error) {
	err := l.createJSON(ctx, l.receiptKey(e.Load), receipt{e.Version, e.Plan})
	switch {
	case err == nil:
		return &e, nil
	case errors.Is(err, fs.ErrExist):
		return nil, nil
	}
	return nil, err
}
