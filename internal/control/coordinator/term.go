package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/scheduler"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

const (
	// tickEvery paces progress reports and backoffs. Jobs never wait for a tick.
	tickEvery = 100 * time.Millisecond
	// sweepEvery paces the search for lost jobs.
	sweepEvery = time.Second
	// stallAfter is the gap between sweeps that shows the coordinator itself to have stalled.
	stallAfter = 3 * time.Second
)

// term is one spell of being the active coordinator.
type term struct {
	*Coordinator
	// ctx ends the term's loops. A step that has begun runs under io, and so completes.
	ctx, io context.Context
	end     context.CancelCauseFunc
	loops   sync.WaitGroup
	// background counts the goroutines that do the runs' tasks.
	background  sync.WaitGroup
	storeErrors chan error
	// replayWait belongs to the loop that reads the log.
	replayWait time.Duration
	janitor    *janitor
	fleet      atomic.Pointer[report.Fleet]

	mu sync.Mutex
	// live says that the log has been replayed. Until then nothing is sent.
	live  bool
	runs  map[string]*tracked
	lanes map[string]*lane
	// unrecorded holds the runs that history has not seen as they stand.
	unrecorded map[*tracked]bool
	// untrimmed counts the runs of each pipeline that have ended since its history was trimmed.
	untrimmed map[string]int
	// paces holds, for each followed pipeline, how its last batches went.
	paces map[string]*pace
	// isPaused has a key for each deployed pipeline.
	isPaused        map[string]bool
	scheduler       *scheduler.Scheduler
	swept, lastBeat time.Time
}

// lead coordinates until ctx ends or something fails, and returns which.
func (c *Coordinator) lead(ctx context.Context, ready func()) error {
	t := &term{
		Coordinator: c, io: context.WithoutCancel(ctx), replayWait: firstReplayWait,
		runs: map[string]*tracked{}, lanes: map[string]*lane{}, scheduler: scheduler.New(c.Scheduler),
		unrecorded: map[*tracked]bool{}, untrimmed: map[string]int{}, paces: map[string]*pace{}, storeErrors: make(chan error, 1),
	}
	t.ctx, t.end = context.WithCancelCause(ctx)
	t.janitor = newJanitor(c)
	defer t.janitor.finish()
	defer c.active.Store(nil)

	t.spawn(func() error {
		return c.streams.Tail(t.ctx, t.fold, func() error { return t.begin(ready) })
	})
	t.loops.Wait()
	t.locked(func() {}) // a handler may still be in a step, which may add tasks
	t.background.Wait()
	return context.Cause(t.ctx)
}

// spawn runs a loop whose end is the end of the term.
func (t *term) spawn(loop func() error) {
	t.loops.Go(func() { t.end(loop()) })
}

// endOn ends the term if a write to the log has failed.
func (t *term) endOn(err error) {
	if err != nil {
		t.end(err)
	}
}

// step changes the term's state, and then sends the jobs that this allows.
// Nothing in a step may wait for the store or for history.
func (t *term) step(change func(now time.Time) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	err := change(time.Now())
	if err == nil && t.live {
		err = t.send(t.scheduler.Next(time.Now()))
	}
	t.endOn(err)
	return err
}

// begin starts to act, once the log has been replayed.
func (t *term) begin(ready func()) error {
	if err := t.takeOver(); err != nil {
		return err
	}
	if err := t.step(t.resume); err != nil {
		return err
	}
	if err := t.listen(); err != nil {
		return err
	}
	t.spawn(func() error { return t.every(tickEvery, func() error { return t.step(t.tick) }) })
	t.spawn(func() error { return t.streams.Serve(t.ctx, t.command) })
	if !t.embedded() {
		t.loops.Go(t.recall)
		t.spawn(t.runSchedules)
		t.spawn(t.runFollowed)
		t.spawn(t.watchPauses)
		t.spawn(func() error { return t.every(time.Second, t.restoreQueue) })
		t.spawn(t.watchForStrays)
		t.spawn(t.watchStore)
	}
	t.termFailure.set(nil)
	t.active.Store(t)
	ready()
	return nil
}

// takeOver clears what the coordinator before left.
func (t *term) takeOver() error {
	if t.embedded() {
		return t.removeStrays()
	}
	if err := t.readPauses(); err != nil {
		return err
	}
	return cmp.Or(t.streams.ClearQueue(t.io), t.holdRuns())
}

