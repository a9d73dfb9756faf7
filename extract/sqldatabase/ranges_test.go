package sqldatabase

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestEvenCutsMakeFewRangesOfBoundedSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		ranges, maxRows := 1+random.Int64N(maxRanges), 1+random.Int64N(1000)
		span := random.Int64N(2 * ranges * maxRows)
		least := []int64{math.MinInt64, -span / 2, math.MaxInt64 - span}[random.IntN(3)]
		cuts, dense := evenCuts(least, least+span, ranges, maxRows)
		if dense != (span < ranges*maxRows) || int64(len(cuts)) >= ranges {
			t.Fatalf("%d+%d into %d of %d: got %d cuts, %v", least, span, ranges, maxRows, len(cuts), dense)
		}
		first := least
		for _, cut := range append(cuts, strconv.FormatInt(least+span, 10)) {
			last, _ := strconv.ParseInt(cut, 10, 64)
			if dense && (last < first || last-first >= maxRows) {
				t.Fatalf("%d+%d into %d of %d: a range is from %d to %d", least, span, ranges, maxRows, first, last)
			}
			first = last + 1
		}
	}
	if _, dense := evenCuts(math.MinInt64, math.MaxInt64, maxRanges, 1<<40); dense {
		t.Error("all integers pass for dense")
	}
}
