package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// marks is what scanning noticed in a value.
type marks uint8

const (
	escaped marks = 1 << iota
	hasNUL
	hasLoneSurrogate
	// unlisted marks an array or object whose members have no nodes.
	unlisted
)

const notUTF8 = "invalid UTF-8: save the input as UTF-8"

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// special sets the high bit of the first byte in w that is a quote, a
// backslash, a control character or not ASCII. Later bits mean nothing.
func special(w uint64) uint64 {
	// Flipping one bit swaps the quote with the space, which follows the control characters.
	quoteOrControl := (w ^ lowBits*('"'^' ')) - lowBits*(' '+1)
	backslash := (w ^ lowBits*'\\') - lowBits
	return (quoteOrControl | backslash | w) & highBits
}

// skipPlain returns the position of the first special byte from i on, or one near the end of data.
func skipPlain(data []byte, i int) int {
	for ; i <= len(data)-8; i += 8 {
		if found := special(binary.LittleEndian.Uint64(data[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// text scans a string from after its opening quote to after its closing one.
func (s *Scanner) text(i int) (end int, m marks) {
	data := s.data
	for {
		i = skipPlain(data, i)
		switch c := at(data, i); {
		case c == '"':
			return i + 1, m
		case c == '\\':
			r, size := unescapeOne(data[i:])
			switch {
			case size == 0:
				return s.unexpected(i+1, "an escape after the backslash"), m
			case r == 0:
				m |= hasNUL
			case utf16.IsSurrogate(r):
				m |= hasLoneSurrogate
			}
			i, m = i+size, m|escaped
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(data[i:])
			if r == utf8.RuneError && size == 1 {
				return s.fail(i, notUTF8), m
			}
			i += size
		case c < ' ':
			return s.unexpected(i, "the closing quote of a string"), m
		default:
			i++
		}
	}
}

// unescapeOne decodes the escape that b starts with; size is 0 if it is invalid.
// Half a surrogate pair is returned as it is.
func unescapeOne(b []byte) (r rune, size int) {
	switch c := at(b, 1); c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'n':
		return '\n', 2
	case 't':
		return '\t', 2
	case 'r':
		return '\r', 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	}
	r, ok := codeUnit(b)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(b[6:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// codeUnit reads \uXXXX.
func codeUnit(b []byte) (rune, bool) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(view(b[2:6]), 16, 16)
	return rune(unit), err == nil
}

// appendUnescaped decodes the inside of a string that has been scanned.
func appendUnescaped(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...)
		}
		r, size := unescapeOne(raw[i:])
		dst = utf8.AppendRune(append(dst, raw[:i]...), r)
		raw = raw[i+size:]
	}
}

// ClosingQuote returns the position of the quote or line break that ends the string
// whose content starts at i. It checks nothing, and is at least len(data) if there is none.
func ClosingQuote(data []byte, i int) int {
	for ; i < len(data) && data[i] != '"' && data[i] != '\n'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}
