package jsonscan

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestAWideSkipStopsAtEverySpecialByte(t *testing.T) {
	for c := range 256 {
		isSpecial := c < ' ' || c == '"' || c == '\\' || c >= 0x80
		for place := range 70 {
			data := bytes.Repeat([]byte{'x'}, 140)
			data[place], data[100] = byte(c), '"'
			want := 100
			if isSpecial {
				want = place
			}
			if got := skipPlainWide(data, min(place, 3)); got != want {
				t.Fatalf("byte %#x at %d: stopped at %d", c, place, got)
			}
		}
	}
}

func TestAWideSkipStaysInsideItsInput(t *testing.T) {
	room := bytes.Repeat([]byte{'x'}, 200)
	for size := range 100 {
		for from := range size + 1 {
			if got := skipPlainWide(room[:size], from); got < from || got > size || got <= size-32 {
				t.Fatalf("from %d of %d: stopped at %d", from, size, got)
			}
		}
	}
}

func TestALeadIsFoundByItsOwnBytesAlone(t *testing.T) {
	data := []byte(strings.Repeat("abcdefg", 5))
	for size := 1; size <= LeadRoom; size++ {
		var lead Lead
		if !lead.Set(data, 2, 2+size) || lead.Size() != size {
			t.Fatalf("a lead of %d bytes was not set", size)
		}
		for changed := range LeadRoom {
			text := [LeadRoom]byte(data[2:])
			text[changed]++
			if lead.Starts(&text) != (changed >= size) {
				t.Errorf("a lead of %d bytes, with byte %d changed: found is %t", size, changed, lead.Starts(&text))
			}
		}
	}
	if lead := new(Lead); lead.Set(data, 0, LeadRoom+1) || lead.Set(data, 20, 21) {
		t.Error("a lead was set that is too long, or too near the end")
	}
}

func FuzzShortIntAgreesWithStrconv(f *testing.F) {
	for _, seed := range []string{"0", "7", "1234567", "9999999", "12345678", "01", "-1", "1.5", "1e3", "1E3", "12:", "12/", "1\xff", "\xb1", ""} {
		f.Add(seed + ",       ")
	}
	f.Add("12,")
	short := regexp.MustCompile(`^(0|[1-9]\d{0,6})[^\d.eE]`)
	f.Fuzz(func(t *testing.T, text string) {
		digits := ""
		if match := short.FindStringSubmatch(text); match != nil && len(text) >= 8 {
			digits = match[1]
		}
		want, _ := strconv.ParseInt(digits, 10, 64)
		if got, size := ShortInt([]byte(text)); got != want || size != len(digits) {
			t.Errorf("ShortInt(%q) = %d, %d", text, got, size)
		}
	})
}
