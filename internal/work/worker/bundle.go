package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bargehq/barge/jobs"
)

// bundlePatience is after how long a bundle begins no further job.
const bundlePatience = 4 * time.Second

var errBundleEnded = errors.New("the jobs before it in its bundle failed, or took long")

// runningJob is one that runs, or whose bundle does.
type runningJob struct {
	jobs.Job
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// do does the jobs of a delivery, and reports them together.
func (w *Worker) do(work context.Context, delivery *jobs.Delivery) {
	ctx, cancel := context.WithCancelCause(work)
	defer cancel(nil)
	var bundle []runningJob
	for _, job := range delivery.Jobs() {
		running := runningJob{Job: job}
		running.ctx, running.cancel = context.WithCancelCause(ctx)
		bundle = append(bundle, running)
	}
	if w.admit(delivery, bundle) {
		defer w.dismiss(delivery)
	} else {
		cancel(errMakingWay)
	}
	if err := w.finish(context.WithoutCancel(work), delivery, w.attemptAll(bundle)); err != nil {
		w.logOf(delivery.Job).Error("cannot report the job, so it will be done again", "error", err)
	}
}

// attemptAll returns the last event of each job. It gives back those that it would
// begin late or after a failure, since the others' results wait for them.
func (w *Worker) attemptAll(bundle []runningJob) []jobs.Event {
	events := make([]jobs.Event, len(bundle))
	if len(bundle) == 1 {
		events[0], _ = w.attempt(bundle[0].ctx, bundle[0].Job)
		return events
	}
	began := time.Now()
	var hasFailed atomic.Bool
	var taken atomic.Int64
	attemptInTurn := func() {
		for i := taken.Add(1) - 1; i < int64(len(bundle)); i = taken.Add(1) - 1 {
			job := bundle[i]
			if hasFailed.Load() || time.Since(began) > bundlePatience {
				job.cancel(errBundleEnded)
			}
			last, took := w.attempt(job.ctx, job.Job)
			if last.Failure != nil && !last.Failure.Released {
				hasFailed.Store(true)
			}
			last.Took = took
			events[i] = last
		}
	}
	var others sync.WaitGroup
	for range bundle[0].Abreast - 1 {
		others.Go(attemptInTurn)
	}
	attemptInTurn()
	others.Wait()
	return events
}
