package jsonscan

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// These are the scanner's steps, for a caller who knows what to expect and so walks a record
// itself. None says what is wrong with its input: for that, the caller leaves the record to Next.

// Rest returns the input from the next record on. It is empty at the end.
func (s *Scanner) Rest() []byte {
	s.pos = skipSpace(s.data, s.pos)
	return s.data[s.pos:]
}

// Skip passes so many bytes of the Rest.
func (s *Scanner) Skip(size int) { s.pos += size }

// NextText returns the first byte from i on that is no space, after its position. At the end it is 0.
func NextText(data []byte, i int) (int, byte) { return nextText(data, i) }

// Lead is the text before a member's value, from the end of what precedes the member to its colon.
// It is kept in words, so that it can be found again with one comparison.
type Lead struct {
	words [3]uint64
	size  uint8
}

// LeadRoom is the size of a Lead's words.
const LeadRoom = 24

// leadMasks has, for each size, the bits of those words that count.
var leadMasks = func() (masks [math.MaxUint8 + 1][3]uint64) {
	for size := range LeadRoom + 1 {
		for word := range masks[size] {
			masks[size][word] = ^(math.MaxUint64 << (8 * max(size-8*word, 0)))
		}
	}
	return masks
}()

// Set makes l the text from one position to another, unless that is too long or too near the end of data.
func (l *Lead) Set(data []byte, from, to int) bool {
	if to-from > LeadRoom || len(data)-from < LeadRoom {
		return false
	}
	text := (*[LeadRoom]byte)(data[from:])
	l.words = [3]uint64{binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:]), binary.LittleEndian.Uint64(text[16:])}
	l.size = uint8(to - from)
	return true
}

// Size counts the lead's bytes.
func (l *Lead) Size() int { return int(l.size) }

// Starts reports whether text starts with the lead.
func (l *Lead) Starts(text *[LeadRoom]byte) bool {
	masks := &leadMasks[l.size]
	return (binary.LittleEndian.Uint64(text[:])^l.words[0])&masks[0]|
		(binary.LittleEndian.Uint64(text[8:])^l.words[1])&masks[1]|
		(binary.LittleEndian.Uint64(text[16:])^l.words[2])&masks[2] == 0
}

// KeyAt scans the key at i and its colon. It returns the key with its escapes, and the position after the colon.
func (s *Scanner) KeyAt(data []byte, i int) (raw []byte, end int, ok bool) {
	if at(data, i) != '"' {
		return nil, 0, false
	}
	closing := skipPlainWide(data, i+1)
	if at(data, closing) != '"' {
		s.data = data
		if end, _ = s.text(closing); end == failed {
			return nil, 0, false
		}
		closing = end - 1
	}
	colon, c := nextText(data, closing+1)
	return data[i+1 : closing], colon + 1, c == ':'
}

// PlainEnd returns the position of the quote that closes the string at i. It stops earlier at an
// escape, a control character or a byte that is not ASCII, and at any byte near the end of data.
func PlainEnd(data []byte, i int) int { return skipPlainWide(data, i+1) }

// TextAt scans the string at i, which is plain up to from, and returns its content as Value.Text
// does. It refuses a string that has one of the Flaws.
func (s *Scanner) TextAt(data []byte, i, from int, scratch *[]byte) (text []byte, end int, ok bool) {
	s.data = data
	end, m := s.text(from)
	switch {
	case end == failed || m&^escaped != 0:
		return nil, 0, false
	case m == escaped:
		*scratch = appendUnescaped((*scratch)[:0], data[i+1:end-1])
		return *scratch, end, true
	}
	return data[i+1 : end-1], end, true
}

// ShortInt reads the number that text starts with, if it has up to seven digits and nothing
// else. Its size is 0 for any other text. It takes all digits at once, and so has no loop.
func ShortInt(text []byte) (value int64, size int) {
	if len(text) < 8 {
		return 0, 0
	}
	word := binary.LittleEndian.Uint64(text) ^ lowBits*'0'
	size = bits.TrailingZeros64((word+lowBits*(0x80-10)|word)&highBits) >> 3
	if size == 8 || text[size] == '.' || text[size]|0x20 == 'e' || text[0] == '0' && size > 1 {
		return 0, 0
	}
	word <<= 64 - 8*uint(size)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32), size
}

// ScalarAt scans the string, number, boolean or null at i, and returns where it ends. What
// follows it is not looked at. The value is valid until the Scanner's next use.
func (s *Scanner) ScalarAt(data []byte, i int) (v Value, end int, ok bool) {
	s.data, s.nodes = data, append(s.nodes[:0], node{})
	end = s.value(i, MaxDepth) // at that depth an object or a list fails
	return Value{s, &s.nodes[0], 0}, end, end != failed
}
