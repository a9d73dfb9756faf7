package columnar

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// dictionary has every integer from the least of a column to its greatest. A value's place in it
// then needs no look-up, and for counts and codes takes a few bits, where Snappy needs two bytes.
type dictionary struct {
	least int64
	size  int
}

// minRepeats is how many values a column must have for each entry, so that the entries cost little.
const minRepeats = 8

// dictionaryOf takes the rows of a column's bounds. It returns the zero dictionary for a column that suits none.
func dictionaryOf(values arrow.Array, least, greatest int) dictionary {
	ints, ok := values.(*array.Int64)
	if !ok || least < 0 {
		return dictionary{}
	}
	span := uint64(ints.Value(greatest) - ints.Value(least))
	if filled := ints.Len() - ints.NullN(); span >= uint64(filled/minRepeats) {
		return dictionary{}
	}
	return dictionary{least: ints.Value(least), size: int(span) + 1}
}

// appendEntries appends the body of the dictionary's own page.
func (d dictionary) appendEntries(page []byte) []byte {
	for i := range d.size {
		page = binary.LittleEndian.AppendUint64(page, uint64(d.least+int64(i)))
	}
	return page
}

// appendPlaces appends the places of some values in the dictionary: their width in
// bits, and one bit-packed run, which counts them by eights. A null adds no bits, which spares the loop a branch.
func (d dictionary) appendPlaces(page []byte, values *array.Int64, from, to int) []byte {
	valid, count := validityOf(values), to-from
	if valid.bits != nil {
		count = bitutil.CountSetBits(valid.bits, valid.first+from, count)
	}
	width, eights := max(bits.Len(uint(d.size-1)), 1), max((count+7)/8, 1)
	page = binary.AppendUvarint(append(page, byte(width)), uint64(eights)<<1|1)
	start, size := len(page), eights*width
	page = slices.Grow(page, size+8)[:start+size+8]
	clear(page[start:])

	var pending uint64 // the bits that are not in whole bytes yet
	end, held := start, uint(0)
	for i, value := range values.Values()[from:to] {
		place, own := uint64(value-d.least), uint(width)
		if valid.bits != nil {
			isValid := valid.bit(from + i)
			place, own = place*uint64(isValid), own*uint(isValid)
		}
		pending |= place << (held & 7)
		held = held&7 + own
		binary.LittleEndian.PutUint64(page[end:end+8], pending)
		end += int(held / 8)
		pending >>= held & 56
	}
	return page[:start+size]
}
