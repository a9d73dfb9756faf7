package normalize

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

// A position packs a root row's partition, chunk and number into one integer.
const (
	recordBits = 24
	chunkBits  = 20
)

func (j *Job) place() uint64 { return uint64(j.Partition)<<chunkBits | uint64(j.Chunk) }

// record is the state of the record that is being written, so that it can be taken back.
type record struct {
	number int // in the chunk, from 1
	row    int // counts the chunk's rows in all tables, as a stamp
	merged int // counts its root rows that are merged, of which a record may have several
	// discarded counts the chunk's records that a contract dropped whole.
	discarded int64
	tagged    bool
	pass      pass

	touched []*table
	created []*table // one entry for each new column
	counted []*int64 // one entry for each time that a count was raised

	keys int // of the row that is being flattened

	// Stacks, on which nested rows build.
	cells   []cell
	fields  []*field
	objects []*field
	lists   []list
	ids     []byte
}

// count raises a count, in a way that can be taken back with the row.
func (r *record) count(times *int64) {
	*times++
	r.counted = append(r.counted, times)
}

// mark is how much a record had done when one of its rows began.
type mark struct{ created, counted int }

func (r *record) mark() mark { return mark{len(r.created), len(r.counted)} }

func (n *Normalizer) beginRecord() error {
	r := &n.record
	r.number++
	if r.number >= 1<<recordBits {
		return errCrowded()
	}
	r.touched, r.created, r.ids, r.lists = r.touched[:0], r.created[:0], r.ids[:0], r.lists[:0]
	r.counted = r.counted[:0]
	n.result.Records++
	return nil
}

func errCrowded() error {
	return fault.Data.Errorf("a chunk has more than %d records; lower --chunk-size", 1<<recordBits)
}

func (n *Normalizer) beginRow(t *table) {
	r := &n.record
	r.row++
	if t.recordStamp != r.number {
		t.recordStamp, t.rowsBeforeRecord, t.heldBeforeRecord = r.number, t.rows, t.held
		r.touched = append(r.touched, t)
	}
}

func (n *Normalizer) endRow(t *table) {
	if t.position != nil {
		if t.root == t {
			n.record.merged++
			t.lastPosition = n.job.place()<<recordBits | uint64(n.record.merged)
		}
		t.position.Set64(t.rows, t.root.lastPosition)
	}
	t.rows++
}

// discardRow takes back the row that is being written, which began at a mark.
func (n *Normalizer) discardRow(t *table, began mark) {
	t.truncate(t.rows)
	n.undoColumns(began.created)
	n.record.undoCounts(began.counted)
	n.record.count(&n.result.DiscardedRows)
}

// takeBackRecord undoes all that the current record has written.
func (n *Normalizer) takeBackRecord() {
	n.dropRows()
	n.undoColumns(0)
	n.record.lists = n.record.lists[:0]
}

// dropRows forgets the rows of the current record, and what they counted for.
func (n *Normalizer) dropRows() {
	for _, t := range n.record.touched {
		t.truncate(t.rowsBeforeRecord)
		n.charge(t, t.heldBeforeRecord-t.held)
	}
	n.record.undoCounts(0)
}

func (n *Normalizer) undoColumns(kept int) {
	r := &n.record
	for _, t := range slices.Backward(r.created[kept:]) {
		n.undoLast(t)
	}
	r.created = r.created[:kept]
}

func (r *record) undoCounts(kept int) {
	for _, times := range r.counted[kept:] {
		*times--
	}
	r.counted = r.counted[:kept]
}

// recordError is a fault of one record alone, which may be set aside.
type recordError struct {
	error
	// wanted is the hint for a column which needs a value and could not hold the record's.
	wanted string
	// hasRows says that the column has values of earlier loads, and so keeps its type.
	hasRows bool
}

// misfitError is the fault of a value that c needs and cannot hold.
func (n *Normalizer) misfitError(t *table, c *column, err error) recordError {
	isRetyped := t.root.def.Disposition == schema.Replace && n.job.Capabilities.Retypes
	return recordError{error: err, wanted: "data_type: text, which holds any value", hasRows: t.known && t.typeAtStart[c.name] != "" && !isRetyped}
}

