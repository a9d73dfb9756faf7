package run

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

// Window is how many chunks may be normalized ahead of the merge at first. A large fleet
// or a long run comes to MaxWindow, which keeps 500 slots busy. The partition being
// merged may have as many again, so that later ones cannot crowd it out.
const (
	Window    = 512
	MaxWindow = 16 * Window
	// chunksPerSlot allows for a bundle that runs, one that waits, and results that came early.
	chunksPerSlot = 16
)

// WindowFor returns the first window of a run on so many slots.
func WindowFor(slots int) int { return min(max(Window, chunksPerSlot*slots), MaxWindow) }

// position is a chunk's place in source order.
type position struct{ partition, chunk int }

type chunk struct {
	position
	input    jobs.Chunk
	result   *jobs.Normalized
	proposal *proposal.Proposal
	// guess is what it is normalized against, if not a merged schema, until that has come true.
	guess *guess
	// earlyRedos and redoneAtHead bound how often it is normalized.
	earlyRedos   int
	redoneAtHead bool
	discarded    bool
	// damaged says that the next try cannot keep its result.
	damaged bool
	// formerFiles are those of that result, until another is merged.
	formerFiles []jobs.File
	// formerSchema is what that result was normalized against. Only the same gives
	// the same bytes, by whose checksum a receiver knows the rows that it has.
	formerSchema string
}

func sourceOrder(a, b *chunk) int {
	return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.chunk, b.chunk))
}

func (c *chunk) work() jobs.ID {
	return jobs.ID{Stage: jobs.Normalize, Partition: c.partition, Chunk: c.chunk}
}

// merge folds the proposals of chunks into one schema, in source order.
type merge struct {
	schema *schema.Schema
	// changes counts the proposals that have changed it.
	changes int
	// shared is the schema that chunks are normalized against.
	shared snapshot
	// lag counts the proposals merged while that has been out of date.
	lag int
	// head is the next chunk to merge, and merged counts those before it.
	head   position
	merged int
	// waiting holds the chunks that the window has yet to admit, and ahead
	// those that it has admitted but that are not merged.
	waiting  *Heap[*chunk]
	ahead    map[*chunk]bool
	rejected int64
	counts   chunkCounts

	// forecast is nil unless it is ahead of the head, and guesses counts the schemas of all forecasts.
	forecast *forecast
	guesses  int
	// isChained says that the last chunk foreseen had both a conflict and new columns, as the next may well have.
	isChained bool
}

// snapshot is the merged schema after a number of changes.
type snapshot struct {
	schema  *schema.Schema
	changes int
}

func (m *merge) share() {
	frozen := *m.schema // Merge leaves the tables of a shallow copy alone
	m.shared, m.lag = snapshot{&frozen, m.changes}, 0
}

// shareIfDue follows a merged proposal. A snapshot is stored and read whole, so
// one for every change would cost the square of the tables. An older one only
// has chunks assume more, and propose again what is known.
func (m *merge) shareIfDue() {
	const tablesPerProposal = 8
	if m.shared.changes == m.changes {
		return
	}
	m.lag++
	if m.lag*tablesPerProposal >= len(m.schema.Tables) {
		m.share()
	}
}

// chunkCounts counts a load's chunks and their results, for progress.
type chunkCounts struct {
	chunks, results        int
	bytes, records, output int64
}

func (t *chunkCounts) count(result *jobs.Normalized, sign int) {
	if result.Sketch { // its chunk is yet to be normalized
		return
	}
	t.results += sign
	t.records += int64(sign) * result.Records
	for _, file := range result.Files {
		t.output += int64(sign) * file.Size
	}
}

// restartMerge merges from the first chunk again, at the start of a try. It
// keeps the results that hold, but for those with a fault, which may be cured.
func (l *load) restartMerge(start *schema.Schema, holds bool) {
	l.merge = merge{schema: start, waiting: NewHeap(sourceOrder), ahead: map[*chunk]bool{}}
	for _, p := range l.source.partitions {
		for _, c := range p.chunks {
			c.earlyRedos, c.redoneAtHead = 0, false
			hasFault := c.proposal != nil && c.proposal.Fault != nil
			if c.damaged {
				c.formerFiles, c.formerSchema = c.result.Files, c.result.Schema
			}
			if !holds {
				c.formerSchema = ""
			}
			if !holds || hasFault || c.damaged {
				c.result, c.proposal, c.damaged = nil, nil, false
			}
			if c.result == nil && c.formerSchema == "" { // or its result will rest on that guess again
				c.guess = nil
			}
			l.enqueue(c)
		}
	}
}

func (l *load) enqueue(c *chunk) {
	m := &l.merge
	m.counts.chunks++
	m.counts.bytes += c.input.Size
	if c.result == nil {
		m.waiting.Push(c)
	} else {
		m.counts.count(c.result, +1)
	}
}

