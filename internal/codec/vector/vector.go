// Package vector builds Arrow arrays in buffers that outlive a chunk.
//
// A value is set at its row, and rows that were passed over are null, so that a
// record pays nothing for the columns that it lacks. A long run of nulls takes no
// memory until the array is made, and none then if it is made as Runs.
package vector

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Vector is one column's values. Rows are set in rising order.
type Vector struct {
	rows    int
	data    []byte
	offsets []int32 // where each row of text or binary starts and the last ends
	nulls   []span
	skipped int // the rows that gaps leave out
	width   int // bytes per row; 0 for text and binary
	typ     arrow.DataType
	bitmaps []byte
	ends    []int32
}

// span is a run of nulls.
type span struct {
	from, to int32
	// skipped is how many of its rows data and offsets leave out. If it is a gap, that is all but the first.
	skipped int32
}

// MinGap is the length from which a run of nulls is always a gap: it takes only the memory of one.
const MinGap = 16

// Reset empties the vector for values of a type, and keeps its memory.
func (v *Vector) Reset(typ arrow.DataType) {
	v.typ, v.width, v.rows = typ, 0, 0
	if fixed, ok := typ.(arrow.FixedWidthDataType); ok {
		v.width = max(fixed.BitWidth()/8, 1) // booleans are packed last
	}
	v.data, v.offsets, v.nulls = v.data[:0], append(v.offsets[:0], 0), v.nulls[:0]
	v.skipped = 0
}

// Free empties the vector, and lets go of its memory.
func (v *Vector) Free() {
	typ := v.typ
	*v = Vector{}
	v.Reset(typ)
}

// Size returns about how many bytes of memory the vector keeps.
func (v *Vector) Size() int {
	return cap(v.data) + 4*(cap(v.offsets)+cap(v.ends)) + 12*cap(v.nulls)
}

// Used returns about how many bytes its rows take, with what Runs will add.
func (v *Vector) Used() int {
	return len(v.data) + 4*(len(v.offsets)+v.rows-v.skipped) + 12*len(v.nulls)
}

// Type returns the type of the values.
func (v *Vector) Type() arrow.DataType { return v.typ }

// Len is the row after the last one that was set.
func (v *Vector) Len() int { return v.rows }

// SetBytes sets a text or binary value.
func (v *Vector) SetBytes(row int, value []byte) {
	start, count := len(v.data), len(v.offsets)
	hasRoom := start+Short <= cap(v.data) && count < cap(v.offsets)
	if v.rows != row || !hasRoom || len(value) > Short || cap(value) < Short {
		v.setAnyBytes(row, value)
		return
	}
	CopyShort((*[Short]byte)(v.data[start:start+Short]), (*[Short]byte)(value[:Short]))
	v.rows++
	v.data, v.offsets = v.data[:start+len(value)], v.offsets[:count+1]
	v.offsets[count] = int32(len(v.data))
}

// setAnyBytes has the calls that would keep SetBytes from running in registers.
func (v *Vector) setAnyBytes(row int, value []byte) {
	v.advance(row)
	v.reserve(max(len(value), Short))
	v.data = append(v.data, value...)
	v.offsets = append(v.offsets, int32(len(v.data)))
}

// Set64 sets a value of eight bytes.
func (v *Vector) Set64(row int, bits uint64) {
	v.advance(row)
	v.reserve(8)
	start := len(v.data)
	v.data = v.data[:start+8]
	binary.LittleEndian.PutUint64(v.data[start:], bits)
}

// Set32 sets a value of four bytes.
func (v *Vector) Set32(row int, bits uint32) {
	v.advance(row)
	v.data = binary.LittleEndian.AppendUint32(v.data, bits)
}

// SetBool sets a boolean.
func (v *Vector) SetBool(row int, value bool) {
	v.advance(row)
	var b byte
	if value {
		b = 1
	}
	v.data = append(v.data, b)
}

// SetWords sets a decimal from as many of its words as the type has, lowest first.
func (v *Vector) SetWords(row int, words [4]uint64) {
	v.advance(row)
	for _, word := range words[:v.width/8] {
		v.data = binary.LittleEndian.AppendUint64(v.data, word)
	}
}

