package normalize

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestKeysThatLookAlikeKeepTheirValuesInAnyOrder(t *testing.T) {
	// Keys of each size, that differ in one letter at each place.
	var keys []string
	for size := 1; size <= 2*maxOutlined; size++ {
		keys = append(keys, strings.Repeat("a", size))
		for at := range size {
			keys = append(keys, strings.Repeat("a", at)+"b"+strings.Repeat("a", size-at-1))
		}
	}
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(seed, 1))
		var (
			lines []string
			want  []map[string]string
		)
		for range 300 {
			row := map[string]string{}
			object := func(prefix string) string {
				var members []string
				for _, i := range r.Perm(len(keys))[:1+r.IntN(30)] {
					value := fmt.Sprint(r.IntN(1e6))
					members, row[prefix+keys[i]] = append(members, fmt.Sprintf("%q:%s", keys[i], value)), value
				}
				return strings.Join(members, ",")
			}
			line := fmt.Sprintf(`{"x":{"in":{%s}},"y":{"in":{%s}},%s}`, object("x__in__"), object("y__in__"), object(""))
			lines, want = append(lines, line), append(want, row)
		}
		rows := newDataset(t, "", "").loadLines(100, lines...).rows["t"]
		if len(rows) != len(want) {
			t.Fatalf("seed %d: %d rows, want %d", seed, len(rows), len(want))
		}
		for i, row := range rows {
			maps.DeleteFunc(row, func(name, _ string) bool { return strings.HasPrefix(name, "_dlt") })
			if !maps.Equal(row, want[i]) {
				t.Fatalf("seed %d: %s became %v", seed, lines[i], row)
			}
		}
	}
}
