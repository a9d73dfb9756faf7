package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/normalize"
	"github.com/bargehq/barge/schema"
)

// infer finishes a chunk of the first partition, as a sketch if it is asked for one. A column is "NAME TYPE".
func (p play) infer(chunk int, columns ...string) {
	p.Helper()
	table := &schema.Table{Name: "t"}
	for _, column := range columns {
		name, typ, _ := strings.Cut(column, " ")
		table.Columns = append(table.Columns, &schema.Column{Name: name, Type: schema.DataType(typ)})
	}
	a := p.find(fmt.Sprint("normalize chunk 0.", chunk))
	job, _ := p.Job(a)
	in := run.Input{Proposal: &normalize.Proposal{MaxColumns: 10_000, Changes: []normalize.Change{{Table: table}}}}
	p.apply(a.ID, jobs.Event{Done: true, Normalized: &jobs.Normalized{Sketch: job.Sketch}}, in)
}

// expectGiven checks the columns that a chunk's job is given, and whether it is for a sketch.
func (p play) expectGiven(chunk int, want string) {
	p.Helper()
	job, objects := p.Job(p.find(fmt.Sprint("normalize chunk 0.", chunk)))
	var got []string
	for _, c := range objects[0].Value.(*schema.Schema).Table("t").Columns {
		got = append(got, c.Name+" "+string(c.Type))
	}
	if job.Sketch {
		got = append(got, "sketch")
	}
	if strings.Join(got, ", ") != want {
		p.Fatalf("chunk %d is given %q, want %q", chunk, got, want)
	}
}

// chained plays chunks that each misread the column of the one before, up to their second attempts.
func chained(t *testing.T) play {
	p := begin(t, jobs.Terms{Forecasts: true}, direct(), resumable(1))
	p.extract(0, 4, true)
	p.infer(0, "a bigint")
	p.infer(2, "b text", "c bigint")
	p.infer(1, "a text", "b bigint")
	p.expectGiven(3, "a bigint, sketch")
	p.infer(3, "c text")
	p.expect("normalize chunk 0.1 #2", "normalize chunk 0.2 #2", "normalize chunk 0.3 #2")
	return p
}

func TestAChainOfConflictsIsRedoneSideBySide(t *testing.T) {
	p := chained(t)
	p.expectGiven(1, "a bigint")
	p.expectGiven(2, "a bigint, b bigint")
	p.expectGiven(3, "a bigint, b bigint, c bigint")
	p.infer(3)
	p.infer(2, "c bigint")
	p.infer(1, "b bigint")
	p.expect("commit")
}

func TestASketchIsNoProgress(t *testing.T) {
	p := begin(t, jobs.Terms{Forecasts: true}, direct(), resumable(1))
	p.extract(0, 5, true)
	p.infer(0, "a bigint")
	p.infer(1, "a text", "b bigint")
	p.expectGiven(4, "a bigint, sketch")
	p.infer(4, "c text")
	stages := p.Report().Stages
	normalize := stages[slices.IndexFunc(stages, func(s report.Stage) bool { return s.Name == string(jobs.Normalize) })]
	if normalize.Done != 1 {
		t.Errorf("%d chunks count as done, want 1", normalize.Done)
	}
}

func TestAChunkIsRedoneIfItsForecastWasWrong(t *testing.T) {
	p := chained(t)
	p.infer(3)
	p.infer(2, "c bigint")
	p.infer(1, "b double")
	p.expect("normalize chunk 0.2 #3", "normalize chunk 0.3 #3")
	p.expectGiven(2, "a bigint, b double")
	p.expectGiven(3, "a bigint, b double, c bigint")
	p.infer(3)
	p.infer(2, "c double")
	p.expect("normalize chunk 0.3 #4")
	p.expectGiven(3, "a bigint, b double, c double")
	p.infer(3)
	p.expect("commit")
}

func TestAForecastOfManyColumnsLeadsByFewChunks(t *testing.T) {
	const columns, chunks = 8000, 100
	p := begin(t, jobs.Terms{Forecasts: true}, direct(), resumable(1))
	p.extract(0, chunks, true)
	for chunk := chunks - 1; chunk > 0; chunk-- {
		p.infer(chunk, "c0 text")
	}
	var wide []string
	for i := range columns {
		wide = append(wide, fmt.Sprintf("c%d bigint", i))
	}
	p.infer(0, wide...)
	if got := len(p.Outstanding()); got != 32 {
		t.Errorf("%d chunks are being redone", got)
	}
	for chunk := 1; chunk < chunks; chunk++ {
		p.infer(chunk)
	}
	p.expect("commit")
}

func TestAForecastIsCheckedInALaterTryToo(t *testing.T) {
	p := chained(t)
	p.infer(2, "c bigint")
	p.cancel()
	p.done("abort")
	p.order(jobs.Order{Retry: true})
	p.plan("first")
	p.expect("normalize chunk 0.1", "normalize chunk 0.3")
	p.expectGiven(3, "a bigint")
	p.infer(1, "b double")
	p.expect("normalize chunk 0.2", "normalize chunk 0.3")
}

func TestOneConflictingColumnAsksForNoSketches(t *testing.T) {
	p := begin(t, jobs.Terms{Forecasts: true}, direct(), resumable(1))
	p.extract(0, 3, true)
	p.infer(0, "a bigint")
	p.infer(1, "a text")
	p.expectGiven(2, "a bigint")
}
