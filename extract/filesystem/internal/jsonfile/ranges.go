package jsonfile

import (
	"iter"
	"sync"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/internal/window"
)

// Range is a part of a file that IsLines. It stands for the records whose
// predecessor ends inside it, and the first range also for the first record.
// So any ranges that tile a file share out its records.
type Range struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
	First  bool  `json:"first,omitempty"`
}

// Overrun is how far past its range a reader looks at first.
const Overrun = 64 << 10

// stepSize is how much of a range is read at a time, which then stays in the processor's cache.
const stepSize = 128 << 10

// minRange keeps a tiny chunk size from making a job of every byte.
const minRange = 512

// Split tiles the bytes from start to end with ranges, each about as long as size
// says for the bytes that are left. head holds the first of those bytes, and
// spares ranges there from being empty.
func Split(head []byte, start, end int64, size func(left int64) int64) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for offset := start; offset < end; {
			length := min(stretch(head, offset-start, size(end-offset)), end-offset)
			if !yield(Range{Offset: offset, Length: length, First: offset == start}) {
				return
			}
			offset += length
		}
	}
}

// stretch lengthens a range until it takes in the end of a record.
func stretch(head []byte, offset, length int64) int64 {
	if offset < int64(len(head)) {
		if next := nextBoundary(head, int(offset)); next >= 0 {
			if offset == 0 {
				next = trimSpace(head, next) - 1 // the first record alone
			}
			return max(length, int64(next)-offset)
		}
	}
	return max(length, minRange)
}

// Read yields the range's records from w, which starts at its offset and goes on
// to the end of the file. lineAt finds the line of an offset in the file.
func (r Range) Read(w *window.Window, lineAt func(int64) int64, yield func(extract.Piece) error) error {
	w.Line = 0
	// Once a step has had to find its line, which reads the file again, later ones count on from there.
	var line int64
	for r.Length > 0 {
		// Taking in all that the last step looked at keeps a long run of blank lines from being searched again and again.
		step := r
		step.Length = min(r.Length, int64(max(stepSize, w.Buffered()-Overrun)))
		records, offset, err := step.peek(w, lineAt)
		if err != nil {
			return err
		}
		origin, found := extract.Origin{Name: w.Name, Line: line}, line
		if line == 0 {
			origin.FindLine = sync.OnceValue(func() int64 {
				found = lineAt(offset)
				return found
			})
		}
		if err := yieldLines(records, origin, yield); err != nil {
			return err
		}
		if found > 0 {
			line = found + window.CountLines(records)
		}
		w.Skip(min(int(step.Length), w.Buffered()))
		r = Range{Offset: r.Offset + step.Length, Length: r.Length - step.Length}
	}
	return nil
}

// peek returns the range's records and their offset in the file, without passing them.
func (r Range) peek(w *window.Window, lineAt func(int64) int64) (records []byte, offset int64, err error) {
	limit := int(r.Length) + extract.MaxRecordSize + Overrun
	for size := int(r.Length) + Overrun; ; size = min(2*size, limit) {
		data, last, err := w.Peek(size)
		if err != nil {
			return nil, 0, err
		}
		if start, end, ok := r.locate(data, last); ok {
			return data[start:end], r.Offset + int64(start), nil
		}
		if size == limit {
			return nil, 0, window.At(w.Name, lineAt(r.Offset+int64(lastBoundary(data))), window.ErrTooLarge)
		}
	}
}

// locate finds the range's records in data, unless it must see more.
func (r Range) locate(data []byte, last bool) (start, end int, ok bool) {
	length := min(int(r.Length), len(data))
	if !r.First {
		start = nextBoundary(data, 0)
	}
	if start < 0 || trimSpace(data, start) > length {
		// No record ends in the range, unless the next text shows that one did.
		return 0, 0, last || skipSpace(data, length) < len(data)
	}
	end = nextBoundary(data, length)
	if end < 0 {
		return start, len(data), last
	}
	return start, end, true
}
