// Package window reads a stream through a reusable buffer that holds only what
// is being looked at, and knows the line that it has reached.
package window

import (
	"bytes"
	"fmt"
	"io"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
)

// Window is the unread part of a stream. The zero value needs a Reset.
type Window struct {
	// Name is the file's name in messages.
	Name string
	// Line is the line of the first unread byte. A caller that starts in the
	// middle of a file sets it, to 0 if it is unknown.
	Line int64
	// Offset counts the bytes that were passed.
	Offset int64

	r     io.Reader
	buf   []byte
	start int
	eof   bool
}

// Reset starts on another stream and keeps the buffer.
func (w *Window) Reset(name string, r io.Reader) {
	*w = Window{Name: name, Line: 1, r: r, buf: w.buf[:0]}
}

// Peek returns the next n bytes, or fewer if the stream ends first, which last
// then reports. The caller may change them. They stay valid until the next Peek.
func (w *Window) Peek(n int) (data []byte, last bool, err error) {
	if w.Buffered() < n && !w.eof {
		if err := w.fill(n); err != nil {
			if w.Line > 0 {
				w.Line += CountLines(w.buf)
			}
			return nil, false, At(w.Name, w.Line, err)
		}
	}
	data = w.buf[w.start:]
	if len(data) < n {
		return data, true, nil
	}
	return data[:n], false, nil
}

func (w *Window) fill(n int) error {
	unread := w.buf[w.start:]
	if cap(w.buf) < n {
		// Some room to spare saves growing again for a slightly longer look.
		w.buf = make([]byte, 0, n+n/8)
	}
	w.buf, w.start = append(w.buf[:0], unread...), 0
	// io.ReadFull would not tell a short stream from a truncated one.
	for len(w.buf) < n {
		read, err := w.r.Read(w.buf[len(w.buf):n])
		w.buf = w.buf[:len(w.buf)+read]
		if err == io.EOF {
			w.eof = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read implements io.Reader for content whose lines do not matter.
func (w *Window) Read(p []byte) (n int, err error) {
	w.Line = 0
	if w.Buffered() > 0 {
		n = copy(p, w.buf[w.start:])
		w.start += n
	} else if w.eof {
		err = io.EOF
	} else {
		n, err = w.r.Read(p)
	}
	w.Offset += int64(n)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is input that broke off
		err = At(w.Name, 0, err)
	}
	return n, err
}

// Buffered returns how many bytes were read and not yet passed.
func (w *Window) Buffered() int { return len(w.buf) - w.start }

// Advance passes n bytes that Peek returned.
func (w *Window) Advance(n int) {
	w.Line += CountLines(w.buf[w.start : w.start+n])
	w.Skip(n)
}

// Skip is Advance for a window whose line is unknown.
func (w *Window) Skip(n int) {
	w.start += n
	w.Offset += int64(n)
}

// lookahead is how far past a record its end can be hard to see.
const lookahead = 64 << 10

// Records returns about size bytes of whole records without passing them, and
// nothing at the end of the stream. whole says how many bytes at the start of
// its argument are certain to be whole records.
func (w *Window) Records(size int, whole func([]byte) int) ([]byte, error) {
	const limit = extract.MaxRecordSize + lookahead
	for size = min(size, extract.MaxRecordSize); ; size = min(2*size, limit) {
		data, last, err := w.Peek(size)
		if err != nil || last {
			return data, err
		}
		if n := whole(data); n > 0 {
			return data[:n], nil
		}
		if size == limit {
			return nil, At(w.Name, w.Line, ErrTooLarge)
		}
	}
}

// ErrTooLarge says that a record is longer than extract.MaxRecordSize.
var ErrTooLarge = fault.Data.Errorf(
	"the record that starts here is larger than the limit of %d MiB; if it wraps the records, set data_selector to their path; otherwise look for a missing quote or bracket",
	extract.MaxRecordSize>>20)

// At says where err happened.
func At(name string, line int64, err error) error {
	return fmt.Errorf("%s: %w", Place(name, line), err)
}

// Place names a line of a file. Line 0 is an unknown one.
func Place(name string, line int64) string {
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s, line %d", name, line)
}

// CountLines counts line ends: LF, CRLF, and a CR that stands alone.
func CountLines(data []byte) int64 {
	n := bytes.Count(data, []byte("\n"))
	for rest := data; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return int64(n)
		}
		rest = rest[i+1:]
		if len(rest) == 0 || rest[0] != '\n' {
			n++
		}
	}
}

// TrimCR drops a final CR, so that a cut after data cannot part a CRLF.
func TrimCR(data []byte) []byte { return bytes.TrimSuffix(data, []byte("\r")) }
