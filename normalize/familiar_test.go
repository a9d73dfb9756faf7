package normalize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/record/cursor"
)

// trace normalizes a piece, and returns all that comes of it: batches with their ids, the
// result and the cursor. Unless it walks, every record goes the long way.
func (d *dataset) trace(piece extract.Piece, walks bool) (outcome string, walked int) {
	d.t.Helper()
	var lines []string
	n := New(d.nextJob(), func(table string, batch arrow.RecordBatch) error {
		if !d.job.Sketch {
			lines = append(lines, fmt.Sprint(table, batch.Schema().Fields()))
			for _, row := range rowsOf(batch) {
				lines = append(lines, fmt.Sprintf("%q", row))
			}
		}
		return nil
	})
	defer n.Close()
	n.budget = cmp.Or(d.budget, n.budget)
	if !walks {
		n.patience.debt = math.MaxInt32
	}
	resource := Resource{Name: "t", Hints: d.hints}
	if d.hints.Incremental != nil {
		own, err := cursor.Open("t", d.hints, nil)
		if err != nil {
			d.t.Fatal(err)
		}
		resource.Filter = own.Filter()
	}
	if err := n.Add(resource, piece); err != nil && !errors.Is(err, ErrStopped) {
		d.t.Fatal(err)
	}
	result, err := n.Finish()
	if err != nil {
		d.t.Fatal(err)
	}
	parts := []any{result}
	if resource.Filter != nil {
		parts = append(parts, resource.Filter.Part())
	}
	text, err := json.Marshal(parts)
	if err != nil {
		d.t.Fatal(err)
	}
	return strings.Join(append(lines, string(text)), "\n"), n.patience.successes
}

func (d *dataset) compareWays(piece extract.Piece) (difference string, walked int) {
	d.t.Helper()
	got, walked := d.trace(piece, true)
	if want, _ := d.trace(piece, false); got != want {
		return firstDifference(got, want), walked
	}
	return "", walked
}

func TestWhichRecordsAreWalked(t *testing.T) {
	const seen = `{"id":1,"at":"2031-03-04T05:06:07Z","price":1.5,"ok":true,"note":"x","none":null,"größe":1,"gr\u00f6\u00df":1,` +
		`"a_key_too_long_to_be_guessed":1,"user":{"name":"x"},"userName":"x","tags":["x"],"lines":[{"n":1}],"empty":[]}` +
		"\n" + `{"user_name":"x","Tags":["x"],"two":[{"a":[{"b":[1]}]},{"a":{"b":[1]}}]}`
	for record, isWalked := range map[string]bool{
		`{}`: true,
		`{"id":2,"at":"2031-03-04 05:06:07+01:00","price":2.5,"ok":false,"note":"y","none":null}`: true,
		`{"lines":[{"n":2},{}],"tags":["y",null],"user":{"name":null},"empty":[]}`:                true,
		"{ \"id\" : -2 ,\r\n\t\"tags\" : [ \"y\" , \"z\" ] , \"user\" : { } }":                    true,
		`{"note":"two\nlines, 東京 \ud83d\udea2","größe":2,"gr\u00f6\u00df":2}`:                     true,
		`{"id":9223372036854775807,"price":3,"a_key_too_long_to_be_guessed":0}`:                   true,
		`{"id":null,"user":null,"lines":null}`:                                                    true,
		`{"new":1}`:                                                                               false,
		`{"user":{"new":1}}`:                                                                      false,
		`{"none":1}`:                                                                              false,
		`{"empty":[1]}`:                                                                           false,
		`{"id":"x"}`:                                                                              false,
		`{"id":2.5}`:                                                                              false,
		`{"id":9223372036854775808}`:                                                              false,
		`{"price":9007199254740993}`:                                                              false,
		`{"note":"\u0000"}`:                                                                       false,
		`{"note":"\ud83d"}`:                                                                       false,
		`{"id":2,"id":3}`:                                                                         false,
		`{"user":{},"user":{}}`:                                                                   false,
		`{"userName":"y","user_name":null}`:                                                       false,
		`{"tags":["y"],"Tags":["z"]}`:                                                             false,
		`{"two":[{"a":{"b":[2]}},{"a":[{"b":[3]}]}]}`:                                             false,
		`{"tags":[["y"]]}`:                                                                        false,
		`{"lines":[{"n":2}],"id":02}`:                                                             false,
		`{"id":2,}`:                                                                               false,
		`{"tags":["y",]}`:                                                                         false,
		`{"note":"` + strings.Repeat("y", maxFamiliarSize) + `"}`:                                 false,
		"{\"note\":\"\xff\"}":                                                                     false,
		`{"lines":[{"n":2}`:                                                                       false,
	} {
		d := newDataset(t, "", "")
		d.job.MaxRejected = 1
		difference, walked := d.compareWays(extract.Piece{JSON: []byte(seen + "\n" + record), Lines: true})
		if difference != "" || (walked == 1) != isWalked {
			t.Errorf("%.80s: walked %d records: %s", record, walked, difference)
		}
	}
}

