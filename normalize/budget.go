package normalize

import (
	"cmp"
	"errors"
	"slices"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/codec/vector"
)

// Rows can take far more memory than the text that they come from: each has its
// ids, and a place in every column. So all tables of a job share one budget.
const (
	defaultBudget = 48 << 20
	// cellBytes and linkBytes are what a row is charged for each column, and for its ids.
	cellBytes = 8
	linkBytes = 64
)

// chargeRow counts a row that has values in so many columns, and size bytes of text.
func (n *Normalizer) chargeRow(t *table, values, size int) {
	// A value brings no more nulls with it than a vector spells out.
	cells := min(len(t.typed), values*vector.MinGap)
	n.charge(t, size+linkBytes+cellBytes*cells)
	if whole := t.batchSize(); whole >= n.budget && whole > t.held && !n.staysSparse(t) {
		n.charge(t, whole-t.held)
	}
}

// staysSparse reports whether a table's files are kept as they are written, so that barge never spells out their nulls.
func (n *Normalizer) staysSparse(t *table) bool {
	return n.job.Runs && t.can.Format == destinations.LakeParquet && !t.can.Packs
}

// batchSize is about what a table's rows take as a batch, which has every null.
func (t *table) batchSize() int { return cellBytes * t.rows * len(t.typed) }

// charge counts memory that a table holds until it is flushed.
func (n *Normalizer) charge(t *table, size int) {
	t.held += size
	n.held += size
}

// keepBudget flushes the largest tables, if all together hold too much. It is
// called only where the rows so far can no longer be taken back.
func (n *Normalizer) keepBudget() error {
	if n.held < n.budget {
		return nil
	}
	n.measure()
	if n.held < n.budget*3/4 {
		return nil
	}
	largestFirst := slices.SortedStableFunc(slices.Values(n.opened), func(a, b *table) int { return cmp.Compare(b.held, a.held) })
	for _, t := range largestFirst {
		if err := n.flush(t); err != nil {
			return err
		}
		if n.held < n.budget/2 {
			n.shrink(t)
			break
		}
		t.free() // the next needs room too
	}
	return nil
}

// measure takes back what sparse tables were charged too much, since a row is charged for the worst case.
func (n *Normalizer) measure() {
	for _, t := range n.opened {
		if !n.staysSparse(t) {
			continue
		}
		size := 0
		for _, c := range t.typed {
			size += c.values.Used()
		}
		n.charge(t, min(size-t.held, 0))
	}
}

// shrink frees a flushed table, or each in turn could keep the memory of a whole
// budget. The first to need that much keeps it, as it is likely to need it again.
func (n *Normalizer) shrink(t *table) {
	n.roomy = cmp.Or(n.roomy, t)
	if t != n.roomy {
		t.free()
	}
}

// errLarge stops a record that is too large to be held until it is known to be good.
var errLarge = errors.New("the record is too large to hold")

func (n *Normalizer) isFarOverBudget() bool { return n.held >= n.budget+n.budget/2 }

// keepBudgetInRecord is called between the nested rows of a record.
func (n *Normalizer) keepBudgetInRecord() error {
	r := &n.record
	if !n.isFarOverBudget() {
		return nil
	}
	switch r.pass {
	case tentative:
		return errLarge
	case rehearsal:
		n.dropRows()
		return nil
	default:
		r.counted = r.counted[:0]
		return n.keepBudget()
	}
}

// pass says what becomes of the rows of a record that passes the budget.
type pass uint8

const (
	// final flushes them: a fault in the record would fail the whole chunk.
	final pass = iota
	// tentative gives up, since the record may yet be rejected.
	tentative
	// rehearsal drops them, and only finds out whether it is.
	rehearsal
)

// addRoot writes the rows of a record. A flush cannot be undone, so a large
// record that might be rejected is first gone through without keeping its rows.
func (n *Normalizer) addRoot(root *site, v jsonscan.Value) error {
	write := func(p pass) error {
		n.record.pass = p
		return n.addRow(root, v, "value", &lineage{})
	}
	if n.job.MaxRejected == 0 {
		return write(final)
	}
	err := write(tentative)
	if !errors.Is(err, errLarge) {
		return err
	}
	n.takeBackRecord()
	if err := write(rehearsal); err != nil {
		return err
	}
	n.takeBackRecord()
	return write(final)
}
