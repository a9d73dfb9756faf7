package scheduler

import (
	"cmp"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
)

// A job costs two writes to the log, which a large pool with short jobs would
// saturate. A bundle is several jobs for one slot, and costs the same two.

const (
	maxBundleJobs = 128
	// maxBundleTime bounds how long a bundle keeps a slot from other runs.
	maxBundleTime = 2 * time.Second
)

// canBundle leaves out an attempt after a failure, which must be free to fail alone.
func canBundle(a *run.Attempt) bool { return a.Twice && !a.Retry && a.Limit.Jobs == 0 }

// time learns from an attempt that has ended.
func (f *flow) time(a *run.Attempt) {
	const memory = 8 // attempts
	if a.Outcome != report.Succeeded || !a.Twice {
		return
	}
	took := max(a.Ended.Sub(a.Started), time.Microsecond)
	usual := cmp.Or(f.usual[a.ID.Stage], took)
	f.usual[a.ID.Stage] = usual + (took-usual)/memory
}

// bundle launches the attempts of q that are to share the place of lead.
func (s *Scheduler) bundle(f *flow, q *queue, lead *run.Attempt, now time.Time) (then []*run.Attempt) {
	if !canBundle(lead) {
		return nil
	}
	t := f.tickets[lead]
	size := s.rounds(t.pool, f.usual[lead.ID.Stage]) * max(lead.Abreast, 1)
	for range min(size, maxBundleJobs) - 1 {
		a := first(q)
		isLikeLead := a != nil && a.ID.Stage == lead.ID.Stage && a.Abreast == lead.Abreast
		if !isLikeLead || !canBundle(a) {
			break
		}
		q.Pop()
		s.launch(f, a, t.place, now)
		then = append(then, a)
	}
	return then
}

// rounds returns how many jobs of a usual length a slot should get to do in turn.
func (s *Scheduler) rounds(p *pool, usual time.Duration) int {
	hasFreeSlot := p.places <= p.slots
	if hasFreeSlot || usual == 0 {
		return 1
	}
	aim := min(s.config.Pace*time.Duration(p.slots), maxBundleTime)
	return max(int(aim/usual), 1)
}
