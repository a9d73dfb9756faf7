package scheduler_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/control/scheduler"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

var schedules = flag.Int("schedules", 3000, "how many seeds the simulation tries")

// TestSimulation drives the fold and the scheduler through lost, repeated and
// late messages, stalled and dead workers, cancels, retries and restarts.
func TestSimulation(t *testing.T) {
	count, happened := *schedules, map[string]int{}
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		s := newSimulation(t, uint64(seed), happened)
		s.play()
		s.checkResults()
	}
	t.Log(happened)
	for _, thing := range []string{
		"restart", "resend", "retry", "repeated chunk", "lost attempt", "loaded", "failed", "unknown", "late abort", "suspect", "idle",
		"bundle", "two workers on one attempt",
	} {
		if happened[thing] == 0 {
			t.Errorf("no schedule had a case of %q", thing)
		}
	}
}

type simulation struct {
	*testing.T
	seed     uint64
	random   *rand.Rand
	happened map[string]int
	now      time.Time
	agenda   *run.Heap[action]
	planned  int

	models  map[string]*model
	log     []jobs.Entry
	queue   [][]jobs.Job // of bundles
	claimed map[jobs.ID]bool
	begun   map[jobs.ID]bool
	workers []*simulatedWorker

	// The coordinator's memory, which a restart loses.
	runs      map[string]*run.Run
	turns     []string
	scheduler *scheduler.Scheduler
	sent      map[*run.Attempt]bool

	retrying int
	// unreachable is until when the destination answers no Commit and no Abort.
	unreachable time.Time
}

type action struct {
	at    time.Time
	order int
	do    func()
}

type simulatedWorker struct {
	jobs.Heartbeat
	// stalled is when it wakes up. A new life starts with each crash.
	stalled time.Time
	life    int
}

func newSimulation(t *testing.T, seed uint64, happened map[string]int) *simulation {
	s := &simulation{
		T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), happened: happened, now: time.Unix(1e9, 0),
		models: map[string]*model{}, claimed: map[jobs.ID]bool{}, begun: map[jobs.ID]bool{},
		agenda: run.NewHeap(func(a, b action) int { return cmp.Or(a.at.Compare(b.at), a.order-b.order) }),
	}
	s.restart()
	for i := range 1 + s.random.IntN(4) {
		w := &simulatedWorker{Heartbeat: jobs.Heartbeat{Worker: fmt.Sprint("w", i), Slots: 1 + s.random.IntN(3)}}
		s.workers = append(s.workers, w)
		s.every(2*time.Second, func() { s.beat(w) })
	}
	s.every(time.Second, s.tick)
	for i := range 1 + s.random.IntN(3) {
		id := fmt.Sprint("run", i)
		s.models[id] = newModel(s.random)
		terms := jobs.Terms{Lane: fmt.Sprint(i % 2), Destination: "warehouse", Attempts: 2 + s.random.IntN(6), Hooks: s.random.IntN(3)}
		terms.Forecasts = s.chance(80)
		if s.chance(25) {
			terms.Batch = &jobs.Batch{Pause: s.upTo(5 * time.Second), Unwatched: s.chance(10)}
		}
		s.order(id, jobs.Order{Open: &terms})
	}
	return s
}

func (s *simulation) fail(format string, args ...any) {
	s.Helper()
	s.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

func (s *simulation) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *simulation) after(d time.Duration, do func()) {
	s.planned++
	s.agenda.Push(action{s.now.Add(d), s.planned, do})
}

func (s *simulation) every(d time.Duration, do func()) {
	s.after(d, func() { do(); s.every(d, do) })
}

// play goes on for a while after the runs have ended, so that stragglers arrive.
func (s *simulation) play() {
	deadline := s.now.Add(2 * time.Hour)
	for busy := s.now; s.now.Sub(busy) < 40*time.Second; {
		next := s.agenda.Least()
		s.agenda.Pop()
		s.now = next.at
		next.do()
		if len(s.turns) > 0 || s.retrying > 0 {
			busy = s.now
		}
		if s.now.After(deadline) {
			s.fail("runs %v never end", s.turns)
		}
	}
}

func (s *simulation) checkResults() {
	for id, m := range s.models {
		got := s.runs[id].Report()
		loaded, failedAt := m.sequential()
		switch {
		case len(m.broken) > 0:
			s.fail("%s: %v", id, m.broken)
		case got.Status == report.Idle:
			if m.staged != nil {
				s.fail("%s is idle, but has begun a load", id)
			}
		case failedAt != "" && (m.commits > 0 || got.Status != report.Failed || got.Error.Message != failedAt):
			s.fail("%s is %s with %+v and %d commits; want it failed at %s", id, got.Status, got.Error, m.commits, failedAt)
		case failedAt == "" && (m.commits != 1 || got.Status != report.Loaded || m.loaded != loaded):
			s.fail("%s is %s with %d commits of\n%s\nwant\n%s", id, got.Status, m.commits, m.loaded, loaded)
		}
	}
}

