package ledger

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/bargehq/barge/destinations"
)

// errOvertaken says that a draft failed while another load was changing the dataset.
var errOvertaken = errors.New("another load has committed meanwhile")

// CommitOwn is Commit for a destination that keeps dlt's three tables in its own way,
// and so plans all edits itself. plan is called again if another load commits first, so
// it must change nothing that a reader sees. It gets a name that no other plan has.
func (l *Ledger) CommitOwn(ctx context.Context, load destinations.Load, plan func(ctx context.Context, name string) ([]Edit, error)) error {
	nothing := func(context.Context) error { return nil }
	return l.commit(ctx, load, nothing, func(ctx context.Context, last entry) (entry, error) {
		next := entry{Version: swapVersion, Number: last.Number + 1, Load: load, Plan: "plan-" + rand.Text()}
		edits, err := plan(ctx, next.Plan)
		if err == nil {
			next.edits = edits
			return next, l.stagePlan(ctx, load, next.Plan, edits, nil)
		}
		// It may have seen half of that load. Tasks are worth doing in any case.
		_, isDivided := errors.AsType[*destinations.TasksError](err)
		if isTaken, _ := l.exists(ctx, l.entryKey(next.Number)); isTaken && !isDivided {
			return entry{}, errOvertaken
		}
		return entry{}, err
	})
}
