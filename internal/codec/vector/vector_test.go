package vector

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

func TestEveryValueStaysInItsRow(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		var numbers, words Vector
		numbers.Reset(arrow.PrimitiveTypes.Int64)
		words.Reset(arrow.BinaryTypes.String)
		var want []string // "" is null
		for range 40 {
			switch r.IntN(8) {
			case 0:
				want = want[:len(want)-r.IntN(min(len(want), 40)+1)]
				numbers.Truncate(len(want))
				words.Truncate(len(want))
			case 1, 2, 3:
				want = append(want, make([]string, r.IntN(3*MinGap))...)
			case 4:
				for _, v := range []*Vector{&numbers, &words} {
					values := []func(int) arrow.Array{v.Array, v.Runs}[r.IntN(2)](len(want))
					for row, value := range want {
						if values.ValueStr(row) != cmp.Or(value, array.NullValueStr) {
							t.Fatalf("seed %d: row %d of %v should be %q", seed, row, values, value)
						}
					}
				}
			default:
				n := r.IntN(1000)
				numbers.Set64(len(want), uint64(n))
				words.SetBytes(len(want), fmt.Append(nil, n))
				want = append(want, strconv.Itoa(n))
			}
		}
	}
}

func TestASparseColumnStoresOneNullBetweenItsValues(t *testing.T) {
	var v Vector
	v.Reset(arrow.PrimitiveTypes.Int64)
	rows := []int{1000, 1003, 1010, 1100, 1105}
	for _, row := range rows {
		v.Set64(row, 1)
	}
	if stored := v.Runs(v.Len()).(*array.RunEndEncoded).Values().Len(); stored != 2*len(rows) {
		t.Errorf("%d values are stored for %d", stored, len(rows))
	}
}
