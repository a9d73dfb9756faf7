package worker

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

const (
	// reportWait is how long a worker holds on to an event that NATS will not take.
	reportWait = time.Minute
	// maxMessage is the length in bytes at which a failure or warning is cut.
	maxMessage = 4 << 10
)

// attempt returns the job's last event, signed.
func (w *Worker) attempt(ctx context.Context, job jobs.Job) (last jobs.Event, took time.Duration) {
	began := time.Now()
	last = w.run(ctx, job)
	if last.Failure != nil && ctx.Err() != nil {
		last.Failure = &jobs.Failure{Message: context.Cause(ctx).Error(), Released: true}
	}
	took = time.Since(began)
	if wasWaiting := !job.TakesSlot() && ctx.Err() != nil; last.Failure != nil && !wasWaiting {
		w.logOf(job).Warn("job failed", "took", took, "error", last.Failure.Message)
	} else if w.Log.Enabled(ctx, slog.LevelDebug) {
		w.logOf(job).Debug("job done", "took", took)
	}
	return w.sign(job.ID, last), took
}

func (w *Worker) logOf(job jobs.Job) *slog.Logger {
	return w.Log.With("run", job.Run, "job", job.Name(), "attempt", job.Attempt)
}

// run returns the job's last event.
func (w *Worker) run(ctx context.Context, job jobs.Job) jobs.Event {
	announce := func(event jobs.Event) error { return w.report(ctx, w.sign(job.ID, event), w.streams.Report) }
	err := ctx.Err()
	if err == nil && job.Suspect {
		w.clearFor(ctx, job.ID)
		err = announce(jobs.Event{Alone: true})
	}
	if err != nil {
		return jobs.Event{Failure: &jobs.Failure{Message: err.Error()}}
	}
	return w.Runner.Do(ctx, job, announce)
}

// finish reports the last events of a delivery's jobs in one message, or in several if that is too large.
func (w *Worker) finish(ctx context.Context, delivery *jobs.Delivery, events []jobs.Event) error {
	all := events[0]
	all.Then = events[1:]
	err := w.report(ctx, all, delivery.Finish)
	switch {
	case !errors.Is(err, nats.ErrMaxPayload):
		return err
	case len(events) > 1:
		half := len(events) / 2
		return errors.Join(w.finish(ctx, delivery, events[:half]), w.finish(ctx, delivery, events[half:]))
	}
	return w.report(ctx, w.sign(all.Job, jobs.Event{Failure: &jobs.Failure{
		Class:   string(fault.Config),
		Message: "the job's result is larger than the NATS server's max_payload; raise that, or lower --chunk-size",
	}}), delivery.Finish)
}

// sign readies an event for the log.
func (w *Worker) sign(id jobs.ID, event jobs.Event) jobs.Event {
	event.Job, event.Worker = id, w.Name
	if event.Failure != nil {
		event.Failure.Message = shorten(event.Failure.Message)
	}
	for i, warning := range event.Warnings {
		event.Warnings[i] = shorten(warning)
	}
	return event
}

// report publishes an event, through an outage of NATS if need be.
func (w *Worker) report(ctx context.Context, event jobs.Event, publish func(context.Context, jobs.Event) error) error {
	for deadline := time.Now().Add(reportWait); ; {
		err := publish(ctx, event)
		hopeless := errors.Is(err, nats.ErrMaxPayload) || w.Conn.IsClosed() || time.Now().After(deadline)
		if err == nil || hopeless || sleep.For(ctx, retryPause) != nil {
			return err
		}
	}
}

// shorten keeps both ends of a message: one says where, the other why.
func shorten(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage/2]+" … "+message[len(message)-maxMessage/2:], "")
}
