package normalize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/schema"
)

// dataset plays the coordinator and the destination for resource t.
type dataset struct {
	t      testing.TB
	schema *schema.Schema
	job    Job
	hints  schema.Hints
	// stale, if set, has chunks normalized against an older schema first, or against a forecast from one.
	stale *rand.Rand
	// foreseen counts the chunks that had such a forecast, and stood.
	foreseen int
	// budget, if set, replaces the default, and oneChunk puts all pieces of a load in one.
	budget   int
	oneChunk bool

	rows     map[string][]map[string]string
	warnings map[string]int64
	counts   [3]int64 // rejected, discarded rows, discarded values
	fault    string
	variants []string
}

func newDataset(t testing.TB, naming, hints string) *dataset {
	t.Helper()
	names, err := schema.NewNaming(schema.NamingSpec{Base: cmp.Or(naming, "snake_case")}, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	d := &dataset{t: t, schema: schema.New("s", naming), job: Job{Pipeline: "p", LoadID: "1.0", Naming: names}}
	d.job.Capabilities = destinations.Capabilities{FoldsCase: true, Strategies: []schema.Strategy{schema.DeleteInsert, schema.Upsert, schema.SCD2}}
	d.hint(hints)
	return d
}

func (d *dataset) hint(hints string) {
	d.t.Helper()
	d.hints = schema.Hints{}
	err := json.Unmarshal([]byte(cmp.Or(hints, "{}")), &d.hints)
	if err == nil && !d.hints.Dispatches() {
		err = d.schema.Apply("t", "t", d.hints, d.job.Naming)
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

// loadLines runs a load with size lines to a chunk.
func (d *dataset) loadLines(size int, lines ...string) *dataset {
	var pieces []extract.Piece
	for chunk := range slices.Chunk(lines, size) {
		origin := extract.Origin{Name: "in.jsonl", Line: int64(len(pieces)*size + 1)}
		pieces = append(pieces, extract.Piece{JSON: []byte(strings.Join(chunk, "\n")), Lines: true, Origin: origin})
	}
	return d.load(pieces...)
}

// load runs a load with a chunk for each piece.
func (d *dataset) load(pieces ...extract.Piece) *dataset {
	d.t.Helper()
	d.rows, d.warnings, d.counts, d.fault = map[string][]map[string]string{}, map[string]int64{}, [3]int64{}, ""
	d.job.Start = d.schema.Clone()
	history := []*schema.Schema{d.job.Start}
	d.variants = nil
	size := 1
	if d.oneChunk {
		size = len(pieces)
	}
	chunks := slices.Collect(slices.Chunk(pieces, size))
	for i, chunk := range chunks {
		base, isForecast := history[len(history)-1], false
		if d.stale != nil {
			merged := d.stale.IntN(len(history))
			base = history[merged]
			if d.stale.IntN(2) == 0 {
				base, isForecast = d.forecast(base, chunks[merged:i])
			}
		}
		result, rows := d.normalize(i, base, chunk)
		holds := !isForecast || proposal.CameTrue(base, d.schema)
		if holds {
			holds, _ = Merge(d.schema, result.Proposal, true)
		}
		if holds && isForecast {
			d.foreseen++
		}
		if !holds {
			result, rows = d.normalize(i, d.schema, chunk)
			if holds, _ = Merge(d.schema, result.Proposal, true); !holds {
				d.t.Fatalf("chunk %d does not hold against the schema that it was normalized with", i)
			}
		}
		if p := result.Proposal; p != nil && p.Fault != nil {
			d.fault, d.schema = p.Fault.Message, d.job.Start
			return d
		}
		history = append(history, d.schema.Clone())
		for table, added := range rows {
			d.rows[table] = append(d.rows[table], added...)
		}
		for text, times := range result.Warnings {
			d.warnings[text] += times
		}
		for _, v := range result.Variants {
			d.variants = append(d.variants, fmt.Sprintf("%s.%s %d %s", v.Table, v.Name, v.Values, v.Example))
		}
		d.counts = [3]int64{d.counts[0] + result.Rejected, d.counts[1] + result.DiscardedRows, d.counts[2] + result.DiscardedValues}
	}
	for table := range d.rows {
		d.schema.Table(table).SeenData = true
	}
	return d
}

// forecast adds to a schema what sketches of the next chunks suggest.
func (d *dataset) forecast(base *schema.Schema, next [][]extract.Piece) (_ *schema.Schema, hasMore bool) {
	guess := *base
	d.job.Sketch = true
	for _, chunk := range next {
		if sketch, _ := d.normalize(0, base, chunk); sketch.Proposal != nil {
			hasMore = proposal.Foresee(&guess, sketch.Proposal, true) || hasMore
		}
	}
	d.job.Sketch = false
	return &guess, hasMore
}

func (d *dataset) normalize(chunk int, base *schema.Schema, pieces []extract.Piece) (Result, map[string][]map[string]string) {
	d.t.Helper()
	job, rows := d.job, map[string][]map[string]string{}
	job.Chunk, job.Merged = chunk, base
	n := New(job, func(table string, batch arrow.RecordBatch) error {
		rows[table] = append(rows[table], rowsOf(batch)...)
		return nil
	})
	defer n.Close()
	n.budget = cmp.Or(d.budget, n.budget)
	for _, piece := range pieces {
		if err := n.Add(Resource{Name: "t", Hints: d.hints}, piece); err != nil && !errors.Is(err, ErrStopped) {
			d.t.Fatal(err)
		}
	}
	result, err := n.Finish()
	if err != nil {
		d.t.Fatal(err)
	}
	stored, err := json.Marshal(result.Proposal) // as it reaches a coordinator
	if result.Proposal = nil; err != nil || json.Unmarshal(stored, &result.Proposal) != nil {
		d.t.Fatalf("proposal %s: %v", stored, err)
	}
	return result, rows
}

func rowsOf(batch arrow.RecordBatch) (rows []map[string]string) {
	for i := range int(batch.NumRows()) {
		row := map[string]string{}
		for c, values := range batch.Columns() {
			if values.IsValid(i) {
				row[batch.ColumnName(c)] = strings.Clone(values.ValueStr(i))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// String has a line for each row, with the columns in order and without barge's own.
func (d *dataset) String() string {
	if d.fault != "" {
		return "fault: " + d.fault
	}
	var lines []string
	for _, table := range slices.Sorted(maps.Keys(d.rows)) {
		for _, row := range d.rows[table] {
			line := table + ":"
			for _, c := range d.schema.Table(table).Columns {
				if value, ok := row[c.Name]; ok && !strings.HasPrefix(c.Name, "_dlt_") {
					line += fmt.Sprintf(" %s=%s", c.Name, value)
				}
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

func (d *dataset) expect(lines ...string) {
	d.t.Helper()
	if got, want := d.String(), strings.Join(lines, "\n"); got != want {
		d.t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func (d *dataset) expectFault(words ...string) {
	d.t.Helper()
	for _, word := range words {
		if !strings.Contains(d.fault, word) {
			d.t.Errorf("want a fault with %q, got %s", word, d)
		}
	}
}

func (d *dataset) expectWarning(word string, times int64) {
	d.t.Helper()
	for text, count := range d.warnings {
		if strings.Contains(text, word) && count == times {
			return
		}
	}
	d.t.Errorf("want a warning with %q %d times, got %v", word, times, d.warnings)
}

func (d *dataset) expectVariants(want ...string) {
	d.t.Helper()
	if !slices.Equal(d.variants, want) {
		d.t.Errorf("got variants %q, want %q", d.variants, want)
	}
}
