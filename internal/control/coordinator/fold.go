package coordinator

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// tracked is a run that has a log: one that is open, or kept to be retried.
type tracked struct {
	*run.Run
	// first is the position at which it was opened, opened that at which it last
	// joined its lane, and position its latest.
	first, opened, position uint64
	// asked is its request, with only the folder and the hooks of the pipeline.
	asked    pipeline.Request
	timeline timeline
	logs     logs
	// timedOut, yielded and guessing say that the order has been written.
	timedOut, yielded, guessing bool

	// reads folds the entries that need an object, writes stores objects for
	// jobs, and reports writes history.
	reads, writes, reports tasks
	// upcoming has the objects of the entries among the reads, in order.
	upcoming []earlyRead
	objects  map[string]*object
	// unsent holds the jobs that wait among the writes.
	unsent map[jobs.ID]bool

	// shown is what followers have last seen.
	shown      reportState
	recordedAt time.Time
	// published says that its outcome has been sent, and announced that history has its end too.
	published, announced bool
	// superseded says that it cannot be retried, as a newer run has its lane or needs its room.
	// settled says that one has also had the destination finish what it left.
	superseded, settled bool
	// reopened is closed once history has it as retried, past the position reopenedAfter.
	reopened      chan struct{}
	reopenedAfter uint64
}

// fold applies one entry of the log, or leaves it to the run's reads.
func (t *term) fold(entry jobs.Entry) error {
	if entry.Order != nil && entry.Order.Open != nil {
		return t.open(entry)
	}
	var r *tracked
	var applied chan struct{}
	err := t.step(func(now time.Time) error {
		r = t.runs[entry.Run]
		if r == nil { // a straggler, after its run was removed
			t.janitor.remove(entry.Run)
			return t.refuse(entry.Event, t.live)
		}
		in := run.Input{Entry: entry}
		if slow := t.behind(r); slow != nil {
			t.later(slow, &slow.reads, func() { t.readAndApply(r, &slow.reads, in, nil) })
			return nil
		}
		var early earlyRead
		if key, _ := objectOf(r, &in); key != "" {
			early = t.readEarly(r, key)
		} else if r.reads.idle() {
			return t.apply(r, in, now)
		}
		t.later(r, &r.reads, func() { t.readAndApply(r, &r.reads, in, early) })
		if !t.live {
			applied = make(chan struct{})
			t.later(r, &r.reads, func() { close(applied) })
		}
		return nil
	})
	if err != nil || applied == nil {
		return err
	}
	return t.awaitRead(r, applied)
}

func (t *term) open(entry jobs.Entry) error {
	if !t.embedded() {
		first, err := t.registry.First(t.io, entry.Run, entry.Position)
		if err != nil {
			return err
		}
		if !first {
			t.janitor.remove(entry.Run)
			return nil
		}
	}
	r := &tracked{
		Run: run.New(entry.Run, *entry.Order.Open, entry.Time), first: entry.Position, position: entry.Position,
		objects: map[string]*object{}, unsent: map[jobs.ID]bool{},
	}
	if err := r.takeRequest(entry.Order); err != nil {
		return err
	}
	join := func(now time.Time) error {
		t.opened(r, now)
		return t.changed(r, now)
	}
	return t.step(func(now time.Time) error {
		t.runs[r.ID] = r
		slow := t.behind(r)
		if slow == nil {
			return join(now)
		}
		t.later(slow, &slow.reads, func() { _ = t.step(join) }) // a failure ends the term
		if t.live {
			t.unrecorded[r] = true
		}
		return nil
	})
}

// takeRequest keeps the request of an Open or a Release, to be stored before the next job.
func (r *tracked) takeRequest(order *jobs.Order) error {
	if order.Request == nil { // the first release stored it beforehand
		return nil
	}
	request, err := newObject(run.Object{Key: r.RequestKey(), Value: order.Request})
	if err != nil {
		return err
	}
	request.isRequest, request.isTriggered = true, r.Terms.Trigger != ""
	r.objects[request.key] = request
	var asked pipeline.Request
	_ = json.Unmarshal(*order.Request, &asked) // if it is damaged, the run's first job says so
	asked.Pipeline = pipeline.Pipeline{Dir: asked.Pipeline.Dir, AfterLoad: asked.Pipeline.AfterLoad}
	r.asked = asked
	return nil
}

