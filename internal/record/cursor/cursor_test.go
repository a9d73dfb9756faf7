package cursor

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// history runs one resource again and again.
type history struct {
	hints  schema.Hints
	stored json.RawMessage
	tagged bool
	last   Outcome
}

func newHistory(t testing.TB, hints string) *history {
	t.Helper()
	var h history
	if err := json.Unmarshal([]byte(hints), &h.hints); err != nil {
		t.Fatal(err)
	}
	return &h
}

// run returns the places of the records that load, which it cuts into chunks of a size.
func (h *history) run(size int, records []string) (kept []int, err error) {
	c, err := Open("r", h.hints, h.stored)
	if err != nil {
		return nil, err
	}
	advance, place := c.Advance(), 0
	for chunk := range slices.Chunk(records, size) {
		filter := c.Filter()
		filter.Tagged = h.tagged
		for _, text := range chunk {
			record, err := jsonscan.Parse([]byte(text))
			if err != nil {
				return nil, err
			}
			if keep, err := filter.Keep(record); err != nil {
				return nil, err
			} else if keep {
				kept = append(kept, place)
			}
			place++
		}
		if part := filter.Part(); part != nil {
			if err := advance.Add(*part); err != nil {
				return nil, err
			}
		}
	}
	if h.last, err = advance.Finish(); err == nil && !c.Bounded() {
		h.stored = h.last.Entry
	}
	return kept, err
}

// values makes records whose field "u" has the values between spaces.
func values(list string) (records []string) {
	for value := range strings.FieldsSeq(list) {
		records = append(records, `{"u":`+value+`}`)
	}
	return records
}

func byU(options string) string {
	return `{"incremental":{"cursor_path":"u"` + strings.TrimSuffix(","+options, ",") + `}}`
}

func TestWhatTheSecondRunLoads(t *testing.T) {
	for _, tt := range []struct {
		name, options, first, second string
		kept                         []int
		to                           string
	}{
		{"skips what is older or loaded", "", `20 10`, `19 20 21`, []int{2}, `21`},
		{"moves down with min", `"last_value_func":"min"`, `40 45`, `41 40 39`, []int{2}, `39`},
		{"keeps its place when nothing comes", "", `5`, ``, nil, `5`},
		{"skips the whole boundary if the start is open", `"range_start":"open"`, `2`, `2.0 3`, []int{1}, `3`},
		{"reloads the boundary if the key is empty", `"primary_key":[]`, `2`, `1 2`, []int{1}, `2`},
		{"leaves out an open end", `"initial_value":2,"end_value":4`, `3`, `1 2 3 4`, []int{1, 2}, `2`},
		{"takes a closed end", `"initial_value":1.5,"end_value":3,"range_end":"closed"`, ``, `1.25 1.5 3 3.25`, []int{1, 2}, `1.5`},
		{"includes records without a value", `"on_cursor_value_missing":"include"`, `5 null`, `null 4`, []int{0}, `5`},
		{"excludes records without a value", `"on_cursor_value_missing":"exclude"`, `5`, `null 6`, []int{1}, `6`},
		{"orders other text by its bytes", "", `"b10"`, `"a" "b9" "é"`, []int{1, 2}, `"é"`},
		{"compares instants across zones", "", `"2025-06-01T12:00:00+02:00"`, `"2025-06-01T11:00:00Z" "2025-06-01T14:00:00+05:00"`, []int{0}, `"2025-06-01T11:00:00Z"`},
		{"keeps nanoseconds", "", `"2025-06-01T00:00:00.000000002Z"`,
			`"2025-06-01T00:00:00.000000001Z" "2025-06-01T00:00:00.000000002Z" "2025-06-01T00:00:00.000000003Z"`, []int{2}, `"2025-06-01T00:00:00.000000003Z"`},
		{"keeps digits above 2^53", "", `9007199254740993`, `9007199254740992 9007199254740993 9007199254740994`, []int{2}, `9007199254740994`},
		{"keeps digits that a double lacks", "", `1700000000.000000002`, `1700000000.000000001 1700000000.000000003`, []int{1}, `1700000000.000000003`},
		{"reopens a window with lag", `"lag":3`, `10`, `10 7 6`, []int{0, 1}, `10`},
		{"never moves back under lag", `"lag":3`, `0`, `-9 -2`, []int{1}, `0`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := newHistory(t, byU(tt.options))
			if _, err := h.run(2, values(tt.first)); err != nil {
				t.Fatal(err)
			}
			kept, err := h.run(2, values(tt.second))
			if to := string(h.last.Move.To); err != nil || !slices.Equal(kept, tt.kept) || to != tt.to {
				t.Errorf("kept %v and moved to %s (%v), want %v and %s", kept, to, err, tt.kept, tt.to)
			}
		})
	}
}

