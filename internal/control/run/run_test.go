package run_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/normalize"
	"github.com/bargehq/barge/schema"
)

// play scripts a run. Jobs go by the names that jobs.ID gives them.
type play struct {
	testing.TB
	*run.Run
	can jobs.Prepared
}

// begin plays a run up to its first extract jobs.
func begin(t testing.TB, terms jobs.Terms, can jobs.Prepared, partitions ...jobs.Partitions) play {
	terms.Attempts, can.LoadID = 3, "1"
	p := play{t, run.New("run", terms, time.Unix(1, 0)), can}
	p.plan("first", partitions...)
	return p
}

func resumable(n int) jobs.Partitions { return jobs.Partitions{Count: n, Resumable: true} }

func (p play) plan(fingerprint string, partitions ...jobs.Partitions) {
	p.Helper()
	p.send("prepare", jobs.Event{Done: true, Prepared: &p.can})
	plan := &jobs.Discovered{Plan: "plan", Fingerprint: fingerprint, Partitions: partitions}
	p.apply(p.find("discover").ID, jobs.Event{Done: true, Discovered: plan}, run.Input{Schema: &schema.Schema{}})
}

func (p play) find(name string) *run.Attempt {
	p.Helper()
	for _, a := range p.Outstanding() {
		if a.ID.Name() == name {
			return a
		}
	}
	p.Fatalf("%s is not outstanding", name)
	return nil
}

func (p play) apply(id jobs.ID, event jobs.Event, in run.Input) {
	event.Job, event.Worker = id, "worker"
	in.Event, in.Time = &event, time.Unix(2, 0)
	p.Apply(in)
}

func (p play) send(name string, event jobs.Event) {
	p.Helper()
	p.apply(p.find(name).ID, event, run.Input{})
}

func (p play) order(order jobs.Order) {
	p.Apply(run.Input{Entry: jobs.Entry{Order: &order, Time: time.Unix(2, 0)}})
}

func (p play) cancel() { p.order(jobs.Order{Stop: &jobs.Failure{Class: report.Canceled}}) }

func (p play) done(names ...string) {
	p.Helper()
	for _, name := range names {
		p.send(name, jobs.Event{Done: true})
	}
}

func (p play) fail(name string, failure jobs.Failure) {
	p.Helper()
	p.send(name, jobs.Event{Failure: &failure})
}

// extract announces a partition's first chunks.
func (p play) extract(partition, chunks int, done bool) {
	p.Helper()
	p.send(fmt.Sprint("extract partition ", partition), jobs.Event{Done: done, Extracted: &jobs.Extracted{Chunks: make([]jobs.Chunk, chunks)}})
}

// normalize gives a chunk one file of 10 bytes, and a guess at a column's type unless that is "".
func (p play) normalize(chunk string, guess schema.DataType) {
	p.Helper()
	var in run.Input
	if guess != "" {
		table := &schema.Table{Name: "t", Columns: []*schema.Column{{Name: "c", Type: guess}}}
		in.Proposal = &normalize.Proposal{MaxColumns: 9, Changes: []normalize.Change{{Table: table}}}
	}
	result := &jobs.Normalized{Result: chunk, Files: []jobs.File{{Size: 10}}}
	p.apply(p.find("normalize chunk "+chunk).ID, jobs.Event{Done: true, Normalized: result}, in)
}

// expect checks the outstanding jobs, with the attempt's number where that is not 1.
func (p play) expect(want ...string) {
	p.Helper()
	var got []string
	for _, a := range p.Outstanding() {
		got = append(got, strings.TrimSuffix(fmt.Sprint(a.ID.Name(), " #", a.ID.Attempt), " #1"))
	}
	if strings.Join(got, ", ") != strings.Join(want, ", ") {
		p.Fatalf("outstanding are %q, want %q", got, want)
	}
}

func (p play) ends(status report.Status, message string) {
	p.Helper()
	p.expect()
	if got := p.Report(); got.Status != status || message != "" && !strings.Contains(got.Error.Message, message) {
		p.Fatalf("the run is %s with %+v, want %s with %q", got.Status, got.Error, status, message)
	}
}

func direct() jobs.Prepared { return jobs.Prepared{DirectBytes: 1 << 40} }

func TestConflictingChunkIsRedoneOnceEarlyAndOnceAtTheHead(t *testing.T) {
	p := begin(t, jobs.Terms{}, direct(), resumable(1))
	p.extract(0, 4, true)
	p.normalize("0.1", schema.Text)
	p.normalize("0.2", schema.Text)
	p.normalize("0.3", schema.Bigint)
	p.normalize("0.0", schema.Bigint)
	p.expect("normalize chunk 0.1 #2", "normalize chunk 0.2 #2")
	p.normalize("0.2", schema.Text)
	p.normalize("0.1", "")
	p.expect("normalize chunk 0.2 #3")
	p.normalize("0.2", "")
	p.expect("commit")
}

