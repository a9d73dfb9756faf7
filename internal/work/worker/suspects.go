package worker

import (
	"context"
	"errors"
	"time"

	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

// A suspect is a job during which workers have died. It runs alone, so that if
// this worker dies too, it harms no other job and the blame is clear.

const (
	// clearWait is how long the other jobs may go on before they are given back.
	clearWait = time.Minute
	clearPoll = 50 * time.Millisecond
)

var errMakingWay = errors.New("the worker makes way for a job that must run alone")

// admit counts the jobs of a delivery as running, unless a suspect has the worker.
func (w *Worker) admit(delivery *jobs.Delivery, bundle []runningJob) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	job := delivery.Job
	if w.reserved != nil && job.TakesSlot() {
		return false
	}
	w.running[delivery] = bundle
	if job.Suspect {
		w.reserved = make(chan struct{})
	}
	return true
}

func (w *Worker) dismiss(delivery *jobs.Delivery) {
	w.locked(func() { delete(w.running, delivery) })
	if delivery.Job.Suspect {
		w.change(func() {
			close(w.reserved)
			w.reserved = nil
		})
	}
}

// busy counts the slots that are taken. The caller holds the lock.
func (w *Worker) busy() (slots int) {
	for delivery := range w.running {
		if delivery.Job.TakesSlot() {
			slots++
		}
	}
	return slots
}

// awaitSuspect keeps a free slot from fetching jobs while a suspect has the worker.
func (w *Worker) awaitSuspect(ctx context.Context) {
	var reserved chan struct{}
	w.locked(func() { reserved = w.reserved })
	if reserved == nil {
		return
	}
	select {
	case <-reserved:
	case <-ctx.Done():
	}
}

// clearFor waits until no job runs but the suspect.
func (w *Worker) clearFor(ctx context.Context, suspect jobs.ID) {
	if w.isAloneWithin(ctx, clearWait) || ctx.Err() != nil {
		return
	}
	w.cancel(errMakingWay, func(id jobs.ID) bool { return id != suspect && id.TakesSlot() })
	w.isAloneWithin(ctx, stopWait)
}

func (w *Worker) isAloneWithin(ctx context.Context, wait time.Duration) (alone bool) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		w.locked(func() { alone = w.busy() == 1 })
		if alone || sleep.For(ctx, clearPoll) != nil {
			return alone
		}
	}
}
