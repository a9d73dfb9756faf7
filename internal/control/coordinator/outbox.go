package coordinator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/control/scheduler"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/jobs"
)

// storeAttempts rides out a short outage of the store without failing an attempt.
const storeAttempts = 4

// object is something that the coordinator stores for a run's jobs.
type object struct {
	key string
	// data is nil for a variant of the request, and once it is stored.
	data    []byte
	variant *run.Variant
	// isRequest is set for the run's request, and isTriggered if a trigger has made that.
	isRequest, isTriggered bool
	// stored is guarded by the term's lock.
	stored bool
}

// send queues each job, once what it refers to is stored.
func (t *term) send(dispatches []scheduler.Dispatch) error {
	for _, d := range dispatches {
		r := t.runs[d.Run.ID]
		if err := t.noteGuessing(r); err != nil {
			return err
		}
		job, needed := r.Job(d.Attempt)
		if job.Stage == jobs.Prepare {
			job.InDoubt = t.doubtFor(r)
		}
		var then []jobs.Job
		for _, a := range d.Then {
			next, more := r.Job(a)
			then, needed = append(then, next), append(needed, more...)
		}
		missing, err := r.unstored(needed)
		switch {
		case err != nil:
		case len(missing) == 0:
			err = t.streams.SendBundle(d.Pool, job, then)
		case !r.unsent[job.ID]:
			r.unsent[job.ID] = true
			t.later(r, &r.writes, func() { t.storeAndSend(r, d.Pool, job, then, missing) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteGuessing precedes a run's first job that rests on a forecast. An earlier
// barge then refuses the log, where it would take that job's result unchecked.
func (t *term) noteGuessing(r *tracked) error {
	if r.guessing || !r.HasGuessed() {
		return nil
	}
	r.guessing = true
	return t.streams.Order(t.io, r.ID, jobs.Order{Guessing: true})
}

// unstored returns those of a job's objects that are still to be written. It
// encodes them now, since their values change with the run.
func (r *tracked) unstored(needed []run.Object) (missing []*object, err error) {
	if request := r.objects[r.RequestKey()]; request != nil && !request.stored {
		missing = append(missing, request)
	}
	for _, wanted := range needed {
		o := r.objects[wanted.Key]
		if o == nil {
			o, err = newObject(wanted)
			if err != nil {
				return nil, err
			}
			r.objects[o.key] = o
		}
		if !o.stored && !slices.Contains(missing, o) {
			missing = append(missing, o)
		}
	}
	return missing, nil
}

func newObject(wanted run.Object) (*object, error) {
	if variant, ok := wanted.Value.(run.Variant); ok {
		return &object{key: wanted.Key, variant: &variant}, nil
	}
	data, err := objects.Encode(wanted.Value)
	return &object{key: wanted.Key, data: data}, err
}

// storeAndSend fails the job's attempt if its objects cannot be stored, just as
// the job would fail if its own could not. The scheduler then sends the rest of its bundle again.
func (t *term) storeAndSend(r *tracked, pool string, job jobs.Job, then []jobs.Job, missing []*object) {
	err := t.storeAll(r, job.ID, missing)
	if err != nil && t.ctx.Err() == nil && t.awaits(r, job.ID) {
		t.endOn(t.streams.Report(t.io, jobs.Event{Job: job.ID, Failure: writeFailure(err)}))
	}
	_ = t.step(func(time.Time) error { // a failure ends the term
		delete(r.unsent, job.ID)
		if err != nil || r.Awaited(job.ID) == nil {
			return nil
		}
		return t.streams.SendBundle(pool, job, then)
	})
}

func writeFailure(err error) *jobs.Failure {
	failure := &jobs.Failure{Message: "the coordinator cannot use its --store: " + err.Error()}
	if !fault.NoRoom(err) {
		failure.Class = string(fault.Of(err))
	}
	return failure
}

func (t *term) awaits(r *tracked, job jobs.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.Awaited(job) != nil
}

// storeAll stores a request before the rest, which may be made of it.
func (t *term) storeAll(r *tracked, job jobs.ID, missing []*object) error {
	var rest []func() error
	for _, o := range missing {
		if !o.isRequest {
			rest = append(rest, func() error { return t.storeFor(r, job, o) })
		} else if err := t.storeFor(r, job, o); err != nil {
			return err
		}
	}
	return together.Do(rest...)
}

func (t *term) storeFor(r *tracked, job jobs.ID, o *object) error {
	var needed bool
	t.locked(func() { needed = !o.stored && r.Awaited(job) != nil })
	if !needed {
		return nil
	}
	write := func(ctx context.Context) error { return t.store(ctx, o) }
	again := func(attempt int, err error) bool {
		return t.awaits(r, job) && (attempt < storeAttempts || t.waitsForStore(o, err))
	}
	if err := t.persist(&r.writes, write, again); err != nil {
		return err
	}
	if t.embedded() && strings.HasPrefix(o.key, run.ManifestPrefix(r.ID)) {
		// After a power cut it tells readers of history that the run may have committed.
		// The load itself does not depend on that, and goes on where a disk cannot sync.
		_ = folder.Sync(t.Store, o.key)
	}
	t.locked(func() { o.stored, o.data = true, nil })
	return nil
}

// waitsForStore reports whether a run waits until its request can be stored. A
// trigger does, since it would not come again. Whoever submitted a run hears of
// a failure that will not pass.
func (t *term) waitsForStore(o *object, err error) bool {
	mayPass := writeFailure(err).Class == ""
	return !t.embedded() && o.isRequest && (o.isTriggered || mayPass)
}

// store leaves a request alone that is there already, so that a run can be
// aborted after a takeover though the store is full.
func (t *term) store(ctx context.Context, o *object) error {
	if o.isRequest {
		return t.writeNew(ctx, o.key, o.data)
	}
	if o.variant == nil {
		return t.write(ctx, o.key, o.data)
	}
	var request pipeline.Request
	if err := t.reader(o.variant.Of, &request, nil)(ctx); err != nil {
		return err
	}
	request.Options.Trial = o.variant.Trial
	if hooks := o.variant.Hooks; hooks != nil {
		request.Pipeline.AfterLoad = hooks.AfterLoad
	}
	if o.variant.Resource != "" {
		request.Options.Resources = append([]string{o.variant.Resource}, o.variant.Along...)
	}
	data, err := objects.Encode(request)
	if err != nil {
		return err
	}
	return t.writeNew(ctx, o.key, data)
}
