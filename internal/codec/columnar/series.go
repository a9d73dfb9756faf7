package columnar

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// series is a column of short texts of one size that never fall, such as barge's row ids. Those are
// over a third of the texts of nested data. Its first and last text are its bounds, and each text has so much in
// common with the one before that it can be written in Snappy's form without a search for matches.
type series struct {
	data []byte
	size int // of a text
}

// A series has at most so many bytes of its own in a text, on average. With more, a search may find better matches.
const maxOwnBytes = 2

// seriesOf returns the zero series for any other column.
func seriesOf(values arrow.Array) series {
	offsets, data, isText := byteArrays(values)
	if !isText || values.NullN() > 0 || values.Len() == 0 {
		return series{}
	}
	size := offsets[1] - offsets[0]
	if size < 8 || size > 16 {
		return series{}
	}
	for i, start := range offsets[1:] {
		if start-offsets[i] != size {
			return series{}
		}
	}
	s := series{data[offsets[0]:offsets[values.Len()]], int(size)}
	if !s.risesSlowly() {
		return series{}
	}
	return s
}

// textAt returns the first and the last eight bytes of a text. They may overlap, but sort as its head would.
func (s series) textAt(at int) head {
	text := s.data[at : at+s.size]
	return head{binary.BigEndian.Uint64(text), binary.BigEndian.Uint64(text[len(text)-8:])}
}

// ownBytes counts the last bytes of a text, from the first in which it differs from the one before.
func (s series) ownBytes(text, before head) int {
	if text.first != before.first {
		return s.size - bits.LeadingZeros64(text.first^before.first)/8
	}
	return (bits.Len64(text.second^before.second) + 7) / 8
}

func (s series) risesSlowly() bool {
	before, own := s.textAt(0), 0
	for at := s.size; at < len(s.data); at += s.size {
		text := s.textAt(at)
		if text.less(before) {
			return false
		}
		own += s.ownBytes(text, before)
		before = text
	}
	return own <= maxOwnBytes*len(s.data)/s.size
}

// Snappy's format is the size of the whole, and then elements. The low bits of an element's first byte say what it is.
const (
	// literalTag has the count of the bytes that follow, less one.
	literalTag = 0
	// copyTag has the count of the bytes to repeat, less one. Two bytes follow, which say how far back those are.
	copyTag = 2
	maxCopy = 64
)

// appendSnappy appends a compressed page of some rows, which starts with their levels, and returns its size without compression.
func (s series) appendSnappy(packed, levels []byte, from, to int) (_ []byte, size int) {
	stride := sizeBytes + s.size
	size = len(levels) + (to-from)*stride
	packed = binary.AppendUvarint(packed, uint64(size))
	packed = append(append(packed, byte(len(levels)+stride-1)<<2|literalTag), levels...)
	packed = append(binary.LittleEndian.AppendUint32(packed, uint32(s.size)), s.data[from*s.size:][:s.size]...)
	packed = slices.Grow(packed, (to-from)*stride)

	before, repeated := s.textAt(from*s.size), 0
	for at := (from + 1) * s.size; at < to*s.size; at += s.size {
		text := s.textAt(at)
		own := s.ownBytes(text, before)
		before = text
		repeated += stride - own
		mayGoOn := own == 0 && repeated+stride <= maxCopy && at+s.size < to*s.size
		if mayGoOn {
			continue
		}
		packed, repeated = append(packed, byte(repeated-1)<<2|copyTag, byte(stride), 0), 0
		switch {
		case own == 1:
			packed = append(packed, literalTag, byte(text.second))
		case own > 1:
			packed = append(append(packed, byte(own-1)<<2|literalTag), s.data[at+s.size-own:at+s.size]...)
		}
	}
	return packed, size
}