func TestWalksThatGiveUpAreRare(t *testing.T) {
	for _, tt := range []struct{ rows, columns, most int }{{1, 10, 700}, {1, 1000, 200}, {10_000, 10, 20}} {
		var p patience
		walks := 0
		for range 10_000 {
			if p.allowsWalk() {
				walks++
				p.lose(tt.rows, []*table{{typed: make([]*column, tt.columns)}})
			}
		}
		if walks < tt.most/2 || walks > tt.most {
			t.Errorf("%+v: %d of 10,000 records were tried", tt, walks)
		}
	}
}

func TestAFamiliarRecordCannotPassALimit(t *testing.T) {
	if keys := maxFamiliarSize / len(`"":0,`); keys > maxKeys || maxFamiliarSize > extract.MaxRecordSize {
		t.Errorf("a walk may take %d keys and %d bytes", keys, maxFamiliarSize)
	}
}

var walkHints = append([]string{
	`{}`, `{}`, `{}`, `{}`,
	`{"write_disposition": "merge", "primary_key": "a"}`,
	`{"write_disposition": "merge", "merge_key": "b", "columns": {"kind": {"hard_delete": true}, "a": {"dedup_sort": "desc"}}}`,
	`{"columns": {"a": {"nullable": false}, "b": {"data_type": "text", "precision": 2}, "kind": {"data_type": "bigint", "precision": 8}}}`,
	`{"schema_contract": {"columns": "freeze"}}`,
	`{"incremental": {"cursor_path": "a", "on_cursor_value_missing": "include"}}`,
	`{"incremental": {"cursor_path": "a", "on_cursor_value_missing": "exclude"}}`,
	`{"incremental": {"cursor_path": "user_id", "initial_value": 7, "on_cursor_value_missing": "exclude"}, "primary_key": "a"}`,
	`{"incremental": {"cursor_path": "b.a", "on_cursor_value_missing": "include"}}`,
}, messyHints...)

var usualScalars = [][]string{
	{`0`, `7`, `-7`, `12`, `1234567`, `12345678`, `9007199254740993`},
	{`2.5`, `-0.0`, `-0`, `3`, `1E3`, `NaN`, `999999999999999`},
	{`true`, `false`},
	{`""`, `"x"`, `"größe"`, `"a\"b\\"`, `"\ud83d\udea2"`, `"\uf0261.5"`, `"a text of more than thirty-two bytes, with\ta tab late in it"`},
	{`"2031-03-04T05:06:07Z"`, `"2031-03-04T05:06:07.123456+01:00"`},
}

