package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/control/run"
)

const (
	// strayAge keeps a fleet from deleting the request of a run that is about to get its
	// log, which is the order in which the first release writes them.
	strayAge   = 10 * time.Minute
	strayEvery = 5 * time.Minute

	choreTimeout = 5 * time.Minute
	choreRetry   = 5 * time.Second
	// lastChores is how long they may keep a fleet's coordinator from stepping down.
	lastChores = 5 * time.Second
)

// janitor removes what finished runs leave, apart from the coordinator's loop.
type janitor struct {
	*Coordinator
	wake chan struct{}
	done chan struct{}
	// ctx ends when the janitor is told to give up.
	ctx    context.Context
	giveUp context.CancelFunc

	mu     sync.Mutex
	chores map[chore]bool
	// doing is the chore that was last taken.
	doing chore
}

// chore is a run to remove, or a pipeline whose history to trim.
type chore struct{ run, pipeline string }

func newJanitor(c *Coordinator) *janitor {
	j := &janitor{Coordinator: c, wake: make(chan struct{}, 1), done: make(chan struct{}), chores: map[chore]bool{}}
	j.ctx, j.giveUp = context.WithCancel(context.Background())
	go j.work()
	return j
}

func (j *janitor) remove(run string)    { j.add(chore{run: run}) }
func (j *janitor) trim(pipeline string) { j.add(chore{pipeline: pipeline}) }

// removing reports whether a run's objects are about to go.
func (j *janitor) removing(run string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.chores[chore{run: run}] || j.doing.run == run
}

func (j *janitor) add(c chore) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.chores[c] = true
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// finish waits for the chores that have been added. In a fleet it does not wait
// out an outage, since the next coordinator finds what is left.
func (j *janitor) finish() {
	defer j.giveUp()
	if !j.embedded() {
		defer time.AfterFunc(lastChores, j.giveUp).Stop()
	}
	close(j.wake)
	<-j.done
}

func (j *janitor) work() {
	defer close(j.done)
	for open := true; open; {
		select {
		case _, open = <-j.wake:
		case <-time.After(choreRetry):
		}
		if err := j.doAll(); err != nil {
			j.Log.Warn("cannot clean up yet", "error", err)
		}
	}
}

// doAll stops at a failure, since the other chores would wait for the same outage.
func (j *janitor) doAll() error {
	for {
		c, found := j.take()
		if !found {
			return nil
		}
		if err := j.do(c); err != nil {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.chores[c] = true
			return err
		}
	}
}

func (j *janitor) take() (chore, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for c := range j.chores {
		delete(j.chores, c)
		j.doing = c
		return c, true
	}
	j.doing = chore{}
	return chore{}, false
}

// do drops the references to a run's objects before the objects.
func (j *janitor) do(c chore) error {
	ctx, cancel := context.WithTimeout(j.ctx, choreTimeout)
	defer cancel()
	if c.run == "" {
		batches, err := j.history.Trim(ctx, c.pipeline)
		if j.embedded() {
			return err
		}
		return errors.Join(err, j.registry.Forget(ctx, batches))
	}
	if err := j.streams.Forget(ctx, c.run); err != nil {
		return err
	}
	return blobstore.DeletePrefix(ctx, j.Store, run.Prefix(c.run))
}

// watchForStrays looks at once, in case the coordinator before died while cleaning up.
func (t *term) watchForStrays() error {
	if err := t.removeStrays(); err != nil {
		return err
	}
	return t.every(strayEvery, t.removeStrays)
}

// removeStrays finds the objects of runs that have no log: a worker wrote them
// late, or a coordinator died while cleaning up.
func (t *term) removeStrays() error {
	if err := t.findStrays(t.janitor.remove); err != nil && t.ctx.Err() == nil {
		t.Log.Warn("cannot look for stray objects", "error", err)
	}
	return nil
}

// findStrays asks the log itself, since this coordinator may be far behind it.
func (t *term) findStrays(found func(run string)) error {
	fresh := map[string]bool{}
	for object, err := range t.Store.List(t.ctx, run.Folder) {
		if err != nil {
			return err
		}
		id := runOf(object.Key)
		fresh[id] = fresh[id] || !t.embedded() && time.Since(object.Modified) < strayAge
	}
	for id := range fresh {
		var isTracked bool // and so no stray, whatever a deposed leader of the log says
		t.locked(func() { isTracked = t.runs[id] != nil })
		if !validID(id) || isTracked || fresh[id] && !t.hasEnded(id) {
			continue
		}
		if kept, err := t.streams.HasLog(t.ctx, id); err != nil {
			return err
		} else if !kept {
			found(id)
		}
	}
	return nil
}

// hasEnded tells a run that has had its log from one that is about to get it.
func (t *term) hasEnded(id string) bool {
	record, err := t.history.Get(t.ctx, id)
	return err == nil && record.Run.Over()
}
