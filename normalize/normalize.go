// Package normalize turns a chunk of records into columnar batches, by dlt's rules.
//
// A chunk is normalized against the schema merged so far, and reports what it
// assumed about everything that this schema lacks. Merging those proposals in
// source order, and repeating a chunk whose assumptions fail, gives the tables
// that one pass over the whole source would.
//
// It serves barge's own programs. To load data, use package barge.
package normalize

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/cursor"
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/schema"
)

// ErrStopped says that the chunk has a fault, which Finish reports.
var ErrStopped = errors.New("normalizing stopped at a fault")

// Job is the setting of one chunk. Its schemas are only read.
type Job struct {
	Pipeline, LoadID string
	Partition, Chunk int
	// Start is the schema that contracts judge by; Merged adds the chunks merged since, or a guess at them.
	Start, Merged *schema.Schema
	Naming        *schema.Naming
	Capabilities  destinations.Capabilities
	// MaxRejected is how many bad records may go to _dlt_rejected.
	MaxRejected int64
	// Trial says that nothing will be loaded. The breach of a frozen contract is then
	// a warning, and a lake's rows leave out the columns that they have no values for.
	Trial bool
	// Adopted says that dlt has applied the hints to Start, and that each resource is named after its table.
	Adopted bool
	// KeepTags leaves dlt's type tags in the values of json columns.
	KeepTags bool
	// Runs lets the sparse columns of a batch for Parquet be run-end encoded.
	Runs bool
	// Sketch asks only for a guess at the proposal. The batches and counts are then of no use.
	Sketch bool
}

// Resource is the origin of some records.
type Resource struct {
	Name  string
	Hints schema.Hints
	// Declared says that the schema may not have these hints yet.
	Declared bool
	// Filter is nil without a cursor.
	Filter *cursor.Filter
}

// Result is what a chunk gave, besides its batches.
type Result struct {
	// Proposal is nil if the chunk assumed nothing and has no fault.
	Proposal *Proposal

	Records, Filtered, Rejected, DiscardedRows, DiscardedValues int64
	// Warnings counts the times that each applied.
	Warnings map[string]int64
	// Variants lists the variant columns that have rows.
	Variants []report.Variant
	// Rejections are the first of the rejected records, whole.
	Rejections []report.Rejection
	// Resources counts the records of each resource.
	Resources map[string]report.Count
}

// Normalizer normalizes one chunk.
type Normalizer struct {
	job    Job
	put    func(table string, batch arrow.RecordBatch) error
	result Result
	fault  *Fault

	draft   *proposal.Draft
	changes []Change
	tables  map[string]*table
	opened  []*table
	routes  map[routeKey]*route

	// held is about the bytes of all rows that are not flushed.
	held, budget int
	// roomy is the one table that keeps a large buffer between its batches.
	roomy    *table
	warnings map[string]*int64

	record   record
	patience patience
	ids      ids
	*workspace
}

// New returns a Normalizer that hands its batches to put. A batch is valid
// until put returns, and a table may have several.
func New(job Job, put func(table string, batch arrow.RecordBatch) error) *Normalizer {
	return &Normalizer{
		job:       job,
		put:       put,
		result:    Result{Warnings: map[string]int64{}, Resources: map[string]report.Count{}},
		budget:    defaultBudget,
		warnings:  map[string]*int64{},
		draft:     proposal.NewDraft(job.Merged, job.Capabilities.FoldsCase),
		tables:    map[string]*table{},
		routes:    map[routeKey]*route{},
		ids:       newIDs(job),
		workspace: takeWorkspace(),
	}
}

// Add normalizes the next records of the chunk. A fault in them may be due to a
// wrong assumption, so it goes into the proposal, and Add returns ErrStopped.
func (n *Normalizer) Add(resource Resource, piece extract.Piece) error {
	if n.fault != nil {
		return ErrStopped
	}
	before := n.count()
	route, err := n.route(resource)
	switch {
	case err != nil:
	case piece.Fault != "":
		err = n.addFaulty(route, &piece)
	case piece.Batch != nil:
		err = n.addBatch(route, &piece)
	default:
		err = n.addJSON(route, &piece)
	}
	after, sum := n.count(), n.result.Resources[resource.Name]
	sum.Loaded += after.Loaded - before.Loaded
	sum.Rejected += after.Rejected - before.Rejected
	n.result.Resources[resource.Name] = sum
	if err == nil && n.record.merged >= 1<<recordBits {
		err = errCrowded()
	}
	if class := fault.Of(err); class != "" {
		n.fault = &Fault{Class: string(class), Message: err.Error()}
		return ErrStopped
	}
	return err
}

// count returns what has become of the records so far.
func (n *Normalizer) count() report.Count {
	r := &n.result
	return report.Count{Loaded: r.Records - r.Filtered - r.Rejected - n.record.discarded, Rejected: r.Rejected}
}

// Finish hands over the remaining batches, unless the chunk has a fault.
func (n *Normalizer) Finish() (Result, error) {
	if err := n.closeTables(); err != nil {
		return Result{}, err
	}
	for text, times := range n.warnings {
		if *times > 0 {
			n.result.Warnings[text] = *times
		}
	}
	if len(n.changes) > 0 || n.fault != nil {
		n.result.Proposal = &Proposal{Version: proposal.Version, Changes: n.changes, MaxColumns: n.maxColumns(), Fault: n.fault}
	}
	return n.result, nil
}

// Close lends the Normalizer's memory to the next one.
func (n *Normalizer) Close() {
	if n.workspace != nil {
		n.release()
		n.workspace = nil
	}
}

// warning returns the count of a warning.
func (n *Normalizer) warning(format string, args ...any) *int64 {
	text := fmt.Sprintf(format, args...)
	if n.warnings[text] == nil {
		n.warnings[text] = new(int64)
	}
	return n.warnings[text]
}

// warn reports something about the row that is being written, unless that is taken back.
func (n *Normalizer) warn(format string, args ...any) { n.record.count(n.warning(format, args...)) }
