package worker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

func (w *Worker) listen(ctx context.Context) error {
	return errors.Join(
		bus.RollCall.Listen(ctx, w.Conn, func(struct{}) { w.beat(false) }),
		bus.Withdrawals.Listen(ctx, w.Conn, w.withdraw),
	)
}

func (w *Worker) withdraw(ids []jobs.ID) {
	isWithdrawn := map[jobs.ID]bool{}
	for _, id := range ids {
		isWithdrawn[id] = true
	}
	w.cancel(errWithdrawn, func(id jobs.ID) bool { return isWithdrawn[id] })
}

func (w *Worker) cancel(cause error, isMeant func(jobs.ID) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, bundle := range w.running {
		for _, job := range bundle {
			if isMeant(job.ID) {
				job.cancel(cause)
			}
		}
	}
}

func (w *Worker) beatUntil(ctx context.Context) {
	for sleep.For(ctx, w.Heartbeat) == nil {
		w.beat(false)
	}
}

// beat tells the coordinator, and the queue, which jobs are still being worked on.
func (w *Worker) beat(last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.joined || !w.Conn.IsConnected() {
		return
	}
	beat := jobs.Heartbeat{
		Version: jobs.Version, Worker: w.Name, Pool: w.Pool, Slots: w.Slots, Draining: w.draining, Gone: last,
	}
	if w.reserved != nil { // its other slots take nothing
		beat.Slots = w.busy()
	}
	var err error
	for delivery, bundle := range w.running {
		for _, job := range bundle {
			beat.Jobs = append(beat.Jobs, job.ID)
		}
		beat.Bundled += len(bundle) - 1
		err = errors.Join(err, delivery.KeepAlive())
	}
	if err = errors.Join(err, w.sendBeat(beat)); err != nil {
		w.Log.Debug("heartbeat failed", "error", err)
	}
}

// sendBeat names the jobs in several heartbeats if one would be too large. Each counts the same slots as busy.
func (w *Worker) sendBeat(beat jobs.Heartbeat) error {
	err := bus.Heartbeats.Send(w.Conn, beat)
	if !errors.Is(err, nats.ErrMaxPayload) || len(beat.Jobs) < 2 {
		return err
	}
	half := len(beat.Jobs) / 2
	return errors.Join(w.sendBeat(partOf(beat, beat.Jobs[:half])), w.sendBeat(partOf(beat, beat.Jobs[half:])))
}

func partOf(whole jobs.Heartbeat, named []jobs.ID) jobs.Heartbeat {
	part := whole
	part.Jobs = named
	part.Bundled += part.Busy() - whole.Busy()
	return part
}

func (w *Worker) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// change makes a change that the coordinator should hear of at once.
func (w *Worker) change(do func()) {
	w.locked(do)
	w.beat(false)
}
