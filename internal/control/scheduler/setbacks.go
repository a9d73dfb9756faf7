package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
)

const (
	// lostShows is how long a lost worker is reported.
	lostShows = time.Hour
	// maxLost bounds the report while workers die in a loop.
	maxLost = 100
)

// Repeating returns the outstanding attempt of a run that follows the most failures, or
// nil. due is when it is or was to be sent, and zero once a worker has it.
func (s *Scheduler) Repeating(id string) (worst *run.Attempt, due time.Time) {
	f := s.flows[id]
	if f == nil {
		return nil, due
	}
	consider := func(a *run.Attempt, at time.Time) {
		if a.Failures == 0 || a.Outcome != "" {
			return
		}
		if worst == nil || cmp.Or(cmp.Compare(worst.Failures, a.Failures), run.Compare(a, worst)) < 0 {
			worst, due = a, at
		}
	}
	for _, r := range f.resting {
		consider(r.attempt, r.until)
	}
	for a, t := range f.repeats {
		consider(a, t.sent)
	}
	if worst != nil && !unclaimed(worst) {
		return worst, time.Time{}
	}
	return worst, due
}

// lose remembers a worker that has fallen silent without taking its leave.
func (s *Scheduler) lose(w *worker) {
	s.dismiss(w.Worker)
	s.lost[w.Worker] = w.describe()
	if len(s.lost) > maxLost {
		delete(s.lost, s.lostWorkers()[maxLost].Name)
	}
}

func (s *Scheduler) forgetLost(now time.Time) {
	maps.DeleteFunc(s.lost, func(_ string, w report.Worker) bool { return now.Sub(w.Seen) > lostShows })
}

// lostWorkers puts the latest first.
func (s *Scheduler) lostWorkers() []report.Worker {
	return slices.SortedFunc(maps.Values(s.lost), func(a, b report.Worker) int {
		return cmp.Or(b.Seen.Compare(a.Seen), cmp.Compare(a.Name, b.Name))
	})
}
