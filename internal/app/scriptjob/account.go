package scriptjob

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/jobs"
)

// These keep a report small enough for run history.
const (
	maxOutput   = 16 << 10
	maxLoads    = 200
	maxWarnings = 100
	// quotedLines is how much of its output the error of a failed script repeats.
	quotedLines = 5
)

// The pause between two reports of a running script doubles from the first to the longest.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// account gathers a script's loads and output. It is safe for concurrent use, but for store.
type account struct {
	objects *objects.Writer
	redact  func(string) string
	changed chan struct{}

	mu      sync.Mutex
	output  fault.Tail
	loads   []report.Part
	summary report.Summary
}

func newAccount(objects *objects.Writer, redact func(string) string) *account {
	return &account{objects: objects, redact: redact, changed: make(chan struct{}, 1), output: fault.Tail{Size: maxOutput}}
}

func (a *account) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// Write takes the script's output.
func (a *account) Write(p []byte) (n int, err error) {
	a.change(func() { n, err = a.output.Write(p) })
	return n, err
}

func (a *account) addLoad(run report.Run) {
	a.change(func() {
		a.loads = append(a.loads, report.Part{Resource: run.Pipeline, LoadID: run.LoadID, Status: run.Status, Error: run.Error})
		a.loads = a.loads[max(len(a.loads)-maxLoads, 0):]
		a.summary.Add(run.Summary)
	})
	for _, warning := range run.Warnings {
		a.warn(warning)
	}
	if run.Error != nil { // which the script may catch
		a.warn(fmt.Sprintf("a load of pipeline %s has the status %s", run.Pipeline, run.Status))
	}
}

func (a *account) warn(line string) {
	line = a.redact(line)
	a.change(func() {
		if len(a.summary.Warnings) < maxWarnings && !slices.Contains(a.summary.Warnings, line) {
			a.summary.Warnings = append(a.summary.Warnings, line)
		}
	})
}

func (a *account) snapshot() report.Script {
	a.mu.Lock()
	defer a.mu.Unlock()
	output := a.redact(strings.TrimPrefix(a.output.Lines(), "\n"))
	now := report.Script{Version: report.Version, Loads: slices.Clone(a.loads), Output: output}
	now.Summary.Add(a.summary)
	now.Summary.Warnings = slices.Clone(a.summary.Warnings)
	return now
}

// lastLines returns the end of the output, each line after a line break.
func (a *account) lastLines() string {
	lines := strings.Split(a.snapshot().Output, "\n")
	return strings.TrimRight("\n"+strings.Join(lines[max(len(lines)-quotedLines, 0):], "\n"), "\n")
}

func (a *account) store(ctx context.Context) (*jobs.Scripted, error) {
	key, err := a.objects.PutJSON(ctx, "script", a.snapshot())
	return &jobs.Scripted{Account: key}, err
}

// report announces the account as it changes, so that history has it even if the worker is lost.
func (a *account) report(ctx context.Context, announce func(jobs.Event) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for pause := firstPause; sleep.For(ctx, pause) == nil; pause = min(2*pause, longestPause) {
			select {
			case <-a.changed:
			case <-ctx.Done():
				return
			}
			if scripted, err := a.store(ctx); err == nil {
				_ = announce(jobs.Event{Scripted: scripted}) // the job's last event says it all again
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}