// The coordinator.

func (s *simulation) order(id string, order jobs.Order) { s.append(jobs.Entry{Run: id, Order: &order}) }
func (s *simulation) report(event jobs.Event) {
	s.append(jobs.Entry{Run: event.Job.Run, Event: &event})
}

func (s *simulation) append(entry jobs.Entry) {
	entry.Time = s.now
	s.log = append(s.log, entry)
	wasOpen := slices.Contains(s.turns, entry.Run)
	r := s.fold(entry)
	changes := r.Changes()
	for _, a := range changes {
		if a.Repeat {
			s.happened["repeated chunk"]++
		}
	}
	s.scheduler.Track(r, changes, s.now)
	if wasOpen && r.Over() {
		s.ended(r)
	}
	s.dispatch()
}

func (s *simulation) fold(entry jobs.Entry) *run.Run {
	r := s.runs[entry.Run]
	if r == nil {
		r = run.New(entry.Run, *entry.Order.Open, entry.Time)
		s.runs[r.ID] = r
	} else {
		r.Apply(s.models[r.ID].resolve(entry))
	}
	if r.Over() {
		s.turns = slices.DeleteFunc(s.turns, func(id string) bool { return id == r.ID })
	} else if !slices.Contains(s.turns, r.ID) {
		s.turns = append(s.turns, r.ID)
	}
	return r
}

// ended checks that the status is the truth, and retries what a person would.
func (s *simulation) ended(r *run.Run) {
	got, commits := r.Report(), s.models[r.ID].commits
	s.happened[string(got.Status)]++
	if got.Status == report.Failed && commits > 0 || got.Status == report.Loaded && commits == 0 {
		s.fail("%s is %s with %d commits", r.ID, got.Status, commits)
	}
	if got.Error == nil || got.Error.Class == string(fault.Data) || got.Status == report.Idle {
		return
	}
	s.retrying++
	s.after(s.upTo(30*time.Second), func() {
		if got.Status == report.Failed && s.models[r.ID].commits > 0 {
			s.fail("%s committed after it was reported failed", r.ID)
		}
		s.retrying--
		s.happened["retry"]++
		s.order(r.ID, jobs.Order{Retry: true})
	})
}

// restart replays the log, which must give the runs that there were.
func (s *simulation) restart() {
	before := s.runs
	s.runs, s.turns, s.queue, s.sent = map[string]*run.Run{}, nil, nil, map[*run.Attempt]bool{}
	s.scheduler = scheduler.New(scheduler.Config{
		Backoff: time.Second, MaxBackoff: 8 * time.Second, LostAfter: 10 * time.Second, PoolWait: time.Minute,
		Pace: time.Duration(s.seed%2) * time.Second,
	})
	for _, entry := range s.log {
		s.fold(entry).Changes()
	}
	for id, r := range before {
		if !reflect.DeepEqual(r.Outstanding(), s.runs[id].Outstanding()) || !reflect.DeepEqual(r.Report(), s.runs[id].Report()) {
			s.fail("%s differs after a replay", id)
		}
	}
	for _, id := range s.turns {
		s.scheduler.Track(s.runs[id], s.runs[id].Outstanding(), s.now)
	}
}

func (s *simulation) tick() {
	if len(s.turns) > 0 {
		s.mishap()
	}
	failures, resend := s.scheduler.Sweep(s.now)
	s.happened["resend"] += len(resend)
	s.happened["lost attempt"] += len(failures)
	s.send(resend)
	for _, event := range failures {
		s.report(event)
	}
	s.dispatch()
}

func (s *simulation) mishap() {
	w := s.workers[s.random.IntN(len(s.workers))]
	switch s.random.IntN(80) {
	case 0, 1:
		s.happened["restart"]++
		s.restart()
	case 2:
		w.life, w.Jobs, w.Bundled = w.life+1, nil, 0
	case 3:
		w.stalled = s.now.Add(s.upTo(30 * time.Second))
	case 4:
		s.order(s.turns[s.random.IntN(len(s.turns))], jobs.Order{Stop: &jobs.Failure{Class: report.Canceled}})
	case 5:
		s.unreachable = s.now.Add(s.upTo(30 * time.Second))
	case 6:
		s.order(s.turns[s.random.IntN(len(s.turns))], jobs.Order{Yield: true})
	}
}

func (s *simulation) dispatch() {
	next := s.scheduler.Next(s.now)
	for _, d := range next {
		s.sent[d.Attempt] = true
		s.checkLimits(d)
	}
	s.send(next)
	for _, w := range s.workers {
		s.take(w)
	}
}

