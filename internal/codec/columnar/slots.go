package columnar

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// slots is a column on its way into Parquet. Each of its values is one row,
// unless the column is run-end encoded: then a null may stand for many.
type slots struct {
	values arrow.Array
	// ends has the row after each value, or is nil.
	ends []int32
	// At most one of these is set, if the values are to be written in its way.
	series     series
	dictionary dictionary
}

func (s slots) isSeries() bool { return s.series.size > 0 }

func (s slots) hasDictionary() bool { return s.dictionary.size > 0 }

func slotsOf(column arrow.Array) slots {
	if runs, ok := column.(*array.RunEndEncoded); ok {
		return slots{values: runs.Values(), ends: runs.RunEndsArr().(*array.Int32).Int32Values()}
	}
	return slots{values: column}
}

func valueType(typ arrow.DataType) arrow.DataType {
	if runs, ok := typ.(*arrow.RunEndEncodedType); ok {
		return runs.Encoded()
	}
	return typ
}

// row returns the first row of a slot. That of the slot after the last is the number of rows.
func (s slots) row(slot int) int {
	if s.ends == nil || slot == 0 {
		return slot
	}
	return int(s.ends[slot-1])
}

// appendLevels appends the definition levels of some slots as one run: repeated where
// all rows are alike, else bit-packed, which is Arrow's validity bitmap as it stands.
func (s slots) appendLevels(page []byte, from, to int) []byte {
	start, rows := len(page), s.row(to)-s.row(from)
	page = append(page, 0, 0, 0, 0)
	switch s.values.NullN() {
	case 0:
		page = append(binary.AppendUvarint(page, uint64(rows)<<1), 1)
	case s.values.Len():
		page = append(binary.AppendUvarint(page, uint64(rows)<<1), 0)
	default:
		size := (rows + 7) / 8
		page = append(binary.AppendUvarint(page, uint64(size)<<1|1), make([]byte, size)...)
		s.markValid(page[len(page)-size:], from, to)
	}
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-4))
	return page
}

func (s slots) markValid(rows []byte, from, to int) {
	valid, first := s.values.NullBitmapBytes(), s.values.Data().Offset()
	if s.ends == nil {
		bitutil.CopyBitmap(valid, first+from, to-from, rows, 0)
		return
	}
	firstRow := s.row(from)
	for slot := from; slot < to; slot++ {
		row := uint(s.row(slot) - firstRow)
		rows[row/8] |= byte(validity{valid, first}.bit(slot)) << (row % 8)
	}
}
