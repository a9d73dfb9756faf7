package columnar

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestBoundsOfTextsThatStartAlike(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		start := strings.Repeat([]string{"\x00", "a", "\xff"}[r.IntN(3)], r.IntN(20))
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		var texts []string
		for range 1 + r.IntN(1<<r.IntN(9)) {
			text := start[:len(start)-r.IntN(min(len(start), 2)+1)]
			for range r.IntN(4) {
				text += []string{"\x00", "a", "\xff"}[r.IntN(3)]
			}
			if r.IntN(2) == 0 { // a null keeps the bytes that it had before it was masked
				builder.AppendValues([]string{[]string{"", "\x00", strings.Repeat("\xff", 30)}[r.IntN(3)]}, []bool{false})
			}
			builder.Append(text)
			texts = append(texts, text)
		}
		values := builder.NewStringArray()
		least, greatest := extremes(values)
		if values.IsNull(least) || values.Value(least) != slices.Min(texts) || values.Value(greatest) != slices.Max(texts) {
			t.Fatalf("%q has the bounds %q and %q", texts, values.Value(least), values.Value(greatest))
		}
	}
}

func TestBoundsOfBooleans(t *testing.T) {
	const rows = 4
	for pattern := range 1 << (2 * rows) {
		builder := array.NewBooleanBuilder(memory.DefaultAllocator)
		has := map[bool]bool{}
		for row := range rows {
			value, isValid := pattern>>row&1 == 1, pattern>>(rows+row)&1 == 1
			builder.AppendValues([]bool{value}, []bool{isValid})
			has[value] = has[value] || isValid
		}
		values := builder.NewBooleanArray()
		if values.NullN() == rows {
			continue
		}
		least, greatest := extremes(values)
		if values.IsNull(least) || values.IsNull(greatest) || values.Value(least) == has[false] || values.Value(greatest) != has[true] {
			t.Errorf("%v has its bounds in rows %d and %d", values, least, greatest)
		}
	}
}
