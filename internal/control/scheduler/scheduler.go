// Package scheduler decides which outstanding jobs to send, and when.
//
// It keeps the fleet's limits by holding jobs back, and notices attempts that
// will never report. Like the fold it does no I/O, and is told the time.
package scheduler

import (
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// Config holds the scheduler's patience.
type Config struct {
	// Backoff is the wait after a job's first failure. It doubles up to MaxBackoff.
	Backoff, MaxBackoff time.Duration
	// LostAfter is how long a worker may be silent about a job.
	LostAfter time.Duration
	// PoolWait is how long a job waits for its pool to get a worker.
	PoolWait time.Duration
	// Pace is the time between two sendings to a busy pool that bundles aim at, or 0 for no aim.
	Pace time.Duration
}

// Dispatch is an attempt to send to a pool.
type Dispatch struct {
	Run     *run.Run
	Attempt *run.Attempt
	Pool    string
	// Then is the rest of its bundle.
	Then []*run.Attempt
}

// Scheduler holds the open runs and what is known of the workers.
type Scheduler struct {
	config Config
	flows  map[string]*flow
	// lanes holds the runs that take turns, in order. The first of each is active.
	lanes  map[string][]*flow
	active []*flow
	turns  uint64

	workers map[string]*worker
	lost    map[string]report.Worker
	pools   map[string]*pool
	// limited counts the tickets under each Limit's server.
	limited map[string]int
}

// New returns a scheduler without runs.
func New(config Config) *Scheduler {
	return &Scheduler{
		config: config, flows: map[string]*flow{}, lanes: map[string][]*flow{},
		workers: map[string]*worker{}, lost: map[string]report.Worker{}, pools: map[string]*pool{}, limited: map[string]int{},
	}
}

// Track takes note of a run's attempts that have changed. Runs of a lane take
// their turns in the order in which they are first tracked.
func (s *Scheduler) Track(r *run.Run, changed []*run.Attempt, now time.Time) {
	f := s.flows[r.ID]
	if f == nil {
		f = s.open(r)
	}
	for _, a := range changed {
		switch {
		case a.Outcome != "":
			s.land(f, a)
			f.time(a)
		case !a.Started.IsZero():
			s.claimed(f, a, now)
		case a.Failures > 0:
			f.resting = append(f.resting, rest{a, now.Add(s.backoff(a.Failures))})
		case a.Pause > 0:
			f.resting = append(f.resting, rest{a, now.Add(a.Pause)})
		default:
			f.enqueue(a)
		}
	}
	if r.Over() || r.Held() {
		s.close(f)
	}
}

func (s *Scheduler) backoff(failures int) time.Duration {
	const maxDoublings = 20
	return min(s.config.Backoff<<min(failures-1, maxDoublings), s.config.MaxBackoff)
}

func (s *Scheduler) open(r *run.Run) *flow {
	f, lane := newFlow(r), r.Terms.Lane
	s.flows[r.ID] = f
	s.lanes[lane] = append(s.lanes[lane], f)
	if len(s.lanes[lane]) == 1 {
		s.active = append(s.active, f)
	}
	return f
}

func (s *Scheduler) close(f *flow) {
	name := f.run.Terms.Lane
	is := func(other *flow) bool { return other == f }
	wasActive := s.lanes[name][0] == f
	delete(s.flows, f.run.ID)
	if wasActive {
		s.active = slices.DeleteFunc(s.active, is)
		s.lanes[name][0], s.lanes[name] = nil, s.lanes[name][1:]
	} else {
		s.lanes[name] = slices.DeleteFunc(s.lanes[name], is)
	}
	switch {
	case len(s.lanes[name]) == 0:
		delete(s.lanes, name)
	case wasActive:
		s.active = append(s.active, s.lanes[name][0])
	}
}

// Waiting returns how many runs of a lane wait for their turn.
func (s *Scheduler) Waiting(lane string) int { return max(len(s.lanes[lane])-1, 0) }

// Active returns the ids of the runs whose turn it is.
func (s *Scheduler) Active() []string {
	ids := make([]string, len(s.active))
	for i, f := range s.active {
		ids[i] = f.run.ID
	}
	return ids
}

// Next returns the attempts to send now. Each goes to the run with the fewest
// in flight, so that a huge run cannot starve a small one.
func (s *Scheduler) Next(now time.Time) []Dispatch {
	for _, f := range s.active {
		f.wake(now)
	}
	var out []Dispatch
	for {
		var next *flow
		var from *queue
		for _, f := range s.active {
			if next != nil && !f.before(next) {
				continue
			}
			if q := s.sendable(f); q != nil {
				next, from = f, q
			}
		}
		if next == nil {
			return out
		}
		a := from.Least()
		from.Pop()
		s.turns++
		next.turn = s.turns
		t := s.launch(next, a, new(place), now)
		out = append(out, Dispatch{next.run, a, t.pool.name, s.bundle(next, from, a, now)})
	}
}

// sendable returns the most urgent of a run's queues whose first attempt may go.
func (s *Scheduler) sendable(f *flow) *queue {
	for _, q := range f.queues {
		if a := first(q); a != nil && s.admits(f, a) {
			return q
		}
	}
	return nil
}

func (s *Scheduler) admits(f *flow, a *run.Attempt) bool {
	p := s.poolFor(f, a)
	switch {
	case a.Limit.Jobs > 0 && s.limited[a.Limit.Server] >= a.Limit.Jobs:
		return false
	case len(f.tickets) == 0:
		return true
	case a.ID.Stage == jobs.Extract && p.extracts >= p.slots-1 && (p.extracts >= p.slots || s.shared(p, f)):
		// These can take hours. None may queue ahead of other runs' jobs, or take their last slot.
		return false
	default:
		// One job waits behind each slot, so that none idles for a round trip.
		return p.places < 2*p.slots
	}
}

// shared reports whether a run other than f has the pool for its source or destination.
func (s *Scheduler) shared(p *pool, f *flow) bool {
	return slices.ContainsFunc(s.active, func(other *flow) bool {
		return other != f && (s.pool(other.run.Terms.SourcePool) == p || s.pool(other.run.Terms.DestinationPool) == p)
	})
}

func (s *Scheduler) poolFor(f *flow, a *run.Attempt) *pool {
	source, fallback := s.pool(f.run.Terms.SourcePool), s.pool(jobs.DefaultPool)
	switch {
	case a.Place == run.AtDestination:
		return s.pool(f.run.Terms.DestinationPool)
	case a.Place == run.AtSource || fallback.slots == 0:
		return source
	default:
		return fallback
	}
}

// launch counts an attempt as in flight.
func (s *Scheduler) launch(f *flow, a *run.Attempt, in *place, now time.Time) *ticket {
	t := &ticket{pool: s.poolFor(f, a), place: in, sent: now, heard: now}
	f.tickets[a] = t
	if a.Failures > 0 {
		f.repeats[a] = t
	}
	in.tickets++
	if in.tickets == 1 {
		s.count(f, a, t, +1)
	}
	return t
}

func (s *Scheduler) claimed(f *flow, a *run.Attempt, now time.Time) {
	t := f.tickets[a]
	if t == nil { // an earlier coordinator sent it
		s.launch(f, a, new(place), now)
		return
	}
	t.heard = now
	if t.sent.After(t.pool.served) {
		t.pool.served = t.sent
	}
}

func (s *Scheduler) land(f *flow, a *run.Attempt) {
	t := f.tickets[a]
	if t == nil {
		return
	}
	delete(f.tickets, a)
	delete(f.repeats, a)
	t.place.tickets--
	if t.place.tickets == 0 {
		s.count(f, a, t, -1)
	}
}

// count notes that an attempt's place is taken, or is free again.
func (s *Scheduler) count(f *flow, a *run.Attempt, t *ticket, by int) {
	f.places += by
	if a.ID.TakesSlot() {
		t.pool.places += by
	}
	if a.ID.Stage == jobs.Extract || a.ID.Stage == jobs.Script {
		t.pool.extracts += by
	}
	if server := a.Limit.Server; a.Limit.Jobs > 0 {
		s.limited[server] += by
		if s.limited[server] == 0 {
			delete(s.limited, server)
		}
	}
}
