package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/jobs"
)

// queue holds attempts that share a pool and a limit, in source order.
type queue = run.Heap[*run.Attempt]

// A run's queues, the most urgent first: finishing work comes before starting more.
const (
	controlQueue = iota
	loadQueue
	storedQueue
	inPlaceQueue
	extractQueue
	queueCount
)

// flow is a run's outstanding attempts. Each is resting, queued or has a ticket.
type flow struct {
	run     *run.Run
	resting []rest
	queues  [queueCount]*queue
	tickets map[*run.Attempt]*ticket
	// repeats are those of tickets that follow a failure.
	repeats map[*run.Attempt]*ticket
	places  int
	// usual is how long the attempts of a stage have lately taken.
	usual map[jobs.Stage]time.Duration
	// turn is when the run last had a job sent.
	turn uint64
}

// rest is an attempt's backoff.
type rest struct {
	attempt *run.Attempt
	until   time.Time
}

// ticket is an attempt in flight.
type ticket struct {
	pool  *pool
	place *place
	sent  time.Time
	// heard is when there was last reason to think that it will be done: word
	// from its worker or, before it has one, a worker in its pool.
	heard time.Time
}

// place is a turn in a slot, which the attempts of a bundle share.
type place struct{ tickets int }

func newFlow(r *run.Run) *flow {
	f := &flow{run: r, tickets: map[*run.Attempt]*ticket{}, repeats: map[*run.Attempt]*ticket{}, usual: map[jobs.Stage]time.Duration{}}
	for i := range f.queues {
		f.queues[i] = run.NewHeap(run.Compare)
	}
	return f
}

func (f *flow) enqueue(a *run.Attempt) {
	rank := controlQueue
	switch stage := a.ID.Stage; {
	case stage == jobs.Load || stage == jobs.Write:
		rank = loadQueue
	case stage == jobs.Normalize && a.Place == run.Anywhere:
		rank = storedQueue
	case stage == jobs.Normalize:
		rank = inPlaceQueue
	case stage == jobs.Extract:
		rank = extractQueue
	}
	f.queues[rank].Push(a)
}

// wake queues the attempts whose backoff has passed.
func (f *flow) wake(now time.Time) {
	f.resting = slices.DeleteFunc(f.resting, func(r rest) bool {
		if now.Before(r.until) {
			return false
		}
		f.enqueue(r.attempt)
		return true
	})
}

// before reports whether f has the better claim to the next free place.
func (f *flow) before(other *flow) bool {
	return cmp.Or(cmp.Compare(f.places, other.places), cmp.Compare(f.turn, other.turn)) < 0
}

func unclaimed(a *run.Attempt) bool { return a.Outcome == "" && a.Started.IsZero() }

// first returns a queue's first attempt that is still to be sent, or nil.
func first(q *queue) *run.Attempt {
	for ; q.Len() > 0; q.Pop() {
		if unclaimed(q.Least()) {
			return q.Least()
		}
	}
	return nil
}