// discard forgets a chunk of an attempt that did not complete.
func (l *load) discard(c *chunk) {
	c.discarded = true
	l.forgetResult(c)
	l.merge.counts.chunks--
	l.merge.counts.bytes -= c.input.Size
	delete(l.merge.ahead, c)
	l.board.withdraw(c.work())
}

func (l *load) forgetResult(c *chunk) {
	if c.result != nil {
		l.merge.counts.count(c.result, -1)
	}
	c.result, c.proposal = nil, nil
}

// admit offers the earliest chunks that fit the window.
func (l *load) admit() {
	m := &l.merge
	window := max(Window, l.run.Terms.FirstWindow, min(2*m.merged, l.run.Terms.MaxWindow))
	for m.waiting.Len() > 0 {
		c := m.waiting.Least()
		nearHead := c.partition == m.head.partition && c.chunk < m.head.chunk+window
		if !c.discarded && !nearHead && len(m.ahead) >= window {
			return
		}
		m.waiting.Pop()
		if !c.discarded {
			l.normalize(c)
		}
	}
}

func (l *load) normalize(c *chunk) {
	place := Anywhere
	if c.input.InPlace {
		place = AtSource
	}
	l.board.offer(Attempt{ID: c.work(), Place: place, Repeat: c.result != nil, Twice: true})
	l.forgetResult(c)
	l.merge.ahead[c] = true
}

func (l *load) chunk(id jobs.ID) *chunk { return l.source.partitions[id.Partition].chunks[id.Chunk] }

func (l *load) normalized(a *Attempt, result jobs.Normalized, proposed *proposal.Proposal) {
	c := l.chunk(a.ID)
	c.result, c.proposal = &result, proposed
	c.formerSchema = ""
	l.merge.counts.count(c.result, +1)
	l.proceed()
}

// mergeAhead moves the head as far as there are final chunks with results.
func (l *load) mergeAhead() {
	for {
		c := l.source.finalChunk(&l.merge.head)
		if c == nil || !l.mergeHead(c) {
			return
		}
		l.merge.head.chunk++
	}
}

// mergeHead reports whether the chunk is accepted.
func (l *load) mergeHead(c *chunk) bool {
	if c.result == nil {
		return false
	}
	isMisled := c.isMisled(l.merge.schema)
	c.guess = nil
	if isMisled || c.result.Sketch {
		l.redoHead(c)
		return false
	}
	if c.proposal != nil {
		accepted := l.mergeProposal(c)
		if !accepted {
			return false
		}
	}
	m, limit := &l.merge, l.run.Terms.MaxRejected
	m.rejected += c.result.Rejected
	if m.rejected > limit && !l.trial() {
		l.failAt(c, string(fault.Data), fmt.Sprintf(
			"at least %d records were rejected, and max_rejected_rows is %d; correct the source or raise it",
			m.rejected, limit))
		return false
	}
	delete(m.ahead, c)
	m.merged++
	l.staging.add(c)
	return true
}

func (l *load) mergeProposal(c *chunk) bool {
	holds, changed := proposal.Merge(l.merge.schema, c.proposal, l.plan.FoldsCase)
	switch {
	case !holds && c.redoneAtHead:
		l.failAt(c, "", "a chunk does not fit the very schema that it was normalized against; this is a bug in barge")
		return false
	case !holds:
		l.redoHead(c)
		return false
	case c.proposal.Fault != nil:
		l.failAt(c, c.proposal.Fault.Class, c.proposal.Fault.Message)
		return false
	case changed:
		l.merge.changes++
	default:
		c.proposal = nil // another try has no need of it either
	}
	l.merge.shareIfDue()
	return true
}

// redoHead has the head normalized against the very schema that it meets.
func (l *load) redoHead(c *chunk) {
	c.redoneAtHead = true
	l.merge.share()
	if l.run.Terms.Forecasts {
		l.startForecast(c)
	}
	l.normalize(c)
	if !l.run.Terms.Forecasts {
		l.redoDoomed()
	}
}

// redoDoomed is for the logs of runs without forecasts. It normalizes again
// the chunks that already conflict with the merged schema.
func (l *load) redoDoomed() {
	for _, c := range slices.SortedFunc(maps.Keys(l.merge.ahead), sourceOrder) {
		if c.proposal == nil || c.earlyRedos > 0 {
			continue
		}
		probe := *l.merge.schema // Merge leaves the tables of a shallow copy alone
		if holds, _ := proposal.Merge(&probe, c.proposal, l.plan.FoldsCase); !holds {
			c.earlyRedos++
			l.normalize(c)
		}
	}
}

func (l *load) failAt(c *chunk, class, message string) {
	message = fmt.Sprintf("%.4000s", message) // a report must fit one message
	l.fail(&report.Error{Message: message, Class: class, Stage: string(jobs.Normalize), Job: c.work().Name()})
}