// usualValues returns a maker of values that are alike, but for a few that are messy.
func usualValues(r *rand.Rand, depth int) func() string {
	var usual func() string
	switch kind := r.IntN(9); {
	case depth > 0 && kind < 2:
		usual = usualObjects(r, depth-1)
	case depth > 0 && kind < 4:
		element := usualValues(r, depth-1)
		usual = func() string {
			elements := make([]string, r.IntN(4))
			for i := range elements {
				elements[i] = element()
			}
			return "[" + strings.Join(elements, usualSpace(r)+","+usualSpace(r)) + "]"
		}
	default:
		scalars := usualScalars[r.IntN(len(usualScalars))]
		usual = func() string { return scalars[r.IntN(len(scalars))] }
	}
	return func() string {
		if r.IntN(60) == 0 {
			return messyValue(r, 2)
		}
		return usual()
	}
}

func usualObjects(r *rand.Rand, depth int) func() string {
	allKeys := append([]string{"A", `\u0061`, "_dlt_id", "_dlt_root_id", "a_key_too_long_to_be_guessed"}, messyKeys...)
	keys, values := []string{"a"}, []func() string{usualValues(r, 0)}
	for range r.IntN(6) {
		keys, values = append(keys, allKeys[r.IntN(len(allKeys))]), append(values, usualValues(r, depth))
	}
	return func() string {
		var members []string
		for i, key := range keys {
			if r.IntN(8) > 0 {
				members = append(members, `"`+key+`"`+usualSpace(r)+":"+usualSpace(r)+values[i]())
			}
		}
		if r.IntN(4) == 0 {
			r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		}
		return "{" + usualSpace(r) + strings.Join(members, ","+usualSpace(r)) + usualSpace(r) + "}"
	}
}

func usualSpace(r *rand.Rand) string { return []string{" ", "\t ", "", "", "", "", "", ""}[r.IntN(8)] }

func usualLines(r *rand.Rand, record func() string) []byte {
	var lines [][]byte
	for range 40 {
		line := []byte(record())
		if r.IntN(40) == 0 {
			const damage = "\"\\,:{}[]0-.e \x00\xff"
			line[r.IntN(len(line))] = damage[r.IntN(len(damage))]
		}
		lines = append(lines, line)
	}
	return bytes.Join(lines, []byte("\n"))
}

func TestAWalkGivesWhatTheLongWayDoes(t *testing.T) {
	total := 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 2))
		record, hints := usualObjects(r, 3), walkHints[r.IntN(len(walkHints))]
		d := newDataset(t, "", hints)
		d.job.MaxRejected, d.job.Capabilities.RejectsNUL = 100, r.IntN(2) == 0
		if r.IntN(2) == 0 { // contracts hold only for a table that has rows
			d.load(extract.Piece{JSON: usualLines(r, record), Lines: true})
		}
		d.job.MaxRejected, d.job.Sketch = []int64{100, 100, 100, 0}[r.IntN(4)], r.IntN(8) == 0
		d.budget = []int{0, 0, 300, 5000}[r.IntN(4)]
		difference, walked := d.compareWays(extract.Piece{JSON: usualLines(r, record), Lines: true, Tagged: r.IntN(4) == 0})
		if difference != "" {
			t.Fatalf("seed %d, hints %s: %s", seed, hints, difference)
		}
		total += walked
	}
	if total < 10_000 {
		t.Errorf("only %d records were walked, which shows little", total)
	}
}

func FuzzAWalkGivesWhatTheLongWayDoes(f *testing.F) {
	for seed := range uint64(len(walkHints)) {
		r := rand.New(rand.NewPCG(seed, 3))
		record := usualObjects(r, 2)
		f.Add(uint8(seed), record(), record())
	}
	f.Fuzz(func(t *testing.T, hints uint8, first, second string) {
		d := newDataset(t, "", walkHints[int(hints)%len(walkHints)])
		d.job.MaxRejected = 100
		lines := strings.Repeat(first+"\n"+second+"\n", 2)
		if difference, _ := d.compareWays(extract.Piece{JSON: []byte(lines), Lines: true}); difference != "" {
			t.Error(difference)
		}
	})
}
