package run

import "github.com/bargehq/barge/internal/record/proposal"

// forecast runs ahead of a merge that waits for a chunk to be normalized again. It
// guesses the schema that each later chunk will meet, so that those which conflict
// can be redone side by side, even if each needs the columns of the one before.
type forecast struct {
	// foreseen is the guess for the chunk at next. Its schema is never changed.
	foreseen *snapshot
	next     position
}

// startForecast begins with the head, which is about to be normalized again.
func (l *load) startForecast(head *chunk) {
	m := &l.merge
	merged := *m.schema // Merge leaves the tables of a shallow copy alone
	m.forecasts++
	m.forecast = &forecast{foreseen: &snapshot{&merged, m.forecasts}, next: head.position}
	l.foresee(head)
}

// forecastAhead goes as far as there are final chunks with results.
func (l *load) forecastAhead() {
	m := &l.merge
	if m.forecast == nil {
		return
	}
	if sourceOrder(m.forecast.next, m.head) <= 0 {
		m.forecast = nil
		return
	}
	for {
		c := l.source.finalChunk(&m.forecast.next)
		if c == nil || c.result == nil {
			return
		}
		foreseen := m.forecast.foreseen
		if fits := l.foresee(c); !fits && !c.redoneEarly {
			c.redoneEarly, c.foreseen = true, foreseen
			l.normalize(c)
		}
	}
}

// foresee moves the forecast past a chunk, and reports whether its result is likely to stand.
func (l *load) foresee(c *chunk) (fits bool) {
	m := &l.merge
	guess := *m.forecast.foreseen.schema
	holds, changed := proposal.Merge(&guess, c.proposal, l.plan.FoldsCase)
	if !holds {
		changed = proposal.Foresee(&guess, c.proposal, l.plan.FoldsCase)
	}
	if changed {
		m.forecasts++
		m.forecast.foreseen = &snapshot{&guess, m.forecasts}
	}
	m.forecast.next.chunk++
	m.isChained = !holds && changed
	return holds && !c.result.Sketch
}

// sketches reports whether a chunk is so likely to be redone that its files are not worth making.
func (m *merge) sketches(c *chunk) bool {
	isFirst := !c.redoneEarly && !c.redoneAtHead && c.formerSchema == ""
	return m.isChained && isFirst
}
