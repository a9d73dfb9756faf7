package columnar

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/snappy"
)

func textsOf(texts []string, valid []bool) arrow.Array {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(texts, valid)
	return builder.NewArray()
}

// risingTexts mostly counts up or repeats, and now and then jumps at any byte.
func risingTexts(r *rand.Rand, count int) []string {
	text, repeats := make([]byte, 8+r.IntN(9)), r.IntN(10)
	texts := make([]string, count)
	for i := range texts {
		place := len(text) - 1
		if r.IntN(30) == 0 {
			place = 1 + r.IntN(place)
		}
		for isRepeat := r.IntN(10) < repeats; !isRepeat; place-- {
			if text[place]++; text[place] != 0 {
				clear(text[place+1:])
				break
			}
		}
		texts[i] = string(text)
	}
	return texts
}

func TestAPageOfASeriesIsSnappyForThePlainPage(t *testing.T) {
	r, found := rand.New(rand.NewPCG(7, 8)), 0
	for range 2000 {
		all := textsOf(risingTexts(r, 3+r.IntN(1<<r.IntN(11))), nil)
		column := slotsOf(array.NewSlice(all, r.Int64N(2), int64(all.Len())))
		column.series = seriesOf(column.values)
		if !column.isSeries() {
			continue
		}
		found++
		from := r.IntN(column.values.Len())
		to := from + 1 + r.IntN(column.values.Len()-from)
		packed, size := column.series.appendSnappy(nil, column.appendLevels(nil, from, to), from, to)
		got, err := snappy.DecodeStrict(nil, packed)
		if want := appendPage(nil, column, from, to); err != nil || !bytes.Equal(got, want) || size != len(want) {
			t.Fatalf("got %x of size %d, want %x: %v", got, size, want, err)
		}
	}
	if found < 1800 {
		t.Errorf("only %d columns were series", found)
	}
}

func TestWhatIsNoSeries(t *testing.T) {
	for name, values := range map[string]arrow.Array{
		"no rows":              textsOf(nil, nil),
		"a fall in the front":  textsOf([]string{"b0000000000000", "b0000000000000", "b0000000000000", "b0000000000000", "b0000000000000", "b0000000000000", "a0000000000000"}, nil),
		"a fall in the end":    textsOf([]string{"00000000000001", "00000000000003", "00000000000002"}, nil),
		"sizes that even out":  textsOf([]string{"000000000", "0000000000", "00000000"}, nil),
		"a null that has text": textsOf([]string{"000000001", "000000002"}, []bool{true, false}),
		"too short":            textsOf([]string{"0000001", "0000002"}, nil),
		"too long":             textsOf([]string{"00000000100000000", "00000000000000000"}, nil),
		"little in common":     textsOf([]string{"aaaaaaaa", "bbbbbbbb", "cccccccc"}, nil),
	} {
		if (slots{series: seriesOf(values)}).isSeries() {
			t.Errorf("%s: taken for a series", name)
		}
	}
}

func TestASeriesOfSeveralPagesReadsBackWithItsBounds(t *testing.T) {
	texts := risingTexts(rand.New(rand.NewPCG(9, 10)), 150_000)
	values := textsOf(texts, nil)
	if !(slots{series: seriesOf(values)}).isSeries() {
		t.Fatal("the column is no series")
	}
	fields := arrow.NewSchema([]arrow.Field{{Name: "id", Type: values.DataType(), Nullable: true}}, nil)
	f := sure(EncodeParquet(array.NewRecordBatch(fields, []arrow.Array{values}, int64(len(texts)))))
	if got := sure(sure(f.reader(t.Context(), 0, 0))(len(texts))); !array.Equal(got, values) {
		t.Error("the texts differ")
	}
	stats := f.Footer.RowGroups[0].Columns[0].MetaData.Statistics
	if string(stats.MinValue) != slices.Min(texts) || string(stats.MaxValue) != slices.Max(texts) {
		t.Errorf("the bounds are %q and %q", stats.MinValue, stats.MaxValue)
	}
}
