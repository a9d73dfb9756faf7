package ledger

import (
	"context"
	"errors"
	"io/fs"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
)

// The versions of receipts, of the plans that they name, and of the log. The
// second is only for a plan with a swap, which readers of the first would pass over.
const (
	plainVersion = 1
	swapVersion  = 2
)

// receipt is the outcome of one try.
type receipt struct {
	Version int `json:"v"`
	// Plan names the staged plan of a commit. An abort has none.
	Plan string `json:"plan,omitempty"`
}

type outcome int

const (
	undecided outcome = iota
	aborted
	committed
)

func (o outcome) err() error {
	if o == aborted {
		return destinations.ErrAborted
	}
	return nil
}

func (l *Ledger) receiptKey(load destinations.Load) string {
	return l.Home(load.Pipeline) + "receipts/" + tryName(load)
}

// decide stores r, unless the try has a receipt.
func (l *Ledger) decide(ctx context.Context, load destinations.Load, r receipt) error {
	r.Version = max(r.Version, plainVersion)
	if err := l.createJSON(ctx, l.receiptKey(load), r); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// settle acts on the receipts of all of a load's tries. It returns committed if
// any did, and otherwise the outcome of this one.
func (l *Ledger) settle(ctx context.Context, load destinations.Load) (outcome, error) {
	result, isCleared := undecided, false
	// Tries are decided in order, so the first later one without a receipt is the end.
	for try := (destinations.Load{Pipeline: load.Pipeline, Lane: load.Lane, ID: load.ID}); ; try.Try++ {
		o, err := l.finish(ctx, try)
		if err != nil {
			return undecided, err
		}
		if o == committed || try.Try == load.Try {
			result = max(result, o)
		}
		isCleared = isCleared || o == committed && try.Try == load.Try
		if o == undecided && try.Try >= load.Try {
			break
		}
	}
	if result == committed && !isCleared {
		return result, l.clear(ctx, load)
	}
	return result, nil
}

// finish carries out a try if it is decided, and removes what it staged.
func (l *Ledger) finish(ctx context.Context, load destinations.Load) (outcome, error) {
	var r receipt
	err := l.readJSON(ctx, l.receiptKey(load), &r)
	if errors.Is(err, fs.ErrNotExist) {
		return undecided, nil
	}
	if err != nil {
		return undecided, err
	}
	if err := l.checkVersion(l.receiptKey(load), r.Version); err != nil {
		return undecided, err
	}
	if r.Plan == "" {
		return aborted, l.discard(ctx, load)
	}
	key := l.StagingKey(load, r.Plan)
	if err := l.rollForward(ctx, load, key); err != nil {
		return undecided, err
	}
	return committed, l.retire(ctx, load, key)
}

// retire removes a plan that has been carried out, and then the rest of its try's staging.
func (l *Ledger) retire(ctx context.Context, load destinations.Load, planKey string) error {
	// The plan goes first: while it exists, so must all that it copies.
	if err := l.store.Delete(ctx, planKey); err != nil {
		return err
	}
	if err := folder.Sync(l.store, planKey); err != nil {
		return err
	}
	return l.clear(ctx, load)
}

func (l *Ledger) discard(ctx context.Context, load destinations.Load) error {
	if l.Tables != nil {
		if err := l.Tables.Discard(ctx, load); err != nil {
			return err
		}
	}
	return l.clear(ctx, load)
}

func (l *Ledger) clear(ctx context.Context, load destinations.Load) error {
	if err := blobstore.DeletePrefix(ctx, l.store, l.StagingKey(load, "")); err != nil {
		return err
	}
	return l.store.Delete(ctx, l.markerKey(load))
}
