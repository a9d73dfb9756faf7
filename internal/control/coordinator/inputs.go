package coordinator

import (
	"errors"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/jobs"
)

// How long a replay waits for a run's object before it goes on with the other
// runs: at first, and once it has had to, as the store may be away.
const (
	firstReplayWait = 3 * time.Second
	shortReplayWait = 200 * time.Millisecond
)

// objectOf returns the key of the object that the fold needs with an entry, if
// any, and where to decode it.
func objectOf(r *tracked, in *run.Input) (key string, into any) {
	switch event := in.Event; {
	case event == nil || r.Awaited(event.Job) == nil:
	case event.Discovered != nil:
		return event.Discovered.Schema, &in.Schema
	case event.Normalized != nil:
		return event.Normalized.Proposal, &in.Proposal
	case event.Committed != nil:
		return event.Committed.Summary, &in.Summary
	case event.Scripted != nil:
		return event.Scripted.Account, &in.Script
	}
	return "", nil
}

// readAndApply folds an entry once its object is read, however long that takes:
// to guess at it would make this coordinator's run differ from the next one's.
// If the object is unusable, the event becomes a failure of its attempt. early may be nil.
func (t *term) readAndApply(r *tracked, reads *tasks, in run.Input, early earlyRead) {
	if early != nil {
		defer t.locked(func() { t.passEarlyRead(r) })
	}
	var key string
	var into any
	t.locked(func() { key, into = objectOf(r, &in) })
	if key != "" {
		err := t.persist(reads, t.reader(key, into, early), func(int, error) bool { return true })
		if errors.Is(err, errUnusable) {
			in.Event = &jobs.Event{Job: in.Event.Job, Failure: &jobs.Failure{Message: err.Error()}}
		}
	}
	// Only the term's end cuts a read short, and step then does nothing.
	_ = t.step(func(now time.Time) error { return t.apply(r, in, now) })
}

// awaitRead keeps a replay in the order of the log, as far as the store allows.
// It leaves a slow run behind with its whole lane, which catches up by itself.
func (t *term) awaitRead(r *tracked, applied <-chan struct{}) error {
	for {
		select {
		case <-applied:
			return nil
		case <-time.After(t.replayWait):
		}
		if !t.embedded() {
			t.locked(func() { t.leaveBehind(r) })
			t.replayWait = shortReplayWait
			return nil
		}
		// An embedded engine must know how its runs stand, to abandon them.
		var stuck error
		t.locked(func() { stuck = r.reads.stuck })
		if stuck != nil {
			return stuck
		}
	}
}
