package run

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// Place says which workers can do a job.
type Place int

// The places.
const (
	Anywhere Place = iota
	AtSource
	AtDestination
)

// Attempt is one go at a piece of work. It is outstanding until it has an Outcome.
type Attempt struct {
	ID    jobs.ID
	Place Place
	// Limit, unless zero, is a cap that the attempt counts against.
	Limit jobs.Limit
	// Failures counts the attempts in a row that failed before it.
	Failures int
	// Losses counts those that were lost with their workers, whoever was to blame.
	Losses int
	// Retry says that the attempt before it did not succeed, and Repeat that it
	// did, but against a schema that does not hold, or only as a sketch.
	Retry, Repeat bool
	// Twice says that no harm comes of two workers doing it at once.
	Twice bool
	// Abreast is how many of its kind one slot may do at once, if more than one.
	Abreast int
	Offered time.Time
	// Pause is how long it is to wait once it is offered.
	Pause time.Duration

	// Worker and Started are set once it is claimed.
	Worker  string
	Started time.Time
	// Alone says that its worker runs no other job.
	Alone bool

	Outcome report.Outcome
	Ended   time.Time
	Error   string
}

// suspectAfter is how many workers must die during a piece of work before it takes
// up a whole one. Workers die of other causes too, so once is no sign.
const suspectAfter = 2

// Compare orders attempts by source order.
func Compare(a, b *Attempt) int {
	return cmp.Or(
		cmp.Compare(a.ID.Partition, b.ID.Partition),
		cmp.Compare(a.ID.Chunk, b.ID.Chunk),
		cmp.Compare(a.ID.Index, b.ID.Index),
		cmp.Compare(a.ID.Stage, b.ID.Stage),
	)
}

// board numbers a run's attempts and knows which are outstanding.
type board struct {
	run string
	try int
	// now is the time of the entry being folded.
	now time.Time
	// open and numbered are keyed by piece of work.
	open     map[jobs.ID]*Attempt
	numbered map[jobs.ID]int
	changed  []*Attempt
}

func newBoard(run string) *board {
	return &board{run: run, open: map[jobs.ID]*Attempt{}, numbered: map[jobs.ID]int{}}
}

// offer makes an attempt outstanding, under the next number for its work.
func (b *board) offer(a Attempt) {
	a.ID.Run, a.ID.Try, a.Offered = b.run, b.try, b.now
	work := a.ID.Work()
	b.numbered[work]++
	a.ID.Attempt = b.numbered[work]
	b.open[work] = &a
	b.changed = append(b.changed, &a)
}

// find returns the attempt of that id if it is outstanding, and nil otherwise.
func (b *board) find(id jobs.ID) *Attempt {
	if a := b.open[id.Work()]; a != nil && a.ID.Attempt == id.Attempt {
		return a
	}
	return nil
}

// has reports whether a stage that has one job at a time is outstanding.
func (b *board) has(stage jobs.Stage) bool {
	return b.open[jobs.ID{Run: b.run, Try: b.try, Stage: stage}] != nil
}

func (b *board) claim(a *Attempt, worker string) {
	a.Worker, a.Started = worker, b.now
	b.changed = append(b.changed, a)
}

func (b *board) end(a *Attempt, outcome report.Outcome) {
	a.Outcome, a.Ended = outcome, b.now
	delete(b.open, a.ID.Work())
	b.changed = append(b.changed, a)
}

// withdraw ends the outstanding attempt at a piece of work, if there is one.
func (b *board) withdraw(work jobs.ID) {
	work.Run, work.Try = b.run, b.try
	if a := b.open[work]; a != nil {
		b.end(a, report.Withdrawn)
	}
}

func (b *board) withdrawAll() {
	for _, a := range b.outstanding() {
		b.end(a, report.Withdrawn)
	}
}

func (b *board) outstanding() []*Attempt {
	return slices.SortedFunc(maps.Values(b.open), Compare)
}

func (b *board) nextTry() {
	b.withdrawAll()
	b.try++
	clear(b.numbered)
}