func (t *term) restoreQueue() error {
	if err := t.streams.RestoreQueue(t.ctx, t.Replicas); err != nil && t.ctx.Err() == nil {
		t.Log.Warn("the job queue is unavailable", "error", err)
	}
	return nil
}

func (t *term) every(interval time.Duration, do func() error) error {
	for {
		if err := sleep.For(t.ctx, interval); err != nil {
			return err
		}
		if err := do(); err != nil {
			return err
		}
	}
}

func (t *term) listen() error {
	if !t.embedded() {
		if err := errors.Join(bus.Trigger.AnswerAbout(t.ctx, t.Conn, t.answerTrigger), bus.Run.Answer(t.ctx, t.Conn, t.answerRun)); err != nil {
			return err
		}
	}
	return errors.Join(
		bus.Heartbeats.Listen(t.ctx, t.Conn, t.heard),
		bus.Retry.Answer(t.ctx, t.Conn, func(name string) (string, error) { return t.retry(bus.RetryRequest{Pipeline: name}) }),
		bus.RetryAs.Answer(t.ctx, t.Conn, t.retry),
		bus.Throttle.Answer(t.ctx, t.Conn, throttle{}.reserve),
		bus.Fleet.Answer(t.ctx, t.Conn, t.describeFleet),
		bus.RollCall.Send(t.Conn, struct{}{}),
		t.Conn.Flush(), // until the server has the subscriptions, it tells askers that no one answers
	)
}

func (t *term) heard(beat jobs.Heartbeat) {
	_ = t.step(func(now time.Time) error { // a failure ends the term
		t.lastBeat = now
		unwanted := t.scheduler.Heard(beat, now)
		return t.withdraw(slices.DeleteFunc(unwanted, t.mayBeWanted))
	})
}

func (t *term) withdraw(ids []jobs.ID) error {
	if len(ids) == 0 {
		return nil
	}
	err := bus.Withdrawals.Send(t.Conn, ids)
	if half := len(ids) / 2; errors.Is(err, nats.ErrMaxPayload) && half > 0 {
		return errors.Join(t.withdraw(ids[:half]), t.withdraw(ids[half:]))
	}
	return err
}

func (t *term) describeFleet(struct{}) (fleet report.Fleet, err error) {
	err = t.step(func(time.Time) error {
		fleet = t.scheduler.Report()
		return nil
	})
	return fleet, err
}

// tick leaves out the runs that wait for their turn, so that a backlog costs it nothing.
func (t *term) tick(now time.Time) error {
	for _, id := range t.scheduler.Active() {
		r := t.runs[id]
		if err := errors.Join(t.showProgress(r, now), t.enforceTimeout(r, now), t.makeWay(r)); err != nil {
			return err
		}
	}
	if err := t.showUnrecorded(now); err != nil {
		return err
	}
	if now.Sub(t.swept) < sweepEvery {
		return nil
	}
	t.tidyAll(now)
	t.fleet.Store(new(t.scheduler.Report()))
	return t.sweep(now)
}

func (t *term) enforceTimeout(r *tracked, now time.Time) error {
	if !r.Overdue(now) || r.timedOut {
		return nil
	}
	r.timedOut = true
	return t.streams.Order(t.io, r.ID, jobs.Order{Stop: &jobs.Failure{
		Class: report.TimedOut, Message: "the run did not finish within its timeout of " + r.Terms.Timeout.String(),
	}})
}

// sweep fails the attempts whose workers are gone. A verdict that comes after
// the attempt's own last event is dropped by the fold.
func (t *term) sweep(now time.Time) error {
	stalled := now.Sub(t.swept) > stallAfter
	t.swept = now
	// An embedded worker that is silent is only slow. Its jobs are lost if its heartbeats leave them out.
	workerStalled := t.embedded() && now.Sub(t.lastBeat) > stallAfter
	if stalled || workerStalled || !t.Conn.IsConnected() {
		t.scheduler.RestartWaits(now)
	}
	failures, resend := t.scheduler.Sweep(now)
	for _, event := range failures {
		if err := t.streams.Report(t.io, event); err != nil {
			return err
		}
	}
	if t.embedded() && len(resend) > 0 {
		if err := t.checkLog(resend[0].Run.ID); err != nil {
			return err
		}
	}
	return t.send(resend)
}

// checkLog writes an order that says nothing. A log that refuses it, as on a full
// disk, also refuses the worker's claims, and the run would wait for good.
func (t *term) checkLog(runID string) error {
	err := t.streams.Order(t.io, runID, jobs.Order{})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