func TestWindowBoundsNormalizingButNeverHoldsUpTheHead(t *testing.T) {
	p := begin(t, jobs.Terms{}, direct(), resumable(2))
	p.extract(1, 3*run.Window, true)
	if got := len(p.Outstanding()); got != run.Window+1 {
		t.Errorf("%d jobs are outstanding, want a window and an extract", got)
	}
	p.extract(0, 3*run.Window, true)
	p.find("normalize chunk 0.0")
	if got := len(p.Outstanding()); got != 2*run.Window {
		t.Errorf("%d jobs are outstanding, want two windows", got)
	}
}

func TestWindowGrowsWithTheMergeUpToTheRunsTerms(t *testing.T) {
	for maxWindow, want := range map[int]int{0: run.Window, 600: 600, run.MaxWindow: 800} {
		p := begin(t, jobs.Terms{MaxWindow: maxWindow}, direct(), resumable(1))
		p.extract(0, 3*run.Window, true)
		for i := range 400 {
			p.normalize(fmt.Sprint("0.", i), "")
		}
		if got := len(p.Outstanding()); got != want {
			t.Errorf("with a window of up to %d, %d jobs are outstanding; want %d", maxWindow, got, want)
		}
	}
}

func TestALargeFleetStartsWithALargerWindow(t *testing.T) {
	for slots, want := range map[int]int{0: run.Window, 2: run.Window, 50: 800} {
		p := begin(t, jobs.Terms{FirstWindow: run.WindowFor(slots)}, direct(), resumable(1))
		p.extract(0, 3*run.Window, true)
		if got := len(p.Outstanding()); got != want {
			t.Errorf("on %d slots, %d jobs are outstanding; want %d", slots, got, want)
		}
	}
}

func TestPartitionThatCannotResumeMergesOnlyWhole(t *testing.T) {
	p := begin(t, jobs.Terms{}, jobs.Prepared{}, jobs.Partitions{Count: 1})
	p.extract(0, 2, false)
	p.normalize("0.0", "")
	late := p.find("normalize chunk 0.1").ID
	p.expect("extract partition 0", "normalize chunk 0.1")
	p.fail("extract partition 0", jobs.Failure{})
	p.extract(0, 2, true)
	p.apply(late, jobs.Event{Done: true, Normalized: &jobs.Normalized{}}, run.Input{})
	p.expect("normalize chunk 0.0 #2", "normalize chunk 0.1 #2")
}

func TestInputThatCanBeReadOnceMergesAsItGoesAndGetsOneAttempt(t *testing.T) {
	p := begin(t, jobs.Terms{}, jobs.Prepared{}, jobs.Partitions{Count: 1, Once: true})
	p.extract(0, 1, false)
	p.normalize("0.0", "")
	p.expect("extract partition 0", "load file 0.0.0")
	p.fail("extract partition 0", jobs.Failure{Message: "broken pipe"})
	p.done("abort")
	p.ends(report.Failed, "broken pipe")
	p.order(jobs.Order{Retry: true})
	p.plan("first")
	p.done("abort")
	p.ends(report.Failed, "read only once")
}

func TestFilesGetLoadJobsOnlyBeyondDirectBytes(t *testing.T) {
	p := begin(t, jobs.Terms{}, jobs.Prepared{DirectBytes: 20}, resumable(1))
	p.extract(0, 3, true)
	p.normalize("0.0", "")
	p.normalize("0.1", "")
	p.expect("normalize chunk 0.2")
	p.normalize("0.2", "")
	p.expect("load file 0.0.0", "load file 0.1.0", "load file 0.2.0")
}

func TestOnlySmallFilesAreStagedAbreast(t *testing.T) {
	p := begin(t, jobs.Terms{}, jobs.Prepared{StageWaits: true}, resumable(1))
	p.extract(0, 1, true)
	p.send("normalize chunk 0.0", jobs.Event{Done: true, Normalized: &jobs.Normalized{Files: []jobs.File{{Size: 1 << 20}, {Size: 32 << 20}}}})
	if small, large := p.find("load file 0.0.0").Abreast, p.find("load file 0.0.1").Abreast; small < 2 || large > 1 {
		t.Errorf("%d small files and %d large ones go abreast", small, large)
	}
}

