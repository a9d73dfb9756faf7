package coordinator_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/work/worker"
	"github.com/bargehq/barge/jobs"
)

const bundledChunks = 200

// bundlingFleet has a coordinator that makes bundles as large as they get, even for one slot.
func bundlingFleet(t *testing.T, options *server.Options) *fleet {
	t.Parallel()
	f := emptyFleet(t, options)
	f.config.Scheduler.Pace, f.config.Scheduler.LostAfter, f.script.chunks = time.Hour, 3*time.Second, bundledChunks
	f.startCoordinator()
	return f
}

// countOutcomes counts a run's normalize attempts that have ended in each way.
func (f *fleet) countOutcomes(id string) map[report.Outcome]int {
	counts := map[report.Outcome]int{}
	for _, a := range f.attempts(id, jobs.Normalize) {
		counts[a.Outcome]++
	}
	return counts
}

func TestShortJobsShareTheirWritesToTheLog(t *testing.T) {
	f := bundlingFleet(t, &server.Options{})
	f.startWorker(worker.Config{})
	conn := f.dial("operator")
	writes := must(conn.SubscribeSync("barge.log.>"))
	f.check(conn.Flush())
	f.await(f.submit(pipeline.Pipeline{}), report.Loaded)
	if count, _, _ := writes.Pending(); count == 0 || count > bundledChunks || f.script.count(jobs.Normalize) != bundledChunks {
		t.Errorf("%d normalize jobs took %d writes to the log", f.script.count(jobs.Normalize), count)
	}
}

func TestFailureInABundleCountsOnlyAgainstItsOwnJob(t *testing.T) {
	f := bundlingFleet(t, &server.Options{})
	f.startWorker(worker.Config{})
	var failures atomic.Int32
	f.script.before(func(_ context.Context, job jobs.Job) *jobs.Failure {
		if job.Stage == jobs.Normalize && job.Chunk%50 == 20 && job.Attempt == 1 {
			failures.Add(1)
			return &jobs.Failure{Message: "flaky"}
		}
		return nil
	})
	id := f.submit(pipeline.Pipeline{})
	f.await(id, report.Loaded)
	got := f.countOutcomes(id)
	if got[report.Succeeded] != bundledChunks || got[report.Errored] != int(failures.Load()) || got[report.Released] == 0 {
		t.Errorf("after %d failures, the attempts ended as %v", failures.Load(), got)
	}
}

func TestBundleOfADeadWorkerIsDoneByAnother(t *testing.T) {
	f := bundlingFleet(t, &server.Options{})
	doomed := f.startWorker(worker.Config{})
	reached := make(chan struct{})
	var once sync.Once
	f.script.before(func(ctx context.Context, job jobs.Job) *jobs.Failure {
		if job.Stage == jobs.Normalize && job.Chunk == 50 {
			once.Do(func() {
				close(reached)
				<-ctx.Done()
			})
		}
		return nil
	})
	id := f.submit(pipeline.Pipeline{})
	<-reached
	doomed.kill()
	f.startWorker(worker.Config{})
	f.await(id, report.Loaded)
	if got := f.countOutcomes(id); got[report.Succeeded] != bundledChunks || got[report.Lost] < 2 || len(f.script.commits()) != 1 {
		t.Errorf("the attempts ended as %v, with %d commits", got, len(f.script.commits()))
	}
}

// warner adds a long warning to what each normalize job reports.
type warner struct{ *script }

func (w warner) Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event {
	event := w.script.Do(ctx, job, announce)
	if job.Stage == jobs.Normalize {
		event.Warnings = slices.Repeat([]string{strings.Repeat("w", 4000)}, 4)
	}
	return event
}

func TestBundleWhoseResultsPassMaxPayloadIsReportedInParts(t *testing.T) {
	f := bundlingFleet(t, &server.Options{MaxPayload: 128 << 10})
	f.startWorker(worker.Config{Runner: warner{f.script}})
	f.await(f.submit(pipeline.Pipeline{}), report.Loaded)
	if got := f.script.count(jobs.Normalize); got != bundledChunks {
		t.Errorf("%d chunks took %d jobs", bundledChunks, got)
	}
}

func TestBundlesAndHeartbeatsPassASmallMaxPayloadInParts(t *testing.T) {
	const slots, count = 16, 500
	t.Parallel()
	f := emptyFleet(t, &server.Options{MaxPayload: 8 << 10})
	f.startCoordinator().stop()
	f.script.before(func(ctx context.Context, _ jobs.Job) *jobs.Failure {
		<-ctx.Done()
		return &jobs.Failure{Message: "canceled"}
	})
	f.startWorker(worker.Config{Slots: slots})

	conn := f.dial("operator")
	var mu sync.Mutex
	named, busy := map[jobs.ID]bool{}, 0
	f.check(bus.Heartbeats.Listen(f.ctx, conn, func(beat jobs.Heartbeat) {
		mu.Lock()
		defer mu.Unlock()
		for _, id := range beat.Jobs {
			named[id] = true
		}
		busy = max(busy, beat.Busy())
	}))
	all := make([]jobs.Job, count)
	for i := range all {
		all[i].ID = jobs.ID{Run: "run", Stage: jobs.Normalize, Chunk: i, Attempt: 1}
	}
	f.check(jobs.On(must(jetstream.New(conn))).SendBundle(jobs.DefaultPool, all[0], all[1:]))
	f.until("heartbeats have named every job", func() bool {
		mu.Lock()
		defer mu.Unlock()
		if busy > slots {
			t.Fatalf("%d of %d slots count as busy", busy, slots)
		}
		return len(named) == count
	})
}

// waitingStager is a destination whose load jobs mostly wait. It notes how many did at once.
type waitingStager struct {
	*script
	waiting, most *atomic.Int32
}

func (w waitingStager) Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event {
	event := w.script.Do(ctx, job, announce)
	switch job.Stage {
	case jobs.Prepare:
		event.Prepared.StageWaits = true
	case jobs.Load:
		if now := w.waiting.Add(1); now > w.most.Load() {
			w.most.Store(now)
		}
		time.Sleep(50 * time.Millisecond)
		w.waiting.Add(-1)
	}
	return event
}

func TestOneSlotStagesSeveralFilesAtOnceWhereThatIsWaiting(t *testing.T) {
	f := bundlingFleet(t, &server.Options{})
	f.script.chunks, f.script.files = 4, 10
	stager := waitingStager{f.script, new(atomic.Int32), new(atomic.Int32)}
	f.startWorker(worker.Config{Runner: stager})
	f.await(f.submit(pipeline.Pipeline{}), report.Loaded)
	if most := stager.most.Load(); most < 2 || most > 8 || f.script.count(jobs.Load) != 40 {
		t.Errorf("%d load jobs ran, up to %d at once", f.script.count(jobs.Load), most)
	}
}
