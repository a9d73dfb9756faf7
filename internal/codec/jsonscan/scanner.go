// Package jsonscan reads JSON one record at a time, without allocating.
//
// A record becomes a flat list of nodes that point into the input. Nothing is
// decoded until it is asked for.
package jsonscan

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 1000

// Withheld starts a line that stands in for a record which could not be masked.
// The rest of the line says why. It is not JSON, so that the record is rejected.
const Withheld = "withheld: "

// WithheldText is what is kept of such a record.
const WithheldText = "(withheld)"

// Error is malformed input.
type Error struct {
	Offset int
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Scanner reads values that have only white space between them. Its input must
// be shorter than 2 GiB. The zero Scanner is at the end of an empty input.
type Scanner struct {
	data  []byte
	pos   int
	nodes []node
	err   *Error
	// strict refuses NaN and Infinity, which are otherwise of the kind Float.
	strict bool
}

// node is one value. The nodes of its members follow it, up to next.
type node struct {
	start, end       int32
	keyStart, keyEnd int32
	next             int32
	kind             Kind
	marks, keyMarks  marks
}

// failed is the position that a scanning method returns once it has set err.
const failed = -1

// Reset starts on a new input, and keeps the memory.
func (s *Scanner) Reset(data []byte) { s.data, s.pos = data, 0 }

// Next returns the next record, which is valid until the next call. Its error
// is io.EOF or an *Error.
func (s *Scanner) Next() (Value, error) {
	s.pos = skipSpace(s.data, s.pos)
	if s.pos == len(s.data) {
		return Value{}, io.EOF
	}
	s.nodes = append(s.nodes[:0], node{})
	end := s.value(s.pos, 0)
	if end != failed && s.nodes[0].kind < String && end < len(s.data) && !isSpace(s.data[end]) {
		end = s.unexpected(end, "the end of the value")
	}
	if end == failed {
		return Value{}, s.err
	}
	s.pos = end
	return Value{s, &s.nodes[0], 0}, nil
}

// Offset is where the record that Next failed on starts.
func (s *Scanner) Offset() int { return s.pos }

// SkipLine passes over the line that Next failed on, and returns it.
func (s *Scanner) SkipLine() []byte {
	line, _, _ := bytes.Cut(s.data[s.pos:], []byte{'\n'})
	s.pos += len(line)
	return bytes.TrimRight(line, "\r")
}

// Parse reads a text that holds exactly one value, in JSON as its standard has it.
func Parse(data []byte) (Value, error) { return (&Scanner{strict: true}).Parse(data) }

// Parse reads a text that holds exactly one record, with memory that is reused.
func (s *Scanner) Parse(data []byte) (Value, error) {
	s.Reset(data)
	v, err := s.Next()
	if err != nil {
		return Value{}, err
	}
	if rest := skipSpace(data, s.pos); rest < len(data) {
		s.unexpected(rest, "the end of the text")
		return Value{}, s.err
	}
	return v, nil
}

// value scans the value at i into the last node, and returns where it ends.
func (s *Scanner) value(i, depth int) int {
	if i == len(s.data) {
		return s.unexpected(i, "a value")
	}
	self := len(s.nodes) - 1
	var (
		end  int
		kind Kind
		m    marks
	)
	switch s.data[i] {
	case '"':
		kind, end = String, skipPlain(s.data, i+1)+1
		if at(s.data, end-1) != '"' {
			end, m = s.text(end - 1)
		}
	case '{':
		kind, end = Object, s.object(i, depth)
		m = s.finish(self)
	case '[':
		kind, end = Array, s.array(i, depth)
		m = s.finish(self)
	case 't', 'f', 'n':
		kind, end = s.word(i)
	default:
		kind, end = s.number(i)
	}
	n := &s.nodes[self]
	n.start, n.end, n.next, n.kind, n.marks = int32(i), int32(end), int32(len(s.nodes)), kind, m
	return end
}

func (s *Scanner) object(i, depth int) int {
	if depth == MaxDepth {
		return s.tooDeep(i)
	}
	data, self := s.data, len(s.nodes)-1
	i, c := nextText(data, i+1)
	if c == '}' {
		return i + 1
	}
	for {
		if len(s.nodes)-self > maxNodes {
			s.unlist(self)
		}
		var stopped stop
		i, stopped = s.plainMembers(i)
		if stopped == afterObject {
			return i
		}
		if stopped == atKey {
			i = s.key(skipSpace(data, i))
		}
		if i != failed {
			i = s.value(i, depth+1)
		}
		if i == failed {
			return failed
		}
		switch i, c = nextText(data, i); c {
		case ',':
			i = skipSpace(data, i+1)
		case '}':
			return i + 1
		default:
			return s.unexpected(i, "',' or '}'")
		}
	}
}

// key adds a node for the member at i, and returns where its value starts.
func (s *Scanner) key(i int) int {
	if at(s.data, i) != '"' {
		return s.unexpected(i, "a key in double quotes")
	}
	end, m := s.text(i + 1)
	if end == failed {
		return failed
	}
	s.nodes = append(s.nodes, node{keyStart: int32(i + 1), keyEnd: int32(end - 1), keyMarks: m})
	i, c := nextText(s.data, end)
	if c != ':' {
		return s.unexpected(i, "':'")
	}
	return skipSpace(s.data, i+1)
}

func (s *Scanner) array(i, depth int) int {
	if depth == MaxDepth {
		return s.tooDeep(i)
	}
	data, self := s.data, len(s.nodes)-1
	i, c := nextText(data, i+1)
	if c == ']' {
		return i + 1
	}
	for {
		if len(s.nodes)-self > maxNodes {
			s.unlist(self)
		}
		s.nodes = append(s.nodes, node{})
		i = s.value(i, depth+1)
		if i == failed {
			return failed
		}
		switch i, c = nextText(data, i); c {
		case ',':
			i = skipSpace(data, i+1)
		case ']':
			return i + 1
		default:
			return s.unexpected(i, "',' or ']'")
		}
	}
}

// word spells out each comparison, since one with a constant needs no call.
func (s *Scanner) word(i int) (Kind, int) {
	switch rest := s.data[i:]; {
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return False, i + 5
	case len(rest) >= 4 && string(rest[:4]) == "true":
		return True, i + 4
	case len(rest) >= 4 && string(rest[:4]) == "null":
		return Null, i + 4
	}
	return Null, s.unexpected(i, "a value")
}

func (s *Scanner) number(i int) (Kind, int) {
	data, kind := s.data, Int
	if data[i] == '-' && at(data, i+1) != 'I' {
		i++
	} else if !isDigit(data[i]) {
		return Float, s.nonFinite(i)
	}
	if at(data, i) == '0' {
		i++
	} else if i = s.digits(i); i == failed {
		return kind, failed
	}
	if at(data, i) == '.' {
		kind, i = Float, s.digits(i+1)
		if i == failed {
			return kind, failed
		}
	}
	if at(data, i)|0x20 == 'e' {
		i++
		if at(data, i) == '+' || at(data, i) == '-' {
			i++
		}
		return Float, s.digits(i)
	}
	return kind, i
}

func (s *Scanner) digits(i int) int {
	data, end := s.data, i
	for uint(end) < uint(len(data)) && isDigit(data[end]) {
		end++
	}
	if end == i {
		return s.unexpected(i, "a digit")
	}
	return end
}

func (s *Scanner) fail(offset int, reason string) int {
	s.err = &Error{offset, reason}
	return failed
}

func (s *Scanner) tooDeep(i int) int {
	return s.fail(i, fmt.Sprintf("objects and arrays nest more than %d deep, which is the limit", MaxDepth))
}

// unexpected quotes at most one character, since the input may be confidential.
func (s *Scanner) unexpected(i int, want string) int {
	rest := s.data[i:]
	r, size := utf8.DecodeRune(rest)
	switch {
	case size == 0:
		return s.fail(s.pos, "the record is cut short: expected "+want)
	case r == utf8.RuneError && size == 1:
		return s.fail(i, notUTF8)
	}
	return s.fail(i, fmt.Sprintf("expected %s, found %q", want, r))
}

// at is data[i], or 0 past the end.
func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// nextText returns the first byte from i on that is no space, after its position. At the end it is 0.
func nextText(data []byte, i int) (int, byte) {
	for ; uint(i) < uint(len(data)); i++ {
		if c := data[i]; c > ' ' || !isSpace(c) {
			return i, c
		}
	}
	return i, 0
}

func skipSpace(data []byte, i int) int {
	i, _ = nextText(data, i)
	return i
}
