package vector

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Array returns the first rows as an array that shares the vector's memory.
func (v *Vector) Array(rows int) arrow.Array {
	v.padTo(rows)
	v.fillGaps()
	return v.stored()
}

// IsSparse reports whether most of the first rows are in gaps.
func (v *Vector) IsSparse(rows int) bool { return rows >= MinGap && v.rows-v.skipped < rows/2 }

// Runs is Array in a form that costs only the values: it is run-end encoded, and each gap is one value.
func (v *Vector) Runs(rows int) arrow.Array {
	v.padTo(rows)
	ends, row := slices.Grow(v.ends[:0], rows-v.skipped), int32(0)
	for _, run := range v.nulls {
		if run.skipped == 0 {
			continue
		}
		for row++; row <= run.from; row++ {
			ends = append(ends, row)
		}
		ends, row = append(ends, run.to), run.to
	}
	for row++; int(row) <= rows; row++ {
		ends = append(ends, row)
	}
	v.ends = ends
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(ends))}
	endsArray := array.NewInt32Data(array.NewData(arrow.PrimitiveTypes.Int32, len(ends), buffers, nil, 0, 0))
	return array.NewRunEndEncodedArray(endsArray, v.stored(), rows, 0)
}

// markNulls clears the bits of the nulls that are not in gaps, and counts them.
func (v *Vector) markNulls(valid []byte) (count int) {
	memory.Set(valid, 0xff)
	var skipped int32
	for _, run := range v.nulls {
		from, length := int(run.from-skipped), int(run.to-run.from-run.skipped)
		if length == 1 {
			bitutil.ClearBit(valid, from)
		} else {
			bitutil.SetBitsTo(valid, int64(from), int64(length), false)
		}
		skipped += run.skipped
		count += length
	}
	return count
}

// stored returns the rows that are not in gaps.
func (v *Vector) stored() arrow.Array {
	rows := v.rows - v.skipped
	size := int(bitutil.BytesForBits(int64(rows)))
	v.bitmaps = slices.Grow(v.bitmaps[:0], 2*size)[:2*size]
	valid, bools := v.bitmaps[:size], v.bitmaps[size:]

	buffers, nulls := []*memory.Buffer{nil, memory.NewBufferBytes(v.data)}, 0
	if len(v.nulls) > 0 {
		nulls = v.markNulls(valid)
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if v.width == 0 {
		buffers = slices.Insert(buffers, 1, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.offsets)))
	} else if v.typ.ID() == arrow.BOOL {
		clear(bools)
		for i, b := range v.data {
			bools[i/8] |= b << (i % 8)
		}
		buffers[1] = memory.NewBufferBytes(bools)
	}
	return array.MakeFromData(array.NewData(v.typ, rows, buffers, nil, nulls, 0))
}

// fillGaps moves every row to its place.
func (v *Vector) fillGaps() {
	if v.skipped == 0 {
		return
	}
	if v.width > 0 {
		v.data = spread(v.data, v.nulls, v.width, v.skipped)
	} else {
		v.offsets = spread(v.offsets, v.nulls, 1, v.skipped)
	}
	for i, run := range v.nulls {
		from, to := int(run.to-run.skipped), int(run.to)
		clear(v.data[from*v.width : to*v.width])
		for row := from; v.width == 0 && row < to; row++ {
			v.offsets[row] = v.offsets[to]
		}
		v.nulls[i].skipped = 0
	}
	v.skipped = 0
}

// spread makes room for the rows that nulls have skipped, so many in all, where a row has width items.
func spread[T any](items []T, nulls []span, width, rows int) []T {
	end, shift := len(items), rows*width
	items = slices.Grow(items, shift)[:end+shift]
	for _, run := range slices.Backward(nulls) {
		start := int(run.to)*width - shift
		copy(items[start+shift:], items[start:end])
		end = start
		shift -= int(run.skipped) * width
	}
	return items
}
