package client

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
)

const (
	// quietAfter is the silence after which a follower looks in history, in case it
	// missed a report while NATS or the coordinator changed.
	quietAfter = 2 * time.Second
	// maxDenials is how often in a row a follower hears that its run is missing before it believes that.
	// A NATS node that wakes from a pause may still take itself for the leader.
	maxDenials = 4
)

// Follow calls show, which may be nil, with each report of a run that the fleet
// has accepted, and returns the last. A failed run is no error.
func (c *Client) Follow(ctx context.Context, runID string, show func(report.Run)) (report.Run, error) {
	ctx, stop := alsoUntil(ctx, c.engine)
	defer stop()
	var denied denials
	return follow(ctx, c.conn, runID, show, func() (run report.Run, isFinal bool, err error) {
		record, err := c.history.Get(ctx, runID)
		return record.Run, denied.persist(c.isMissing(runID, err)) || c.conn.IsClosed(), err
	})
}

// denials counts the looks in a row that have not found a run.
type denials int

// persist counts one more look, and reports whether the run is gone for good.
func (d *denials) persist(isMissing bool) bool {
	if isMissing {
		*d++
	} else {
		*d = 0
	}
	return *d >= maxDenials
}

// alsoUntil returns a context that ends with other too, and for the same cause.
func alsoUntil(ctx, other context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		unlink()
		cancel(nil)
	}
}

// lookUp returns a run's stored report. isFinal says that an error will not pass.
type lookUp func() (run report.Run, isFinal bool, err error)

// follow listens until ctx ends, which its caller sees to.
func follow(ctx context.Context, conn *nats.Conn, runID string, show func(report.Run), look lookUp) (last report.Run, err error) {
	if !pipeline.IsName(runID) {
		return last, fmt.Errorf("%w: %.200s", ErrNotFound, runID)
	}
	reports := make(chan report.Run)
	err = bus.Progress(runID).Listen(ctx, conn, func(r report.Run) {
		select {
		case reports <- r:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return last, err
	}
	reported := false
	for quiet := time.NewTimer(0); !last.Over() || last.ID == ""; quiet.Reset(quietAfter) {
		select {
		case last = <-reports:
			reported = true
		case <-quiet.C:
			stored, isFinal, err := look()
			if err != nil && isFinal {
				return last, err
			}
			if err != nil {
				continue
			}
			if !stored.Over() && reported { // history lags behind the reports, and far if it cannot be written
				continue
			}
			last = stored
		case <-ctx.Done():
			return last, context.Cause(ctx)
		}
		if show != nil {
			show(last)
		}
	}
	return last, nil
}
