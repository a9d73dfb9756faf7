package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/deployments"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// Whether a pipeline is paused is in the registry, and whether a run is held is in
// its log. The coordinator writes the orders that bring the second in line with the first.

// pausesEvery paces the look at which pipelines are paused.
const pausesEvery = 500 * time.Millisecond

// Deployed says of each deployed pipeline whether it is paused, if this coordinator is the active one.
func (c *Coordinator) Deployed() (isPaused map[string]bool) {
	if t := c.active.Load(); t != nil {
		t.locked(func() { isPaused = maps.Clone(t.isPaused) })
	}
	return isPaused
}

func (t *term) watchPauses() error {
	return t.every(pausesEvery, func() error {
		if t.readPauses() != nil { // runSchedules says so
			return nil
		}
		return cmp.Or(t.holdRuns(), t.releaseRuns())
	})
}

func (t *term) readPauses() error {
	all, err := t.registry.Deployments(t.io)
	if err != nil {
		return err
	}
	isPaused := map[string]bool{}
	for _, d := range all {
		isPaused[d.Name] = d.IsPaused()
	}
	t.locked(func() { t.isPaused = isPaused })
	return nil
}

// holdRuns takes the newest first, so that none gets its turn as the one before it is held.
func (t *term) holdRuns() error {
	toHold := t.selectRuns(func(l *lane) []*tracked {
		if len(l.open) == 0 || !t.isPaused[l.open[0].Terms.Pipeline] {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(l.open), func(r *tracked) bool { return !r.Holdable() })
	})
	for _, r := range slices.Backward(toHold) {
		if err := t.streams.Order(t.io, r.ID, jobs.Order{Hold: true}); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) releaseRuns() error {
	toRelease := t.selectRuns(func(l *lane) []*tracked {
		return slices.DeleteFunc(slices.Collect(maps.Keys(l.held)), func(r *tracked) bool { return t.isPaused[r.Terms.Pipeline] })
	})
	if len(toRelease) == 0 {
		return nil
	}
	// One reading decides for them all, and it is newer than any pause that has held them.
	all, err := t.registry.Deployments(t.io)
	if err != nil {
		return nil // runSchedules says so
	}
	for _, r := range toRelease {
		if err := t.release(r, all); err != nil {
			return err
		}
	}
	return nil
}

// selectRuns returns what pick finds in the lanes, in the order in which the runs were asked for.
func (t *term) selectRuns(pick func(*lane) []*tracked) (runs []*tracked) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.lanes {
		if l.slow == nil {
			runs = append(runs, pick(l)...)
		}
	}
	slices.SortFunc(runs, func(a, b *tracked) int { return cmp.Compare(a.first, b.first) })
	return runs
}

// release lets a held run go, with its pipeline as that is now deployed: it may
// have been paused to be mended.
func (t *term) release(r *tracked, all []deployments.Deployment) error {
	var was jobs.Terms
	var asked pipeline.Request
	t.locked(func() { was, asked = r.Terms, r.asked })
	i := slices.IndexFunc(all, func(d deployments.Deployment) bool { return d.Name == was.Pipeline })
	switch {
	case i < 0:
		stop := &jobs.Failure{Class: report.Canceled, Message: "the pipeline was undeployed while the run waited for it to be resumed"}
		return t.streams.Order(t.io, r.ID, jobs.Order{Stop: stop})
	case all[i].IsPaused():
		return nil
	}
	request := asked
	var err error
	if canRebind := asked.Params != nil; canRebind { // an earlier barge did not keep them
		request, err = all[i].Request(asked.Params, asked.Options)
	}
	terms := t.termsOf(r.ID, request)
	if err != nil {
		terms.Refusal = refusalOf(err)
	}
	terms.Pipeline, terms.Lane, terms.Trigger, terms.TriggerID = was.Pipeline, was.Lane, was.Trigger, was.TriggerID
	terms.FirstWindow = was.FirstWindow
	return t.orderWithRequest(r.ID, jobs.Order{Release: &terms}, request)
}

// mustHold reports whether a triggered run opens as held. It also does just after
// a pause, so as not to pass the runs that have yet to be released. The caller holds the lock.
func (t *term) mustHold(terms jobs.Terms, isPaused bool) bool {
	if isPaused {
		t.isPaused[terms.Pipeline] = true
	}
	return t.isPaused[terms.Pipeline] || t.hasHeldRun(terms.Lane, "")
}

// hasHeldRun reports whether a lane has a held run with that kind of trigger, or of any kind for "".
func (t *term) hasHeldRun(lane, kind string) bool {
	if l := t.lanes[lane]; l != nil {
		for r := range l.held {
			if kind == "" || r.Terms.Trigger == kind {
				return true
			}
		}
	}
	return false
}