func TestLagKeepsTheFormOfTheValue(t *testing.T) {
	for _, tt := range []struct{ options, last, start string }{
		{`"lag":2.5`, `10`, `7`},
		{`"lag":0.1`, `10.25`, `10.15`},
		{`"lag":3`, `"\uf02612.50"`, `9.5`},
		{`"lag":3,"last_value_func":"min"`, `10`, `13`},
		{`"lag":3600`, `"2031-01-02T00:30:00Z"`, `"2031-01-01T23:30:00Z"`},
		{`"lag":"3h"`, `"2031-01-02 01:30:00.120-05:00"`, `"2031-01-01 22:30:00.120-05:00"`},
		{`"lag":"2d"`, `"\uf0272031-01-02T01:30:00"`, `"2030-12-31T01:30:00"`},
		{`"lag":3`, `"2031-03-03"`, `"2031-02-28"`},
		{`"lag":"1h"`, `"2031-03-03"`, `"2031-03-02"`},
		{`"lag":1`, `"20310301"`, `"20310228"`},
		{`"lag":3,"initial_value":"2031-02-27"`, `"2031-02-28"`, `"2031-02-27"`},
		{`"lag":1,"initial_value":"2031-01-01"`, `"2031-02-10T12:00:00Z"`, `"2031-02-09T00:00:00Z"`},
	} {
		c, err := Open("r", newHistory(t, byU(tt.options)).hints, []byte(`{"last_value":`+tt.last+`}`))
		if err != nil || string(c.Range().Start) != tt.start {
			t.Fatalf("%s from %s: %v, want a start at %s; cursor is %+v", tt.options, tt.last, err, tt.start, c)
		}
	}
}

func TestFaultsAreFinalAndSayWhatToDo(t *testing.T) {
	for _, tt := range []struct{ options, first, second, want string }{
		{"", ``, `null`, "on_cursor_value_missing"},
		{"", `1`, `"two"`, `"two", which cannot be compared with 1`},
		{"", ``, `1 "two"`, "cannot be compared"},
		{"", ``, `[1]`, "neither a number nor a string"},
		{"", ``, `1e999`, "not a finite number"},
		{`"end_value":3`, ``, ``, "needs an initial_value"},
		{`"initial_value":4,"end_value":3`, ``, ``, "swap them"},
		{`"lag":"soon"`, ``, ``, "such as 90m"},
		{`"lag":-1`, ``, ``, "positive"},
		{`"lag":"3h"`, `1`, ``, "give lag as a number"},
		{`"lag":1`, `"abc"`, ``, "remove lag"},
	} {
		for _, size := range []int{1, 2} {
			h := newHistory(t, byU(tt.options))
			_, err := h.run(size, values(tt.first))
			if err == nil {
				_, err = h.run(size, values(tt.second))
			}
			if fault.Of(err) == "" || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("%+v gave %v", tt, err)
			}
		}
	}
}

func TestRowOrderSaysWhenToStop(t *testing.T) {
	for _, tt := range []struct {
		options, record string
		done            bool
	}{
		{`"row_order":"desc","initial_value":5`, `{"u":5}`, false},
		{`"row_order":"desc","initial_value":5`, `{"u":4}`, true},
		{`"row_order":"asc","initial_value":5`, `{"u":4}`, false},
		{`"row_order":"asc","initial_value":5,"end_value":7`, `{"u":7}`, true},
		{`"initial_value":5`, `{"u":4}`, false},
	} {
		c, _ := Open("r", newHistory(t, byU(tt.options)).hints, nil)
		record, _ := jsonscan.Parse([]byte(tt.record))
		filter := c.Filter()
		if _, err := filter.Keep(record); err != nil || filter.Done() != tt.done {
			t.Errorf("%+v: done is %t (%v)", tt, filter.Done(), err)
		}
	}
}