func (t *term) apply(r *tracked, in run.Input, now time.Time) error {
	if in.Event != nil && r.Awaited(in.Event.Job) == nil {
		return t.refuse(in.Event, t.actsOn(r))
	}
	if r.Over() {
		return t.applyAfterEnd(r, in, now)
	}
	if in.Event != nil {
		r.logs.note(r.Awaited(in.Event.Job), in)
	}
	wasHeld := r.Held()
	r.Apply(in)
	r.position = in.Position
	r.timeline.progress.note(in.Time, r.Normalized())
	switch event := in.Event; {
	case wasHeld && !r.Terms.Held:
		if err := r.takeRequest(in.Order); err != nil {
			return err
		}
		t.opened(r, now)
	case !wasHeld && r.Held():
		t.lanes[r.Terms.Lane].hold(r)
	case event == nil:
	case event.Prepared != nil && r.Prepared():
		if err := t.settleLane(r, in, now); err != nil {
			return err
		}
	case event.Committed != nil:
		r.recordedAt = time.Time{} // history is to know of a commit at once, in case a hook is killed
	case event.Failure != nil && event.Failure.StoreFull && t.actsOn(r):
		t.storeFailed(fault.ErrNoRoom)
	}
	return t.changed(r, now)
}

func (t *term) applyAfterEnd(r *tracked, in run.Input, now time.Time) error {
	switch order := in.Order; {
	case order.Announced:
		r.published, r.announced = true, true
	case order.Free && r.Status() != report.Unknown:
		r.superseded = true
		r.Free()
		return t.amended(r, in.Position, now)
	case order.Retry && r.Retryable() && !r.superseded:
		if order.Hooks != nil {
			r.asked.Pipeline.AfterLoad = order.Hooks.AfterLoad
		}
		r.Apply(in)
		r.position = in.Position
		return t.reopen(r, now)
	}
	return nil
}

// amended has history take up news of a run that has ended.
func (t *term) amended(r *tracked, position uint64, now time.Time) error {
	r.position, r.announced = position, false
	if !t.actsOn(r) {
		return nil
	}
	return t.record(r, now)
}

// refuse stops a worker that has claimed an attempt which no run is waiting for.
func (t *term) refuse(event *jobs.Event, upToDate bool) error {
	if event == nil || !event.Claim || !upToDate {
		return nil
	}
	return t.withdraw([]jobs.ID{event.Job})
}

// changed passes on what an entry did to a run.
func (t *term) changed(r *tracked, now time.Time) error {
	changes := r.Changes()
	r.timeline.note(changes)
	if r.Over() {
		t.ended(r)
	}
	if !t.actsOn(r) {
		return nil
	}
	t.scheduler.Track(r.Run, changes, now)
	if err := t.withdraw(t.observe(changes)); err != nil {
		return err
	}
	if r.Over() {
		return t.record(r, now)
	}
	t.unrecorded[r] = true
	return nil
}

// observe logs the attempts that have ended, and returns those that a worker should stop.
func (t *term) observe(changes []*run.Attempt) (running []jobs.ID) {
	for _, a := range changes {
		if a.Outcome == "" || a.Started.IsZero() {
			continue
		}
		if t.Observer != nil {
			t.Observer.AttemptEnded(*a)
		}
		if a.Outcome == report.Withdrawn || a.Outcome == report.Lost {
			running = append(running, a.ID)
		}
		if a.Error != "" {
			t.Log.Warn("attempt "+string(a.Outcome), "run", a.ID.Run, "job", a.ID.Name(),
				"attempt", a.ID.Attempt, "worker", a.Worker, "error", a.Error)
		}
	}
	return running
}

// resume ends the replay.
func (t *term) resume(now time.Time) error {
	t.live, t.swept = true, now
	if err := t.takeUp(slices.Collect(maps.Values(t.runs)), now); err != nil {
		return err
	}
	t.fleet.Store(new(t.scheduler.Report()))
	return nil
}

// takeUp hands replayed runs to the scheduler, in the order of their turns.
func (t *term) takeUp(runs []*tracked, now time.Time) error {
	slices.SortFunc(runs, byOpening)
	for _, r := range runs {
		var err error
		switch {
		case t.behind(r) != nil:
			t.unrecorded[r] = true
		case r.Over() && !r.announced:
			err = t.record(r, now)
		case r.Over():
		case t.embedded():
			err = t.abandon(r, now)
		default:
			t.scheduler.Track(r.Run, r.Outstanding(), now)
			t.unrecorded[r] = true
		}
		if err != nil {
			return err
		}
	}
	t.tidyAll(now)
	return nil
}

func byOpening(a, b *tracked) int { return cmp.Compare(a.opened, b.opened) }

// abandon ends a run whose process is gone. It folds the order before the log
// returns it, so that none of the run's jobs is sent meanwhile.
func (t *term) abandon(r *tracked, now time.Time) error {
	order := jobs.Order{Abandon: &jobs.Failure{Class: report.Interrupted, Message: "the process ended before the run did"}}
	if err := t.streams.Order(t.io, r.ID, order); err != nil {
		return err
	}
	r.Apply(run.Input{Entry: jobs.Entry{Time: now, Order: &order}})
	return t.changed(r, now)
}