func (v *Vector) reserve(size int) {
	if cap(v.data)-len(v.data) < size {
		v.grow(size)
	}
}

// grow doubles the memory of all but outsize data. Append would add a quarter, and so copy four times as much.
func (v *Vector) grow(size int) {
	const maxStep = 4 << 20
	step := max(min(len(v.data), maxStep), len(v.data)/4)
	v.data = append(make([]byte, 0, len(v.data)+step+size), v.data...)
}

func (v *Vector) advance(row int) {
	if v.rows != row {
		v.padTo(row)
	}
	v.rows++
}

func (v *Vector) padTo(row int) {
	missing := row - v.rows
	if missing == 0 {
		return
	}
	v.nulls = append(v.nulls, span{from: int32(v.rows), to: int32(row)})
	// Among gaps a short run becomes one too: values and gaps then take turns, which the processor can foresee.
	isMostlyGaps := v.skipped > v.rows/4*3
	if missing >= MinGap || isMostlyGaps {
		v.nulls[len(v.nulls)-1].skipped = int32(missing - 1)
		v.skipped += missing - 1
		missing = 1
	}
	switch {
	case v.width == 0:
		for range missing {
			v.offsets = append(v.offsets, int32(len(v.data)))
		}
	case missing*v.width == 8: // the usual case, without a call
		v.data = binary.LittleEndian.AppendUint64(v.data, 0)
	default:
		v.data = append(v.data, make([]byte, missing*v.width)...)
	}
	v.rows = row
}

// Copy sets the rows from row on to source[from:to], which has the vector's type.
func (v *Vector) Copy(row int, source arrow.Array, from, to int) {
	if bools, ok := source.(*array.Boolean); ok {
		for i := from; i < to; i++ {
			if bools.IsValid(i) {
				v.SetBool(row+i-from, bools.Value(i))
			}
		}
		return
	}
	if source.NullN() == source.Len() {
		return // it may have no buffers at all
	}
	v.padTo(row)
	buffers, first := source.Data().Buffers(), source.Data().Offset()
	if v.width > 0 {
		v.data = append(v.data, buffers[1].Bytes()[(first+from)*v.width:(first+to)*v.width]...)
	} else {
		offsets := arrow.Int32Traits.CastFromBytes(buffers[1].Bytes())[first+from : first+to+1]
		shift := int32(len(v.data)) - offsets[0]
		for _, end := range offsets[1:] {
			v.offsets = append(v.offsets, end+shift)
		}
		if last := offsets[len(offsets)-1]; last > offsets[0] {
			v.data = append(v.data, buffers[2].Bytes()[offsets[0]:last]...)
		}
	}
	v.rows += to - from
	if source.NullN() > 0 {
		valid := source.NullBitmapBytes()
		for i := from; i < to; i++ {
			if bitutil.BitIsNotSet(valid, first+i) {
				v.nulls = append(v.nulls, span{from: int32(row + i - from), to: int32(row + i - from + 1)})
			}
		}
	}
}

// Truncate forgets the rows from row on.
func (v *Vector) Truncate(row int) {
	if v.rows <= row {
		return
	}
	if row == 0 {
		v.Reset(v.typ)
		return
	}
	// Nulls just before the cut go too, so that Len still follows the last value.
	for n := len(v.nulls); n > 0 && int(v.nulls[n-1].to) >= row; n-- {
		last := v.nulls[n-1]
		row, v.nulls = min(row, int(last.from)), v.nulls[:n-1]
		v.skipped -= int(last.skipped)
	}
	v.rows = row
	stored := row - v.skipped
	if v.width > 0 {
		v.data = v.data[:stored*v.width]
	} else {
		v.data, v.offsets = v.data[:v.offsets[stored]], v.offsets[:stored+1]
	}
}

// LastBool returns the boolean that was set last.
func (v *Vector) LastBool() bool { return v.data[len(v.data)-1] == 1 }
