package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/jobs"
)

// resendAfter is how long a job may stay unclaimed though a worker was free for it.
const resendAfter = 5 * time.Second

type worker struct {
	jobs.Heartbeat
	seen time.Time
}

type pool struct {
	name string
	// slots and idle leave out workers that are draining.
	slots, idle int
	places      int
	extracts    int // among the places; a script counts as one
	// served is when the latest job that a worker has claimed was sent.
	served time.Time
}

func (s *Scheduler) pool(name string) *pool {
	name = cmp.Or(name, jobs.DefaultPool)
	if s.pools[name] == nil {
		s.pools[name] = &pool{name: name}
	}
	return s.pools[name]
}

// Slots counts those of all pools.
func (s *Scheduler) Slots() (slots int) {
	for _, p := range s.pools {
		slots += p.slots
	}
	return slots
}

// Heard takes a heartbeat, and returns those of its jobs that no run is waiting for.
func (s *Scheduler) Heard(beat jobs.Heartbeat, now time.Time) (unwanted []jobs.ID) {
	s.dismiss(beat.Worker)
	delete(s.lost, beat.Worker)
	if !beat.Gone {
		s.workers[beat.Worker] = &worker{beat, now}
		s.countSlots(beat, +1)
	}
	for _, id := range beat.Jobs {
		f := s.flows[id.Run]
		if f == nil || f.run.Awaited(id) == nil {
			unwanted = append(unwanted, id)
		} else if t := f.tickets[f.run.Awaited(id)]; t != nil {
			t.heard = now
		}
	}
	return unwanted
}

func (s *Scheduler) dismiss(name string) {
	if w := s.workers[name]; w != nil {
		delete(s.workers, name)
		s.countSlots(w.Heartbeat, -1)
	}
}

func (s *Scheduler) countSlots(beat jobs.Heartbeat, sign int) {
	if p := s.pool(beat.Pool); !beat.Draining {
		p.slots += sign * beat.Slots
		p.idle += sign * (beat.Slots - beat.Busy())
	}
}

// RestartWaits starts every wait for a worker anew, after a time in which the
// coordinator itself could not hear.
func (s *Scheduler) RestartWaits(now time.Time) {
	for _, w := range s.workers {
		w.seen = now
	}
	for _, f := range s.flows {
		for _, t := range f.tickets {
			t.heard = now
		}
	}
}

// Sweep finds the attempts in flight that are getting nowhere. It returns
// failures to add to their logs, and jobs whose messages seem to be lost.
func (s *Scheduler) Sweep(now time.Time) (failures []jobs.Event, resend []Dispatch) {
	for _, w := range s.workers {
		if now.Sub(w.seen) > s.config.LostAfter {
			s.lose(w)
		}
	}
	s.forgetLost(now)
	for _, f := range s.active {
		stuck := map[*run.Attempt]*jobs.Failure{}
		for a, t := range f.tickets {
			if failure := s.judge(a, t, now); failure != nil || unclaimed(a) && t.passedOver(now) {
				stuck[a] = failure
			}
		}
		for _, a := range slices.SortedFunc(maps.Keys(stuck), run.Compare) {
			t := f.tickets[a]
			if failure := stuck[a]; failure != nil {
				t.heard = now
				failures = append(failures, jobs.Event{Job: a.ID, Failure: failure})
			} else {
				t.sent = now
				resend = append(resend, Dispatch{Run: f.run, Attempt: a, Pool: t.pool.name})
			}
		}
	}
	return failures, resend
}

func (t *ticket) passedOver(now time.Time) bool {
	return now.Sub(t.sent) > resendAfter && (t.pool.idle > 0 || t.pool.served.After(t.sent))
}

func (s *Scheduler) judge(a *run.Attempt, t *ticket, now time.Time) *jobs.Failure {
	switch silence := now.Sub(t.heard); {
	case !unclaimed(a):
		if silence > s.config.LostAfter {
			return &jobs.Failure{Lost: true, Excused: !a.Alone, Message: fmt.Sprintf("worker %s fell silent during the job", a.Worker)}
		}
	case t.pool.slots > 0:
		t.heard = now
	case silence > s.config.PoolWait:
		return &jobs.Failure{Class: string(fault.Config), Message: fmt.Sprintf(
			"no worker has served the pool %q for %s; start one with --pool %s, then retry the run",
			t.pool.name, s.config.PoolWait, t.pool.name)}
	}
	return nil
}
