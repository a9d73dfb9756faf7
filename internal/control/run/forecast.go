package run

import (
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/schema"
)

const (
	// maxEarlyRedos allows for one forecast that turns out wrong.
	maxEarlyRedos = 2
	// Each chunk may have a schema of its own, so a forecast leads the merge by at most so many columns in all.
	maxForecastColumns = 1 << 18
	minForecastLead    = 16
)

// forecast runs ahead of a merge that waits for a chunk to be normalized again. It
// guesses the schema that each later chunk will meet, so that those which conflict
// can be redone side by side, even if each needs the columns of the one before.
type forecast struct {
	// guess is for the chunk at next, and passed counts the chunks before that one.
	guess  *guess
	next   position
	passed int
}

// guess is a schema that never changes, with a number that no other of its try has.
type guess struct {
	schema *schema.Schema
	number int
}

func (m *merge) newGuess(s *schema.Schema) *guess {
	m.guesses++
	return &guess{s, m.guesses}
}

// HasGuessed reports whether a job may have been given a guess, or been asked for a sketch.
func (r *Run) HasGuessed() bool { return r.load().merge.guesses > 0 }

// startForecast begins with the head, which is about to be normalized again.
func (l *load) startForecast(head *chunk) {
	m := &l.merge
	merged := *m.schema // Merge leaves the tables of a shallow copy alone
	m.forecast = &forecast{guess: m.newGuess(&merged), next: head.position, passed: m.merged}
	l.passChunk(head)
}

// forecastAhead goes as far as there are final chunks with results.
func (l *load) forecastAhead() {
	m := &l.merge
	if m.forecast != nil && m.forecast.passed <= m.merged {
		m.forecast = nil
	}
	for f := m.forecast; f != nil; {
		c := l.source.finalChunk(&f.next)
		if c == nil || c.result == nil || f.passed-m.merged >= f.maxLead() {
			return
		}
		before := f.guess
		holds := l.passChunk(c)
		isDoomed := !holds || c.result.Sketch || c.isMisled(before.schema)
		if isDoomed && c.earlyRedos < maxEarlyRedos {
			c.earlyRedos++
			c.guess = before
			l.normalize(c)
		}
	}
}

func (f *forecast) maxLead() int {
	columns := 1
	for _, table := range f.guess.schema.Tables {
		columns += len(table.Columns)
	}
	return max(maxForecastColumns/columns, minForecastLead)
}

// passChunk adds the next chunk's columns to the forecast, and says whether its proposal holds there.
func (l *load) passChunk(c *chunk) (holds bool) {
	m, f := &l.merge, l.merge.forecast
	after := *f.guess.schema
	holds, changed := proposal.Merge(&after, c.proposal, l.plan.FoldsCase)
	if !holds {
		changed = proposal.Foresee(&after, c.proposal, l.plan.FoldsCase)
	}
	if changed {
		f.guess = m.newGuess(&after)
	}
	f.next.chunk++
	f.passed++
	m.isChained = !holds && changed
	return holds
}

// isMisled reports whether the chunk was normalized against a guess that has more than the schema which it meets.
func (c *chunk) isMisled(met *schema.Schema) bool {
	return c.guess != nil && !proposal.CameTrue(c.guess.schema, met)
}

// sketches reports whether a chunk is so likely to be redone that its files are not worth making.
func (m *merge) sketches(c *chunk) bool {
	isFirst := c.earlyRedos == 0 && !c.redoneAtHead && c.formerSchema == ""
	return m.isChained && isFirst
}