func badRecord(format string, args ...any) error {
	return recordError{error: fmt.Errorf(format, args...)}
}

// settle deals with a record that failed: it is rejected, or it fails the chunk.
// Text returns the record, and is called only for a rejection.
func (n *Normalizer) settle(err error, resource, where string, text func() []byte) error {
	bad, isBad := errors.AsType[recordError](err)
	if !isBad {
		return fmt.Errorf("%s: %w", where, err)
	}
	if bad.wanted != "" && n.job.MaxRejected == 0 { // as a rule, the source has changed and all its records will be like this
		advice := "correct it, or give the column " + bad.wanted
		if bad.hasRows {
			advice += "; since it has rows, also alter it to that type in the destination or, if the source still has every row, run once with --refresh drop_resources"
		}
		return fault.Data.Errorf("%s: %w; %s", where, err, advice)
	}
	if n.job.MaxRejected == 0 {
		return fault.Data.Errorf("%s: %w; correct it, or let max_rejected_rows set such records aside", where, err)
	}
	n.result.Rejected++
	if n.result.Rejected > n.job.MaxRejected {
		return fault.Data.Errorf("%s: %w; with it there are more bad records than max_rejected_rows (%d) allows", where, err, n.job.MaxRejected)
	}
	n.takeBackRecord()
	rejection := report.Rejection{Resource: resource, Source: where, Reason: err.Error(), Record: string(text())}
	n.result.Rejections = report.FirstRejections(n.result.Rejections, rejection)
	return n.reject(resource, where, rejection.Reason, rejection.Record)
}

// addFaulty settles a record that its source could not read.
func (n *Normalizer) addFaulty(r *route, piece *extract.Piece) error {
	if err := n.beginRecord(); err != nil {
		return err
	}
	where := locator{piece: piece}
	return n.settle(badRecord("%s", piece.Fault), r.Name, where.at(0), func() []byte { return piece.JSON })
}

var rejectedColumns = schema.ColumnHints{
	{Name: "resource", DataType: schema.Text},
	{Name: "source", DataType: schema.Text},
	{Name: "reason", DataType: schema.Text},
	{Name: "record", DataType: schema.Text},
}

// reject writes a row of _dlt_rejected, with a value for each of rejectedColumns.
func (n *Normalizer) reject(values ...string) error {
	if n.draft.Find(schema.RejectedTable) == nil {
		hints := schema.Hints{Columns: rejectedColumns, Contract: schema.Contract{Tables: schema.Evolve}}
		if err := n.applyHints(schema.RejectedTable, schema.RejectedTable, hints); err != nil {
			return err
		}
	}
	t, err := n.table(schema.RejectedTable, nil)
	if err != nil {
		return err
	}
	n.beginRow(t)
	for i, value := range values {
		c := t.column(n.job.Naming.Key(rejectedColumns[i].Name))
		err = errors.Join(err, n.set(t, c, &scalar.Value{Type: schema.Text, Bytes: []byte(strings.ToValidUTF8(value, "\uFFFD"))}))
	}
	err = errors.Join(err, n.link(t, &lineage{}, n.newID(t)))
	n.endRow(t)
	n.chargeRow(t, len(values), len(values[len(values)-1]))
	return err
}

// locator names places in a piece, front to back.
type locator struct {
	piece  *extract.Piece
	offset int
	line   int64
}

func (l *locator) at(offset int) string {
	origin := l.piece.Origin
	if l.line == 0 {
		l.line = origin.Line
	}
	if l.line == 0 && origin.FindLine != nil {
		l.line = origin.FindLine()
	}
	switch {
	case l.line == 0:
		return origin.Name
	case l.piece.Batch != nil && int64(len(origin.RowLines)) == l.piece.Batch.NumRows():
		return fmt.Sprintf("%s, line %d", origin.Name, origin.RowLines[offset])
	case l.piece.Batch != nil:
		return fmt.Sprintf("%s, row %d", origin.Name, l.line+int64(offset))
	}
	l.line += int64(bytes.Count(l.piece.JSON[l.offset:offset], []byte{'\n'}))
	l.offset = offset
	return fmt.Sprintf("%s, line %d", origin.Name, l.line)
}
