package columnar

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func intBatch(rows int, value func(row int) (int64, bool)) arrow.RecordBatch {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for row := range rows {
		n, isValid := value(row)
		builder.AppendValues([]int64{n}, []bool{isValid})
	}
	fields := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	return array.NewRecordBatch(fields, []arrow.Array{builder.NewArray()}, int64(rows))
}

// readsBackFinal reports whether the file of a batch has a dictionary.
func readsBackFinal(t *testing.T, batch arrow.RecordBatch, want arrow.Array) bool {
	t.Helper()
	var data bytes.Buffer
	if err := WriteFinal(&data, batch); err != nil {
		t.Fatal(err)
	}
	f := sure(OpenParquet(bytes.NewReader(data.Bytes()), int64(data.Len())))
	if got := sure(sure(f.reader(t.Context(), 0, 0))(want.Len())); !array.Equal(got, want) {
		t.Fatalf("a column of %d rows differs", want.Len())
	}
	return Chunk{File: f}.hasDictionary()
}

func TestIntegersReadBackFromADictionary(t *testing.T) {
	r, found := rand.New(rand.NewPCG(11, 12)), 0
	for range 200 {
		rows, nulls := 20+r.IntN(1<<r.IntN(18)), []float64{0, 0, 0.3, 0.95}[r.IntN(4)]
		span := 1 + r.Int64N(int64(1+rows/8>>r.IntN(10)))
		least := []int64{0, -3, math.MinInt64, math.MaxInt64 - span + 1}[r.IntN(4)]
		batch := intBatch(rows, func(int) (int64, bool) {
			if r.Float64() < nulls {
				return r.Int64(), false // a null may hold any bits
			}
			return least + r.Int64N(span), true
		})
		slice := batch.NewSlice(r.Int64N(10), int64(rows))
		if readsBackFinal(t, slice, slice.Column(0)) {
			found++
		}
		readsBackFinal(t, sparse(batch), batch.Column(0))
	}
	if found < 120 {
		t.Errorf("only %d columns had a dictionary", found)
	}
}

func TestAPageOfADictionaryMayHaveOnlyNulls(t *testing.T) {
	const rows = pageSize / 8
	batch := intBatch(3*rows, func(row int) (int64, bool) { return int64(row % 5), row/rows != 1 })
	if !readsBackFinal(t, batch, batch.Column(0)) {
		t.Error("the column has no dictionary")
	}
}

func TestIntegersThatLieFarApartHaveNoDictionary(t *testing.T) {
	for _, ends := range [][2]int64{{0, 1000}, {math.MinInt64, math.MaxInt64}, {-1, math.MaxInt64}} {
		batch := intBatch(1000, func(row int) (int64, bool) { return ends[row%2], true })
		if readsBackFinal(t, batch, batch.Column(0)) {
			t.Errorf("%d have a dictionary", ends)
		}
	}
}