func TestVisibleStagingWaitsForAllChunksGoesInOrderAndIsNotRepeated(t *testing.T) {
	p := begin(t, jobs.Terms{}, jobs.Prepared{StagesVisibly: true, TableSequential: true}, resumable(1))
	p.extract(0, 2, true)
	p.normalize("0.0", "")
	p.expect("normalize chunk 0.1")
	p.normalize("0.1", "")
	p.expect("load file 0.0.0")
	p.done("load file 0.0.0")
	p.fail("load file 0.1.0", jobs.Failure{Class: "refused"})
	p.done("abort")
	p.order(jobs.Order{Retry: true})
	p.plan("first")
	p.expect("load file 0.1.0")
}

func TestNewTryKeepsResultsOnlyUnderTheSameFingerprint(t *testing.T) {
	p := begin(t, jobs.Terms{}, direct(), resumable(1))
	p.extract(0, 1, true)
	p.normalize("0.0", schema.Text)
	p.fail("commit", jobs.Failure{NewTry: true})
	p.plan("first")
	p.fail("commit", jobs.Failure{NewTry: true})
	p.plan("second")
	if job, _ := p.Job(p.find("normalize chunk 0.0")); job.Try != 2 || job.LoadID != "1" {
		t.Errorf("the job is %+v", job)
	}
	p.normalize("0.0", schema.Text)
	p.fail("commit", jobs.Failure{NewTry: true, Message: "always in conflict"})
	p.done("abort")
	p.ends(report.Failed, "always in conflict")
}

func TestJobThatKeepsKillingWorkersFailsItsRun(t *testing.T) {
	p := begin(t, jobs.Terms{}, direct(), resumable(1))
	p.fail("extract partition 0", jobs.Failure{Lost: true})
	p.fail("extract partition 0", jobs.Failure{Lost: true})
	p.extract(0, 0, false) // progress wipes the slate
	for range 3 {
		p.fail("extract partition 0", jobs.Failure{Lost: true})
	}
	p.done("abort")
	p.ends(report.Failed, "kills its workers")
}

func TestCancelThatLosesToTheCommitReportsLoaded(t *testing.T) {
	p := begin(t, jobs.Terms{}, direct())
	p.cancel()
	p.send("abort", jobs.Event{Done: true, Committed: &jobs.Committed{}})
	p.done("commit")
	if p.ends(report.Loaded, ""); p.Retryable() {
		t.Error("a loaded run can be retried")
	}
}

func TestStatusIsUnknownOnlyIfACommitMayHaveRun(t *testing.T) {
	for partitions, want := range []report.Status{report.Unknown, report.Failed} {
		p := begin(t, jobs.Terms{}, direct(), resumable(partitions))
		p.cancel()
		for range 3 {
			p.fail("abort", jobs.Failure{Message: "no route"})
		}
		p.ends(want, "")
	}
}

func TestTrialHasNoLoadAbortOrHook(t *testing.T) {
	p := begin(t, jobs.Terms{Trial: true, Hooks: 1}, jobs.Prepared{}, resumable(1))
	p.extract(0, 1, true)
	p.normalize("0.0", "")
	p.done("commit")
	p.ends(report.Planned, "")

	p = begin(t, jobs.Terms{Trial: true}, jobs.Prepared{})
	p.fail("commit", jobs.Failure{Class: "data", Message: "bad"})
	p.ends(report.Failed, "bad")
}

func TestTooManyRejectedRowsFailBeforeTheRestIsRead(t *testing.T) {
	p := begin(t, jobs.Terms{MaxRejected: 3}, direct(), resumable(1))
	p.extract(0, 3, false)
	p.send("normalize chunk 0.0", jobs.Event{Done: true, Normalized: &jobs.Normalized{Rejected: 3}})
	p.send("normalize chunk 0.1", jobs.Event{Done: true, Normalized: &jobs.Normalized{Rejected: 1}})
	p.done("abort")
	p.ends(report.Failed, "max_rejected_rows is 3")
}

func TestALoadBeginsOnlyUnderAnIDThatTheLogHas(t *testing.T) {
	p := play{t, run.New("run", jobs.Terms{Attempts: 3}, time.Unix(1, 0)), direct()}
	p.fail("prepare", jobs.Failure{Lost: true})
	if job, _ := p.Job(p.find("prepare")); job.LoadID != "" || job.Asked.Unix() != 1 || job.Renamed {
		t.Errorf("the second attempt is %+v, want the time of the first", job)
	}
	p.send("prepare", jobs.Event{Done: true, Prepared: &jobs.Prepared{LoadID: "9", Rename: true}})
	if job, _ := p.Job(p.find("prepare")); job.LoadID != "9" || !job.Renamed || p.Prepared() {
		t.Errorf("the third attempt is %+v, want it to begin load 9", job)
	}
	p.cancel()
	if job, _ := p.Job(p.find("abort")); job.LoadID != "9" {
		t.Errorf("the abort is %+v, want it to stop a late begin of load 9", job)
	}
}
