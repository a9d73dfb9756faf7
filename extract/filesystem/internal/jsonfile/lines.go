// Package jsonfile cuts JSON text into pieces of whole records. It looks at no
// more than it must: checking the records is left to whoever parses them.
package jsonfile

import (
	"bytes"
	"encoding/json"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/internal/window"
	"github.com/bargehq/barge/internal/codec/jsonscan"
)

// nextBoundary returns the start of the first line, after some text at or past
// from, on which a record begins; or -1 if data shows none.
//
// A string holds no raw line break, and inside a value two tokens that can end
// and begin a value always have a comma or a colon between them. So the bytes on
// either side of a line break tell whether it parts two records, even in
// pretty-printed JSON, and a file can be split without reading it from the start.
func nextBoundary(data []byte, from int) int {
	for from = skipSpace(data, from); ; {
		i := bytes.IndexByte(data[from:], '\n')
		if i < 0 {
			return -1
		}
		end, next := trimSpace(data, from+i), skipSpace(data, from+i)
		if next == len(data) {
			return -1
		}
		if partsRecords(data[end-1], data[next]) {
			return bytes.LastIndexByte(data[:next], '\n') + 1
		}
		from = next
	}
}

// lastBoundary is the last position that nextBoundary would find, or 0.
func lastBoundary(data []byte) int {
	for end := trimSpace(data, len(data)); ; {
		i := bytes.LastIndexByte(data[:end], '\n')
		end = trimSpace(data, max(i, 0))
		if end == 0 {
			return 0
		}
		if partsRecords(data[end-1], data[skipSpace(data, i)]) {
			return i + 1
		}
	}
}

func partsRecords(before, after byte) bool {
	return before != '{' && before != '[' && before != ',' && before != ':' &&
		after != '}' && after != ']' && after != ',' && after != ':'
}

// isValue is json.Valid, but takes Python's NaN and Infinity too.
func isValue(text []byte) bool {
	if json.Valid(text) {
		return true
	}
	_, err := new(jsonscan.Scanner).Parse(text)
	return err == nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// skipSpace returns the position of the first text at or after i.
func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// trimSpace returns the end of the last text before i.
func trimSpace(data []byte, i int) int {
	for i > 0 && isSpace(data[i-1]) {
		i--
	}
	return i
}

// IsLines reports whether the text that starts with head has a record a line,
// as a rule. named says that the file's name or the user claims so.
func IsLines(head []byte, named bool) bool {
	head = head[skipSpace(head, 0):]
	first, rest, ended := bytes.Cut(head, []byte("\n"))
	if bytes.HasPrefix(head, []byte("[")) {
		return named && skipSpace(rest, 0) < len(rest) && isValue(first)
	}
	return named || ended && isValue(first)
}

// StreamLines yields the text of w, which IsLines, in pieces of about size bytes.
func StreamLines(w *window.Window, size int, yield func(extract.Piece) error) error {
	for {
		data, err := w.Records(size, lastBoundary)
		if err != nil || len(data) == 0 {
			return err
		}
		if err := yieldLines(data, extract.Origin{Name: w.Name, Line: w.Line}, yield); err != nil {
			return err
		}
		w.Advance(len(data))
	}
}

// yieldLines yields the records between two boundaries. Each that is
// pretty-printed gets a piece of its own, so that the rest can promise Lines.
func yieldLines(data []byte, origin extract.Origin, yield func(extract.Piece) error) error {
	flushed := 0
	flush := func(end int, lines bool) error {
		piece := extract.Piece{JSON: data[flushed:end], Lines: lines, Origin: origin}
		if skipSpace(piece.JSON, 0) == len(piece.JSON) {
			return nil
		}
		flushed = end
		if end < len(data) {
			origin = after(origin, piece.JSON)
		}
		return yield(piece)
	}
	for start, end := 0, 0; start < len(data); start = end {
		start = skipObjectLines(data, start)
		end = nextBoundary(data, start)
		if end < 0 {
			end = len(data)
		}
		start = skipSpace(data, start)
		record := data[start:max(start, trimSpace(data, end))]
		if len(record) > extract.MaxRecordSize {
			return window.At(origin.Name, lineOf(after(origin, data[flushed:start])), window.ErrTooLarge)
		}
		if isPretty(record) {
			if err := flush(start, true); err != nil {
				return err
			}
			if err := flush(end, false); err != nil {
				return err
			}
		}
	}
	return flush(len(data), true)
}

// skipObjectLines passes the usual lines, which end one object just before the next begins.
func skipObjectLines(data []byte, start int) int {
	for {
		size := bytes.IndexByte(data[start:], '\n')
		if size <= 0 || size > extract.MaxRecordSize || !bytes.HasPrefix(data[start+size-1:], []byte("}\n{")) {
			return start
		}
		start += size + 1
	}
}

// isPretty tells a record that spans lines from lines that are broken, such as
// one cut off after a comma and its healthy successor.
func isPretty(record []byte) bool {
	i := bytes.IndexByte(record, '\n')
	return i >= 0 && (record[i+1] == ' ' || record[i+1] == '\t' || isValue(record))
}

// after returns the origin of what follows text.
func after(origin extract.Origin, text []byte) extract.Origin {
	lines := window.CountLines(text)
	if origin.FindLine == nil {
		origin.Line += lines
		return origin
	}
	find := origin.FindLine
	origin.FindLine = func() int64 {
		if line := find(); line > 0 {
			return line + lines
		}
		return 0
	}
	return origin
}

func lineOf(origin extract.Origin) int64 {
	if origin.FindLine != nil {
		return origin.FindLine()
	}
	return origin.Line
}
