package columnar

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// maxBoundSize keeps long texts out of a file's footer.
const maxBoundSize = 256

// boundsOf returns the slots of a column's least and greatest value, or -1 if it has none.
func boundsOf(column slots) (least, greatest int) {
	switch values := column.values; {
	case values.NullN() == values.Len():
		return -1, -1
	case column.isSeries():
		return 0, values.Len() - 1
	default:
		return extremes(values)
	}
}

// statisticsOf returns a column's null count and, where it has them, its bounds.
func statisticsOf(column slots, least, greatest int) metadata.EncodedStatistics {
	values := column.values
	rows, filled := column.row(values.Len()), values.Len()-values.NullN()
	stats := metadata.EncodedStatistics{HasNullCount: true, NullCount: int64(rows - filled), AllNullValue: filled == 0}
	if least >= 0 {
		stats.Min, stats.Max = plainValue(values, least, -1), plainValue(values, greatest, 1)
		stats.HasMin = len(stats.Min) <= maxBoundSize && len(stats.Max) <= maxBoundSize
		stats.HasMax = stats.HasMin
	}
	return stats
}

// extremes returns the rows of the least and the greatest value, or -1 if the
// values have no order.
func extremes(values arrow.Array) (least, greatest int) {
	switch a := values.(type) {
	case *array.Int64:
		return orderedExtremes(a, a.Values())
	case *array.Int32:
		return orderedExtremes(a, a.Values())
	case *array.Float64:
		return orderedExtremes(a, a.Values())
	case *array.Timestamp:
		return orderedExtremes(a, a.Values())
	case *array.Date32:
		return orderedExtremes(a, a.Values())
	case *array.Time64:
		return orderedExtremes(a, a.Values())
	case *array.String, *array.Binary:
		return byteExtremes(a)
	case *array.Boolean:
		return boolExtremes(a)
	case *array.Decimal128:
		return extremesBy(a, a.Value, decimal128.Num.Less)
	case *array.Decimal256:
		return extremesBy(a, a.Value, decimal256.Num.Less)
	}
	return -1, -1
}

func orderedExtremes[T cmp.Ordered](column arrow.Array, values []T) (least, greatest int) {
	valid := validityOf(column)
	least = valid.firstRow()
	greatest = least
	low, high := values[least], values[least]
	for i, v := range values {
		switch {
		case v >= low && v <= high || !valid.has(i):
		case v < low:
			least, low = i, v
		case v > high:
			greatest, high = i, v
		default: // NaN, which sorts first in some readers and last in others
			return -1, -1
		}
	}
	return least, greatest
}

func extremesBy[T any](values arrow.Array, at func(int) T, less func(a, b T) bool) (least, greatest int) {
	valid := validityOf(values)
	least = valid.firstRow()
	greatest = least
	low, high := at(least), at(least)
	for i := least; i < values.Len(); i++ {
		switch v := at(i); {
		case !valid.has(i):
		case less(v, low):
			least, low = i, v
		case less(high, v):
			greatest, high = i, v
		}
	}
	return least, greatest
}

func boolExtremes(values *array.Boolean) (least, greatest int) {
	valid := validityOf(values)
	first := valid.firstRow()
	for i := first; i < values.Len(); i++ {
		switch {
		case !valid.has(i) || values.Value(i) == values.Value(first):
		case values.Value(i):
			return first, i
		default:
			return i, first
		}
	}
	return first, first
}

// byteExtremes compares whole values only where their heads do not settle it.
func byteExtremes(values arrow.Array) (least, greatest int) {
	offsets, data, _ := byteArrays(values)
	valid := validityOf(values)
	at := func(row int) []byte { return data[offsets[row]:offsets[row+1]] }
	e := byteBounds{offsets: offsets, data: data, valid: valid, least: valid.firstRow()}
	e.greatest = e.least
	for row := e.least + 1; row < values.Len(); {
		row = e.widenByHeads(row, headOf(at(e.least)), headOf(at(e.greatest)))
		// Where one head ties, as that of a URL does, the next ones will.
		const wholeRows = 64
		for end := min(row+wholeRows, values.Len()); row < end; row++ {
			switch v := at(row); {
			case !valid.has(row):
			case string(v) < string(at(e.least)):
				e.least = row
			case string(v) > string(at(e.greatest)):
				e.greatest = row
			}
		}
	}
	return e.least, e.greatest
}

// byteBounds has the rows of a column's least and greatest value so far.
type byteBounds struct {
	offsets         []int32
	data            []byte
	valid           validity
	least, greatest int
}

// widenByHeads moves the bounds, whose heads are low and high, to take in the rows from one on. It
// returns the first row that needs more than its head. It makes no call, and so runs in registers.
func (e *byteBounds) widenByHeads(row int, low, high head) int {
	for offsets := e.offsets; row < len(offsets)-1; row++ {
		start, size := int(offsets[row]), uint(offsets[row+1]-offsets[row])
		if start < 0 || start > len(e.data)-headSize { // the first test spares the compiler its own
			break
		}
		text := (*[headSize]byte)(e.data[start : start+headSize])
		if first := binary.BigEndian.Uint64(text[:]) & headMasks[min(size, headSize)].first; first > low.first && first < high.first {
			continue
		}
		switch h := maskedHead(text, size); {
		case !e.valid.has(row): // a null may hold bytes
		case high.less(h):
			e.greatest, high = row, h
		case h.less(low):
			e.least, low = row, h
		case h == high && !e.repeats(e.greatest, size), h == low && !e.repeats(e.least, size):
			return row
		}
	}
	return row
}

// repeats reports whether a value is certain to equal the one at row, given its size and the same head.
func (e *byteBounds) repeats(row int, size uint) bool {
	return size <= headSize && size == uint(e.offsets[row+1]-e.offsets[row])
}

// head is the first bytes of a value, padded with zeros, as a number that sorts as they do.
type head struct{ first, second uint64 }

const headSize = 16

var headMasks = func() (masks [headSize + 1]head) {
	for size := range masks {
		masks[size] = head{^(math.MaxUint64 >> (8 * size)), ^(math.MaxUint64 >> (8 * max(size-8, 0)))}
	}
	return masks
}()

func headOf(v []byte) head {
	var text [headSize]byte
	return maskedHead(&text, uint(copy(text[:], v)))
}

// maskedHead returns the head of the value of this size with which text starts.
func maskedHead(text *[headSize]byte, size uint) head {
	mask := &headMasks[min(size, headSize)]
	return head{binary.BigEndian.Uint64(text[:8]) & mask.first, binary.BigEndian.Uint64(text[8:]) & mask.second}
}

func (h head) less(other head) bool {
	_, borrow := bits.Sub64(h.second, other.second, 0)
	_, borrow = bits.Sub64(h.first, other.first, borrow)
	return borrow != 0
}

// plainValue encodes a bound. Parquet wants a zero with the sign of its side.
func plainValue(values arrow.Array, row int, side float64) []byte {
	if offsets, data, ok := byteArrays(values); ok {
		return append([]byte{}, data[offsets[row]:offsets[row+1]]...)
	}
	if a, ok := values.(*array.Boolean); ok {
		return []byte{bit(a.Value(row))}
	}
	if a, ok := values.(*array.Float64); ok && a.Value(row) == 0 {
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.Copysign(0, side)))
	}
	if decimal, ok := values.DataType().(arrow.DecimalType); ok {
		return appendDecimal(nil, fixedBytes(values, row, row+1), decimal)
	}
	return fixedBytes(values, row, row+1)
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}