func (s *simulation) checkLimits(d scheduler.Dispatch) {
	if i := slices.IndexFunc(s.turns, func(id string) bool { return s.runs[id].Terms.Lane == d.Run.Terms.Lane }); s.turns[i] != d.Run.ID {
		s.fail("%s got a job during the turn of %s", d.Run.ID, s.turns[i])
	}
	maps.DeleteFunc(s.sent, func(a *run.Attempt, _ bool) bool { return a.Outcome != "" })
	sharing := 0
	for _, id := range s.turns {
		for _, a := range s.runs[id].Outstanding() {
			if a.Limit == d.Attempt.Limit && (s.sent[a] || a.Worker != "") {
				sharing++
			}
		}
	}
	if limit := d.Attempt.Limit; limit.Jobs > 0 && sharing > limit.Jobs {
		s.fail("%d jobs use %s at once", sharing, limit.Server)
	}
}

func (s *simulation) send(dispatches []scheduler.Dispatch) {
	for _, d := range dispatches {
		var bundle []jobs.Job
		for _, a := range append([]*run.Attempt{d.Attempt}, d.Then...) {
			job, objects := d.Run.Job(a)
			s.models[job.Run].store(objects)
			bundle = append(bundle, job)
		}
		if len(d.Then) > 0 {
			s.happened["bundle"]++
		}
		if !s.chance(3) {
			s.queue = append(s.queue, bundle)
		}
		if s.chance(5) {
			s.queue = append(s.queue, bundle)
		}
		if last := bundle[len(bundle)-1:]; s.chance(5) { // as when it is sent again while the bundle is on its way
			s.queue = append(s.queue, last)
		}
	}
}

// The workers.

func (s *simulation) beat(w *simulatedWorker) {
	if !s.now.Before(w.stalled) && !s.chance(10) {
		s.scheduler.Heard(w.Heartbeat, s.now) // it is never told to stop, as if that message were lost
	}
}

func (s *simulation) take(w *simulatedWorker) {
	for len(s.queue) > 0 && w.Busy() < w.Slots && !s.now.Before(w.stalled) {
		bundle := s.queue[0]
		if s.queue = s.queue[1:]; s.claimed[bundle[0].ID] {
			continue
		}
		s.claimed[bundle[0].ID] = true
		w.Bundled += len(bundle) - 1
		for _, job := range bundle {
			s.claim(w, job)
		}
		s.begin(w, bundle)
	}
}

func (s *simulation) claim(w *simulatedWorker, job jobs.Job) {
	if s.begun[job.ID] {
		s.happened["two workers on one attempt"]++
		if job.Stage != jobs.Normalize && (job.Stage != jobs.Load || s.models[job.Run].can.StagesVisibly) {
			s.fail("two workers have %s", job.Name())
		}
	}
	s.begun[job.ID] = true
	w.Jobs = append(slices.Clone(w.Jobs), job.ID)
	s.after(0, func() { s.report(jobs.Event{Job: job.ID, Worker: w.Worker, Claim: true}) })
	if job.Suspect {
		s.happened["suspect"]++
		s.after(0, func() { s.report(jobs.Event{Job: job.ID, Worker: w.Worker, Alone: true}) })
	}
}

// begin starts on the first of the jobs that are left of a bundle.
func (s *simulation) begin(w *simulatedWorker, bundle []jobs.Job) {
	s.work(w, w.life, func() { s.emit(w, bundle, s.models[bundle[0].Run].do(bundle[0])) })
}

// work does something after a while, unless the worker dies first.
func (s *simulation) work(w *simulatedWorker, life int, do func()) {
	s.after(max(w.stalled.Sub(s.now), 0)+s.upTo(time.Second), func() {
		switch {
		case w.life != life:
		case s.now.Before(w.stalled):
			s.work(w, life, do)
		default:
			do()
		}
	})
}

// emit sends the events of a bundle's first job one by one. It may fail at any, after the job's effects.
func (s *simulation) emit(w *simulatedWorker, bundle []jobs.Job, events []jobs.Event) {
	job, event, rest := bundle[0], events[0], events[1:]
	if job.Stage == jobs.Abort && event.Committed != nil {
		s.happened["late abort"]++
	}
	if s.chance(5) || (job.Stage == jobs.Commit || job.Stage == jobs.Abort) && (s.chance(25) || s.now.Before(s.unreachable)) {
		event, rest = jobs.Event{Failure: &jobs.Failure{Message: "flaky"}}, nil
	}
	event.Job, event.Worker, event.Done = job.ID, w.Worker, len(rest) == 0 && event.Failure == nil
	switch n := s.random.IntN(100); {
	case n < 2: // lost
	case n < 6:
		s.after(s.upTo(20*time.Second), func() { s.report(event) })
	case n < 12:
		s.after(s.upTo(20*time.Second), func() { s.report(event) })
		s.report(event)
	default:
		s.report(event)
	}
	if len(rest) > 0 {
		s.work(w, w.life, func() { s.emit(w, bundle, rest) })
		return
	}
	ended := slices.Index(w.Jobs, job.ID)
	w.Jobs = slices.Concat(w.Jobs[:ended], w.Jobs[ended+1:])
	if len(bundle) > 1 {
		w.Bundled--
		s.begin(w, bundle[1:])
	}
	s.take(w)
}