func TestStateStaysBoundedWhenRecordsCrowdTheNewestValue(t *testing.T) {
	records := make([]string, maxBoundary+1)
	for i := range records {
		records[i] = fmt.Sprintf(`{"u":1,"a":%d,"b":0}`, i)
	}
	const hints = `{"primary_key":["a","b"],"incremental":{"cursor_path":"u"},"write_disposition":`
	appends := newHistory(t, hints+`"append"}`)
	if _, err := appends.run(60_000, records); fault.Of(err) == "" || !strings.Contains(err.Error(), "finer cursor") {
		t.Errorf("an append gave %v", err)
	}
	if _, err := appends.run(len(records), append(records, `{"u":2,"a":0,"b":0}`)); err != nil {
		t.Errorf("a crowd below the newest value gave %v", err)
	}
	merges := newHistory(t, hints+`"merge"}`)
	if _, err := merges.run(len(records), records); err != nil || merges.last.Warning == "" || len(merges.stored) > 200 {
		t.Fatalf("a merge gave %v, the warning %q and %d bytes of state", err, merges.last.Warning, len(merges.stored))
	}
	if kept, _ := merges.run(1, records[:3]); len(kept) != 3 {
		t.Errorf("the next merge kept %v, want all", kept)
	}
}

func TestChunkSizeChangesNothing(t *testing.T) {
	options := []string{
		`{"incremental":{"cursor_path":"u"}}`,
		`{"incremental":{"cursor_path":"u","last_value_func":"min"},"primary_key":"id"}`,
		`{"incremental":{"cursor_path":"u"},"primary_key":"id","write_disposition":"merge"}`,
		`{"incremental":{"cursor_path":"u","lag":1}}`,
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		hints := options[random.IntN(len(options))]
		whole, cut := newHistory(t, hints), newHistory(t, hints)
		for range 4 {
			records := make([]string, random.IntN(12))
			for i := range records {
				records[i] = fmt.Sprintf(`{"id":%d,"u":%d%s,"v":%d}`, random.IntN(4), random.IntN(5), []string{"", ".0"}[random.IntN(2)], random.IntN(2))
			}
			want, _ := whole.run(100, records)
			got, err := cut.run(1+random.IntN(3), records)
			if err != nil || !slices.Equal(got, want) || string(cut.stored) != string(whole.stored) {
				t.Fatalf("seed %d: in chunks %v %s (%v), whole %v %s", seed, got, cut.stored, err, want, whole.stored)
			}
		}
	}
}

func TestPathsFindTheFirstMatch(t *testing.T) {
	record, _ := jsonscan.Parse([]byte(`{"a":{"b":1,"c.d":2},"l":[{"x":3},{"y":4},5],"updated at":6,"$ref":7,"0":8}`))
	for path, want := range map[string]string{
		"a.b": "1", "$.a.b": "1", "a.'c.d'": "2", `$["a"]['c.d']`: "2", "l[0].x": "3", "l[*].y": "4", "l[-1]": "5", "l.[1].y": "4",
		"$..y": "4", "*.b": "1", "updated at": "6", "$ref": "7", "0": "8", "a.z": "", "l[3]": "", "a[0]": "",
	} {
		p, err := parsePath(path)
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
		got := ""
		if found, ok := p.First(record); ok {
			got = string(found.Raw())
		}
		if got != want {
			t.Errorf("%s finds %q, want %q", path, got, want)
		}
	}
	for _, path := range []string{"", "a.", "l[?(]", "'a"} {
		if _, err := parsePath(path); err == nil {
			t.Errorf("%q is taken for a path", path)
		}
	}
}

func FuzzOpenTakesAnyPathValueAndLag(f *testing.F) {
	f.Add("$..a[*].'b'", `"2031-01-02T01:30:00.5+0100"`, `"3h"`)
	f.Add("u", `"2031-01-02 01"`, `1e300`)
	f.Add("u", `"\uf0261e-9"`, `0.5`)
	f.Fuzz(func(t *testing.T, path, last, lag string) {
		hints := schema.Hints{Incremental: &schema.Incremental{CursorPath: path, Lag: []byte(lag)}}
		c, err := Open("r", hints, []byte(`{"last_value":`+last+`}`))
		if err != nil {
			return
		}
		if start := c.Range().Start; start != nil && !json.Valid(start) {
			t.Errorf("the start is %s", start)
		}
	})
}

func BenchmarkKeepSortedTimestamps(b *testing.B) {
	c, _ := Open("r", newHistory(b, byU(`"initial_value":"2020-01-01T00:00:00Z"`)).hints, nil)
	filter, text := c.Filter(), []byte(`{"id":1,"name":"a name of some length","u":"2031-01-02T01:30:00.000000000Z"}`)
	var scanner jsonscan.Scanner
	for b.Loop() {
		for i := len(text) - 4; ; i-- { // the next nanosecond
			if text[i]++; text[i] <= '9' {
				break
			}
			text[i] = '0'
		}
		record, _ := scanner.Parse(text)
		if keep, err := filter.Keep(record); !keep {
			b.Fatal(err)
		}
	}
}
