package normalize

import "github.com/bargehq/barge/internal/record/cursor"

// Most records are familiar: the chunk has seen each of their keys, and each value fits its
// column as it is. Such a record needs no decision, so a walk writes it while reading it.
// At anything else, malformed JSON too, the walk gives up. Its rows are then taken back, and
// the record goes the long way, which alone makes columns, variants, warnings and errors.

// maxFamiliarSize is too small for maxKeys keys or a record of extract.MaxRecordSize, which only the long way refuses.
const maxFamiliarSize = 256 << 10

// patience keeps the cost of walks that give up to a small part of the work.
type patience struct {
	debt int
	// successes is for tests, which must know that they have compared two ways.
	successes int
}

// A walk that gives up adds to the debt, and each record pays one off.
const (
	debtOfWalk = 16
	// stepsPerDebt is for the rows that it has written, and the columns that taking them back goes through.
	stepsPerDebt = 16
	maxDebt      = 256
)

func (p *patience) allowsWalk() bool {
	p.debt = max(p.debt-1, 0)
	return p.debt <= maxDebt
}

func (p *patience) lose(rows int, touched []*table) {
	steps := rows
	for _, t := range touched {
		steps += len(t.typed)
	}
	p.debt += debtOfWalk + steps/stepsPerDebt
}

// addFamiliar writes the record that text starts with, and returns its size. If that is 0, it has done nothing.
func (n *Normalizer) addFamiliar(r *route, text []byte) (size int) {
	root := r.onlyRoot
	mayWalk := root != nil && root.walkable && text[0] == '{' && (r.Filter == nil || r.Filter.Keys() != nil)
	if !mayWalk || !n.patience.allowsWalk() {
		return 0
	}
	w := walk{Normalizer: n, text: text[:min(len(text), maxFamiliarSize)]}
	stamp, merged := n.record.row, n.record.merged
	size = w.row(root, 0, &lineage{})
	if size != gaveUp && !n.isFarOverBudget() && w.passes(r.Filter, root, stamp, size) {
		n.patience.successes++
		return size
	}
	n.patience.lose(n.record.row-stamp, n.record.touched)
	n.takeBackRecord()
	n.record.merged = merged
	return 0
}

// passes reports whether a cursor keeps the record that has been walked, whose rows have stamps after
// the one given. It comes last, since the cursor then counts the record as loaded.
func (w *walk) passes(filter *cursor.Filter, root *site, stamp, size int) bool {
	if filter == nil {
		return true
	}
	f := &root.row
	for _, key := range filter.Keys() {
		f = f.members[key]
		if f == nil || f.key != key || f.stamp <= stamp {
			return false
		}
	}
	value, _, ok := w.scalars.ScalarAt(w.text, f.offset)
	return ok && filter.KeepInside(value, w.text[:size])
}
