package jsonscan

import (
	"iter"
	"strconv"
	"unsafe"
)

// Kind is the JSON type of a value.
type Kind uint8

// The kinds. A number is an Int if it has neither a fraction nor an exponent.
const (
	Null Kind = iota
	False
	True
	Int
	Float
	String
	Array
	Object
)

// Value is a value in a Scanner's current record.
type Value struct {
	s *Scanner
	// node is the ith of s.
	node *node
	i    int32
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.node.kind }

// Offset is where the value starts in the input.
func (v Value) Offset() int { return int(v.node.start) }

// Raw returns the value as the input spells it.
func (v Value) Raw() []byte {
	n := v.node
	return v.s.data[n.start:n.end]
}

// Members yields the elements of an array or the members of an object.
func (v Value) Members() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		self := v.node
		s, i, end := v.s, v.i+1, self.next
		for from := int(self.start); ; from = s.pos {
			if self.marks&unlisted != 0 {
				s = v.page(from)
				if s == nil {
					return
				}
				i, end = 0, int32(len(s.nodes))
			}
			for i < end {
				member := &s.nodes[i]
				if !yield(Value{s, member, i}) {
					return
				}
				i = member.next
			}
			if s == v.s {
				return
			}
		}
	}
}

// Empty reports whether an array or object has no members.
func (v Value) Empty() bool { return v.node.next == v.i+1 && v.node.marks&unlisted == 0 }

// Get returns the last member of an object that has this key.
func (v Value) Get(key string) (member Value, ok bool) {
	if v.Kind() != Object {
		return Value{}, false
	}
	for m := range v.Members() {
		if string(m.Key()) == key {
			member, ok = m, true
		}
	}
	return member, ok
}

// RawKey returns the key of an object's member, with its escapes.
func (v Value) RawKey() []byte {
	n := v.node
	return v.s.data[n.keyStart:n.keyEnd]
}

// Key returns the key of an object's member. It allocates only for escapes.
func (v Value) Key() []byte {
	if v.node.keyMarks&escaped != 0 {
		return appendUnescaped(nil, v.RawKey())
	}
	return v.RawKey()
}

// Text returns the content of a string, with U+FFFD for half a surrogate pair.
// It is part of the input or, if there are escapes, of *scratch.
func (v Value) Text(scratch *[]byte) []byte {
	n := v.node
	raw := v.s.data[n.start+1 : n.end-1]
	if n.marks&escaped == 0 {
		return raw
	}
	*scratch = appendUnescaped((*scratch)[:0], raw)
	return *scratch
}

// PlainText returns the content of a string that has no escapes.
func (v Value) PlainText() (text []byte, ok bool) {
	n := v.node
	return v.s.data[n.start+1 : n.end-1], n.marks == 0
}

// Flaws reports whether a string, or any string or key inside the value, holds
// U+0000 or half a surrogate pair.
func (v Value) Flaws() (nul, loneSurrogate bool) {
	m := v.node.marks
	for _, n := range v.s.nodes[v.i+1 : v.node.next] {
		m |= n.marks | n.keyMarks
	}
	return m&hasNUL != 0, m&hasLoneSurrogate != 0
}

// Int64 returns an Int, if it fits.
func (v Value) Int64() (int64, bool) {
	raw := v.Raw()
	if len(raw) > 18 || raw[0] == '-' {
		i, err := strconv.ParseInt(view(raw), 10, 64)
		return i, err == nil
	}
	var i int64
	for _, c := range raw {
		i = i*10 + int64(c-'0')
	}
	return i, true
}

// Float64 returns the double nearest to a number, unless it overflows.
func (v Value) Float64() (float64, bool) {
	if f, ok := shortDecimal(v.Raw()); ok {
		return f, true
	}
	f, err := strconv.ParseFloat(view(v.Raw()), 64)
	return f, err == nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// shortDecimal reads a number of up to 15 characters, without a sign or an exponent.
// Its digits and its scale are exact as doubles, so one division rounds correctly.
func shortDecimal(number []byte) (float64, bool) {
	if len(number) > len(powersOfTen) {
		return 0, false
	}
	digits, scale := int64(0), 0
	for i, c := range number {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '.':
			scale = len(number) - 1 - i
		default:
			return 0, false
		}
	}
	return float64(digits) / powersOfTen[scale], true
}

// view lends b to a function that takes a string and does not keep it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
