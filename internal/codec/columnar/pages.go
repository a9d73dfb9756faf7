package columnar

import (
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/bargehq/barge/internal/codec/vector"
)

// pageSize is about the bytes in a page, which then stays in the processor's
// cache while it is compressed.
const pageSize = 512 << 10

// pageEnd returns the row after the last of the page that starts at from.
func pageEnd(values arrow.Array, from int) int {
	rows := min(values.Len()-from, pageSize/8)
	if offsets, _, ok := byteArrays(values); ok {
		rows = min(rows, 1+sort.Search(rows, func(i int) bool { return offsets[from+i+1]-offsets[from] >= pageSize }))
	}
	return from + rows
}

// appendPage appends the body of a data page: which rows have values, then those values.
func appendPage(page []byte, column slots, from, to int) []byte {
	page = column.appendLevels(page, from, to)
	values := column.values
	if values.NullN() == values.Len() {
		return page
	}
	if column.hasDictionary() {
		return column.dictionary.appendPlaces(page, values.(*array.Int64), from, to)
	}
	if bools, ok := values.(*array.Boolean); ok {
		return appendBools(page, bools, from, to)
	}
	if offsets, data, ok := byteArrays(values); ok {
		return appendByteArrays(page, validityOf(values), offsets, data, from, to)
	}
	if decimal, ok := values.DataType().(arrow.DecimalType); ok {
		valid := validityOf(values)
		for i := from; i < to; i++ {
			if valid.has(i) {
				page = appendDecimal(page, fixedBytes(values, i, i+1), decimal)
			}
		}
		return page
	}
	all := fixedBytes(values, from, to)
	switch {
	case values.NullN() == 0:
		return append(page, all...)
	case len(all) == 8*(to-from):
		return appendValid(page, validityOf(values), arrow.GetData[uint64](all), from)
	default:
		return appendValid(page, validityOf(values), arrow.GetData[uint32](all), from)
	}
}

// appendValid appends those of some values that are not null. It copies each
// without asking, since a processor cannot guess where nulls are.
func appendValid[T uint32 | uint64](page []byte, valid validity, values []T, first int) []byte {
	size := int(unsafe.Sizeof(values[0]))
	end := len(page)
	page = slices.Grow(page, len(values)*size+8)
	for i, value := range values {
		binary.LittleEndian.PutUint64(page[end:end+8], uint64(value))
		end += size * valid.bit(first+i)
	}
	return page[:end]
}

// sizeBytes is the room for the size of a text, which comes before it.
const sizeBytes = 4

func appendByteArrays(page []byte, valid validity, offsets []int32, data []byte, from, to int) []byte {
	page = slices.Grow(page, sizeBytes*(to-from+1)+int(offsets[to]-offsets[from])+vector.Short)
	for row := from; row < to; row++ {
		page, row = appendShortArrays(page, valid, offsets[:to+1], data, row)
		if row < to && valid.has(row) {
			value := data[offsets[row]:offsets[row+1]]
			page = append(binary.LittleEndian.AppendUint32(page, uint32(len(value))), value...)
		}
	}
	return page
}

// appendShortArrays appends the values from a row on, and returns the first row that it cannot take.
// It makes no call, and so runs in registers. Like appendValid, it copies a null too, and then drops it.
func appendShortArrays(page []byte, valid validity, offsets []int32, data []byte, row int) ([]byte, int) {
	end, start := len(page), uint(offsets[row])
	for _, next := range offsets[row+1:] {
		size := uint(next) - start
		if size > vector.Short || start+vector.Short > uint(cap(data)) {
			break
		}
		room := (*[sizeBytes + vector.Short]byte)(page[end : end+sizeBytes+vector.Short])
		binary.LittleEndian.PutUint32(room[:], uint32(size))
		vector.CopyShort((*[vector.Short]byte)(room[sizeBytes:]), (*[vector.Short]byte)(data[start:start+vector.Short]))
		size += sizeBytes
		if valid.bits != nil {
			size *= uint(valid.bit(row))
		}
		end, start, row = end+int(size), uint(next), row+1
	}
	return page[:end], row
}

func appendBools(page []byte, values *array.Boolean, from, to int) []byte {
	count, valid := uint(0), validityOf(values)
	set := validity{values.Data().Buffers()[1].Bytes(), values.Data().Offset()}
	start := len(page)
	page = append(page, make([]byte, (to-from)/8+1)...)
	packed := page[start:]
	for i := from; i < to; i++ {
		isValid := 1
		if valid.bits != nil {
			isValid = valid.bit(i)
		}
		packed[count/8] |= byte(set.bit(i)&isValid) << (count % 8)
		count += uint(isValid)
	}
	return page[:start+int(count+7)/8]
}

// appendDecimal turns Arrow's little-endian value into Parquet's big-endian one.
func appendDecimal(dst, value []byte, typ arrow.DecimalType) []byte {
	start := len(dst)
	dst = append(dst, value[:decimalSize(typ)]...)
	slices.Reverse(dst[start:])
	return dst
}

// validity says which rows of an array are not null. Without bits, all are.
type validity struct {
	bits  []byte
	first int
}

func validityOf(values arrow.Array) validity {
	if values.NullN() == 0 {
		return validity{}
	}
	return validity{values.NullBitmapBytes(), values.Data().Offset()}
}

func (v validity) has(row int) bool { return v.bits == nil || v.bit(row) == 1 }

// firstRow returns the first that is not null, of an array that has one.
func (v validity) firstRow() (row int) {
	for !v.has(row) {
		row++
	}
	return row
}

func (v validity) bit(row int) int {
	at := uint(v.first + row)
	return int(v.bits[at/8] >> (at % 8) & 1)
}

// byteArrays returns the buffers of text or binary values.
func byteArrays(values arrow.Array) (offsets []int32, data []byte, ok bool) {
	a, ok := values.(interface{ ValueOffsets() []int32 })
	if !ok {
		return nil, nil, false
	}
	if buffer := values.Data().Buffers()[2]; buffer != nil {
		data = buffer.Bytes()
	}
	return a.ValueOffsets(), data, true
}

func fixedBytes(values arrow.Array, from, to int) []byte {
	width, first := values.DataType().(arrow.FixedWidthDataType).BitWidth()/8, values.Data().Offset()
	return values.Data().Buffers()[1].Bytes()[(first+from)*width : (first+to)*width]
}
