package normalize

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bargehq/barge/schema"
)

var (
	messyKeys    = []string{"a", "b", "userId", "user_id", "a__b", "a__v_text", "kind", "", "名前", "list", "value"}
	messyScalars = []string{
		`1`, `0`, `-7`, `2.5`, `3.0`, `1e30`, `9007199254740993`, `18446744073709551616`, `true`, `null`, `null`,
		`"x"`, `"7"`, `"007"`, `"yes"`, `""`, `"2031-03-04T05:06:07.123456789Z"`, `"2031-03-05"`, `"a\u0000\ud83d"`,
	}
	messyHints = []string{
		`{}`,
		`{"max_table_nesting": 1}`,
		`{"max_table_nesting": 0}`,
		`{"schema_contract": {"data_type": "discard_row"}}`,
		`{"schema_contract": {"columns": "discard_row", "data_type": "discard_value"}}`,
		`{"schema_contract": {"tables": "discard_row", "columns": "discard_value"}}`,
		`{"schema_contract": {"data_type": "freeze"}}`,
		`{"columns": {"a": {"data_type": "json"}, "b": {"data_type": "decimal", "precision": 6, "scale": 1}}}`,
		`{"table_name": "ev_{kind}", "columns": {"b": {"nullable": true}}}`,
		`{"write_disposition": {"disposition": "merge", "strategy": "upsert"}, "primary_key": "a"}`,
		`{"write_disposition": {"disposition": "merge", "strategy": "scd2"}}`,
	}
)

func messyValue(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(4) > 0 {
		return messyScalars[r.IntN(len(messyScalars))]
	} else if r.IntN(2) == 0 {
		return messyObject(r, depth-1)
	}
	elements := make([]string, r.IntN(4))
	for i := range elements {
		elements[i] = messyValue(r, depth-1)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func messyObject(r *rand.Rand, depth int) string {
	members := make([]string, r.IntN(7))
	for i := range members {
		members[i] = fmt.Sprintf("%q:%s", messyKeys[r.IntN(len(messyKeys))], messyValue(r, depth))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// outcome is all that a load must agree on, with row ids replaced by row numbers.
func (d *dataset) outcome() string {
	numbers := map[string]string{}
	for _, t := range d.schema.Tables {
		for i, row := range d.rows[t.Name] {
			if _, seen := numbers[row[schema.ID]]; !seen {
				numbers[row[schema.ID]] = fmt.Sprint(t.Name, i)
			}
		}
	}
	var tables []string
	for _, t := range d.schema.Tables {
		if len(d.rows[t.Name]) > 0 {
			def, _ := json.Marshal(t)
			tables = append(tables, string(def))
		}
		for i, row := range d.rows[t.Name] {
			tables = append(tables, fmt.Sprint(t.Name, i, numbers[row[schema.Parent]], numbers[row[schema.Root]], row[schema.ListIdx]))
		}
	}
	slices.Sort(tables)
	if d.fault != "" {
		return d.fault
	}
	return fmt.Sprintln(d, "\n", strings.Join(tables, "\n"), d.counts)
}

func firstDifference(got, want string) string {
	wanted := append(strings.Split(want, "\n"), "")
	for i, line := range append(strings.Split(got, "\n"), "") {
		if line != wanted[i] {
			return fmt.Sprintf("got\n%s\nwant\n%s", line, wanted[i])
		}
	}
	return ""
}

func TestChunkSizeAndTimingNeverChangeTheResult(t *testing.T) {
	foreseen := 0
	for seed := range uint64(800) {
		r := rand.New(rand.NewPCG(seed, 1))
		hints := messyHints[r.IntN(len(messyHints))]
		whole, chunked := newDataset(t, "", ""), newDataset(t, "", "")
		whole.job.MaxRejected, chunked.job.MaxRejected, chunked.stale = 100, 100, r
		for run := range 2 {
			if run == 1 || !strings.Contains(hints, "schema_contract") {
				whole.hint(hints)
				chunked.hint(hints)
			}
			lines := make([]string, 1+r.IntN(25))
			for i := range lines {
				lines[i] = messyObject(r, 3)
			}
			want, got := whole.loadLines(len(lines), lines...).outcome(), chunked.loadLines(1+r.IntN(4), lines...).outcome()
			if got != want {
				t.Fatalf("seed %d, run %d, hints %s: %s", seed, run, hints, firstDifference(got, want))
			}
		}
		foreseen += chunked.foreseen
	}
	if foreseen < 100 {
		t.Errorf("only %d chunks stood on a forecast, which shows little", foreseen)
	}
}
