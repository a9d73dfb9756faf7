//go:build cgo

package duckdb

import (
	"fmt"
	"slices"

	"github.com/bargehq/barge/destinations"
)

// tuning is settings of the file for the time of one transaction. They change
// only its speed and memory.
type tuning struct {
	set, reset string
	// saves says that memory counts for more than speed, so the program gives back what it can.
	saves bool
	// sorts says that a long table is inserted through a sort by file and row, which keeps its order.
	sorts bool
}

const (
	// maxHeldBytes is the size up to which a load stays in memory until it commits.
	maxHeldBytes = 512 << 20
	// minSortedRows is the size of table from which its row groups can keep the cores busy.
	minSortedRows = 4 * rowGroupRows
	// cellBytes is about what DuckDB holds for a value beyond its text, even for a null.
	cellBytes = 8
)

// By default DuckDB compresses rows as it inserts them, and a table of a few row
// groups keeps one core busy. Held rows are compressed by the commit's
// checkpoint, all tables at once, and need not pass through the log.
var holdRows = tuning{
	set:   "SET enable_optimistic_write = false; SET checkpoint_threshold = '0KB'",
	reset: "RESET enable_optimistic_write; RESET checkpoint_threshold",
}

// A file is smaller than a row group, and DuckDB joins and compresses such files on
// one core. A sort hands it whole row groups, which all cores compress as they come.
var sortRows = tuning{
	set:   "SET write_buffer_row_group_count = 1",
	reset: "RESET write_buffer_row_group_count",
	sorts: true,
}

// DuckDB reads whole files ahead and gathers several row groups before it writes
// any, which is too much where a file holds an outsize record.
var readInTurn = tuning{
	set:   "SET read_ahead_depth = 0; SET write_buffer_row_group_count = 1",
	reset: "RESET read_ahead_depth; RESET write_buffer_row_group_count",
}

// largeFile is more than a chunk of ordinary records makes of one table.
const largeFile = 32 << 20

// DuckDB keeps the last row group of every table uncompressed until the commit,
// nulls too. Only a memory limit makes it put those aside on disk.
const (
	rowGroupRows = 122880
	// minSpill is the size of those row groups up to which they stay in memory.
	minSpill = 192 << 20
	// sparseRatio is how much larger than its files a load must be in memory to be
	// worth slowing. Any other takes memory in proportion to its input.
	sparseRatio = 8
	// minLimit is the lowest limit that a load is given.
	minLimit = 160 << 20
	// firstSegment is the size of the first buffer for a column's values, and for its
	// nulls. Those two are never put aside. Each next one is twice as large.
	firstSegment = 512
	// vectorBytes is what it takes to copy a column, beside those buffers.
	vectorBytes = 80 << 10
)

// spillBeyond takes one thread, since each would need room for a row group.
func spillBeyond(limit int64) tuning {
	return tuning{
		set: fmt.Sprintf("SET threads = 1; SET read_ahead_depth = 0; SET initial_column_segment_size = %d; SET memory_limit = '%dB'",
			firstSegment, limit),
		reset: "RESET memory_limit; RESET initial_column_segment_size; RESET read_ahead_depth; RESET threads",
		saves: true,
	}
}

// tuneFor picks the settings of a commit. Files in a bucket are compressed, so
// their size says little.
func tuneFor(load destinations.Load, change destinations.Change, filesAreLocal bool) tuning {
	var files, columns, whole, long, lastGroups, largestCopy int64
	for _, t := range measure(change) {
		files += t.fileBytes
		columns += t.columns
		whole += t.heldBytes(t.rows)
		if t.rows >= minSortedRows {
			long += t.heldBytes(t.rows)
		}
		lastGroups += t.heldBytes(min(t.rows, rowGroupRows))
		largestCopy = max(largestCopy, t.copyBytes())
	}
	limit := max(minLimit, largestCopy+columns*2*firstSegment)
	// The limit rests on an estimate, so a second attempt gets twice as much, and a third none.
	if load.Attempt > 1 {
		limit *= 2
	}
	mayLimit := load.Attempt <= 2
	isSparse := lastGroups > sparseRatio*files
	hasLargeFile := slices.ContainsFunc(change.Files, func(f destinations.File) bool { return f.Size > largeFile })
	fitsMemory := filesAreLocal && whole <= maxHeldBytes
	isMostlyLong := long > whole/2
	switch {
	case isSparse && lastGroups > max(limit, minSpill) && mayLimit:
		return spillBeyond(limit)
	case fitsMemory && !isMostlyLong:
		return holdRows
	case fitsMemory && !hasLargeFile:
		return sortRows
	case hasLargeFile:
		return readInTurn
	}
	return tuning{}
}

// tableSize is what a load has for one table that gets rows.
type tableSize struct{ rows, columns, fileBytes int64 }

// heldBytes estimates the memory that so many of the rows take uncompressed.
func (t tableSize) heldBytes(rows int64) int64 {
	return rows * (t.columns*cellBytes + t.fileBytes/t.rows)
}

// copyBytes estimates the memory that COMMIT cannot put aside while it copies the last
// row group from the transaction to the table: each column's largest buffer, on both sides.
func (t tableSize) copyBytes() int64 {
	rows := min(t.rows, rowGroupRows)
	segment := int64(firstSegment)
	for 2*segment-firstSegment < rows*cellBytes {
		segment *= 2
	}
	text := rows * (t.fileBytes / t.rows)
	return t.columns*(2*segment+vectorBytes) + 2*text
}

func measure(change destinations.Change) (sizes []tableSize) {
	rows, fileBytes := map[string]int64{}, map[string]int64{}
	for _, file := range change.Files {
		rows[file.Table] += file.Rows
		fileBytes[file.Table] += file.Size
	}
	for _, table := range change.Schema.Tables {
		if rows[table.Name] > 0 {
			sizes = append(sizes, tableSize{rows[table.Name], int64(len(table.Columns)), fileBytes[table.Name]})
		}
	}
	return sizes
}
