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

// statisticsOf returns a column's null count and, where it has them, its bounds.
func statisticsOf(column slots) metadata.EncodedStatistics {
	values := column.values
	rows, filled := column.row(values.Len()), values.Len()-values.NullN()
	stats := metadata.EncodedStatistics{HasNullCount: true, NullCount: int64(rows - filled), AllNullValue: filled == 0}
	if stats.AllNullValue {
		return stats
	}
	least, greatest := extremes(values)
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
		return extremesBy(a, a.Value, func(a, b bool) bool { return b && !a })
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

// byteExtremes settles most comparisons by the first 16 bytes of the values, which is all of a row id.
func byteExtremes(values arrow.Array) (least, greatest int) {
	offsets, data, _ := byteArrays(values)
	valid := validityOf(values)
	least = valid.firstRow()
	greatest = least
	low := data[offsets[least]:offsets[least+1]]
	high, lowHead, highHead := low, headOf(low), headOf(low)
	for i := least; i < len(offsets)-1; i++ {
		v := data[offsets[i]:offsets[i+1]]
		switch head := headOf(v); {
		case lowHead.less(head) && head.less(highHead) || !valid.has(i):
		case highHead.less(head) || head == highHead && tailLess(high, v):
			greatest, high, highHead = i, v, head
		case head.less(lowHead) || head == lowHead && tailLess(v, low):
			least, low, lowHead = i, v, head
		}
	}
	return least, greatest
}

// tailLess compares two values whose heads are equal.
func tailLess(a, b []byte) bool {
	if min(len(a), len(b)) <= headSize {
		return len(a) < len(b)
	}
	return string(a[headSize:]) < string(b[headSize:])
}

// head is the first bytes of a value, padded with zeros, as a number that sorts as they do.
type head struct{ high, low uint64 }

const headSize = 16

var headMasks = func() (masks [headSize + 1]head) {
	for size := range masks {
		masks[size] = head{^(math.MaxUint64 >> (8 * size)), ^(math.MaxUint64 >> (8 * max(size-8, 0)))}
	}
	return masks
}()

func headOf(v []byte) head {
	mask := headMasks[min(len(v), headSize)]
	if cap(v) < headSize {
		v = append(make([]byte, 0, headSize), v...)
	}
	return head{binary.BigEndian.Uint64(v[:8]) & mask.high, binary.BigEndian.Uint64(v[8:headSize]) & mask.low}
}

func (h head) less(other head) bool {
	_, borrow := bits.Sub64(h.low, other.low, 0)
	_, borrow = bits.Sub64(h.high, other.high, borrow)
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
