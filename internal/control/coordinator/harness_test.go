package coordinator_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/client"
	"github.com/bargehq/barge/internal/control/coordinator"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/worker"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

// patience bounds every wait; no test that passes comes near it.
const patience = time.Minute

// fleet is a NATS server and a store, with the services that a test starts on them.
type fleet struct {
	testing.TB
	ctx    context.Context
	server *server.Server
	// login returns how a coordinator, worker or operator connects.
	login  func(role string) bus.Config
	store  blobstore.Store
	log    *slog.Logger
	config coordinator.Config
	script *script
	client *client.Client
	// coordinator is the one that was started last.
	coordinator *coordinator.Coordinator
}

// newFleet starts a fleet with a coordinator and a worker of two slots.
func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	f.startCoordinator()
	f.startWorker(worker.Config{Slots: 2})
	return f
}

func emptyFleet(t testing.TB, options *server.Options) *fleet {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	f := &fleet{TB: t, ctx: ctx, log: slog.New(slog.DiscardHandler), config: coordinator.Defaults()}
	f.server = startServer(t, options)
	f.login = func(string) bus.Config { return bus.Config{URL: f.server.ClientURL()} }
	f.store = must(folder.Open(t.TempDir()))
	f.script = &script{store: f.store, chunks: 3}
	f.config.Lease, f.config.Scheduler.Backoff = 2*time.Second, time.Millisecond
	return f
}

func startServer(t testing.TB, options *server.Options) *server.Server {
	options.Host, options.Port = "127.0.0.1", cmp.Or(options.Port, server.RANDOM_PORT)
	options.JetStream, options.StoreDir = true, cmp.Or(options.StoreDir, t.TempDir())
	options.NoLog, options.NoSigs = true, true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fleet) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) dial(role string, options ...nats.Option) *nats.Conn {
	conn := must(f.login(role).Dial(role, options...))
	f.Cleanup(conn.Close)
	return conn
}

// process is a service with a connection of its own.
type process struct {
	conn *nats.Conn
	// stop is SIGTERM, and waits for the exit.
	stop func()
}

// kill cuts the process off without a word.
func (p process) kill() {
	p.conn.Close()
	p.stop()
}

func (f *fleet) spawn(conn *nats.Conn, run func(context.Context)) process {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	p := process{conn, func() { cancel(); running.Wait() }}
	f.Cleanup(p.stop)
	return p
}

func (f *fleet) startCoordinator() process {
	config := f.config
	config.Conn, config.Store, config.Name, config.Log = f.dial("coordinator"), f.store, rand.Text(), f.log
	c := must(coordinator.New(config))
	f.coordinator = c
	p := f.spawn(config.Conn, c.Run)
	f.until("the coordinator is ready", func() bool { return c.Health() == nil })
	if f.client == nil {
		f.client = must(client.On(f.ctx, f.dial("operator")))
		f.until("the coordinator is active", func() bool { _, active := c.Fleet(); return active })
	}
	return p
}

func (f *fleet) startWorker(config worker.Config) process {
	config.Conn, config.Log, config.Heartbeat = f.dial("worker"), f.log, cmp.Or(config.Heartbeat, 200*time.Millisecond)
	config.Name, config.Pool = cmp.Or(config.Name, rand.Text()), cmp.Or(config.Pool, jobs.DefaultPool)
	config.Slots, config.Runner = cmp.Or(config.Slots, 1), cmp.Or[worker.Runner](config.Runner, f.script)
	w := must(worker.New(config))
	p := f.spawn(config.Conn, func(ctx context.Context) {
		if err := w.Run(ctx); err != nil {
			f.Error(err)
		}
	})
	f.until("the worker is ready", func() bool { return w.Health() == nil })
	return p
}

func (f *fleet) until(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		if sleep.For(f.ctx, 5*time.Millisecond) != nil {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fleet) submit(p pipeline.Pipeline) string {
	p.Name = cmp.Or(p.Name, "shop")
	return must(f.client.Submit(f.ctx, pipeline.Request{Pipeline: p}))
}

// await follows a run to its end, which must have that status.
func (f *fleet) await(id string, status report.Status) report.Run {
	f.Helper()
	run, err := f.client.Follow(f.ctx, id, nil)
	if err != nil || run.Status != status {
		f.Fatalf("the run is %s, want %s: %+v, %v", run.Status, status, run.Error, err)
	}
	return run
}

func (f *fleet) attempts(id string, stage jobs.Stage) []report.Attempt {
	_, timeline, err := f.client.Run(f.ctx, id)
	f.check(err)
	return slices.DeleteFunc(timeline.Attempts, func(a report.Attempt) bool { return a.Stage != string(stage) })
}

// untilClean waits until no run has an object or a message.
func (f *fleet) untilClean() {
	f.Helper()
	js := must(jetstream.New(f.dial("operator")))
	f.until("nothing is left", func() bool {
		left := uint64(len(must(blobstore.Keys(f.ctx, f.store, ""))))
		for _, name := range []string{"BARGE_LOG", "BARGE_JOBS", "BARGE_INBOX"} {
			left += must(js.Stream(f.ctx, name)).CachedInfo().State.Msgs
		}
		return left == 0
	})
}

// script stands in for the stages: its jobs only write what a coordinator reads.
type script struct {
	store  blobstore.Store
	chunks int
	// files is how many each chunk gives.
	files int

	mu       sync.Mutex
	override func(context.Context, jobs.Job) *jobs.Failure
	done     []jobs.Job
	// committed holds the request of each Commit that succeeded.
	committed []pipeline.Request
}

// before has each job call override first, and fail if that returns a failure.
func (s *script) before(override func(context.Context, jobs.Job) *jobs.Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.override = override
}

// hold makes the first job of a stage wait until it is released or canceled.
func (s *script) hold(stage jobs.Stage) (begun <-chan context.Context, release func()) {
	started, released := make(chan context.Context, 1), make(chan struct{})
	var first sync.Mutex
	s.before(func(ctx context.Context, job jobs.Job) *jobs.Failure {
		if job.Stage != stage || !first.TryLock() {
			return nil
		}
		started <- ctx
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return &jobs.Failure{Message: "canceled"}
		}
	})
	return started, func() { close(released) }
}

// refuse makes every job of a stage fail for good.
func (s *script) refuse(stage jobs.Stage) {
	s.before(func(_ context.Context, job jobs.Job) *jobs.Failure {
		if job.Stage != stage {
			return nil
		}
		return &jobs.Failure{Class: "refused", Message: "no"}
	})
}

func (s *script) count(stage jobs.Stage) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.done), func(job jobs.Job) bool { return job.Stage != stage }))
}

func (s *script) commits() []pipeline.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.committed)
}

func (s *script) request(job jobs.Job) pipeline.Request {
	return *must(objects.Read[pipeline.Request](context.Background(), s.store, job.Request, pipeline.Version))
}

func (s *script) Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event {
	s.mu.Lock()
	override := s.override
	s.mu.Unlock()
	if override != nil {
		if failure := override(ctx, job); failure != nil {
			return jobs.Event{Failure: failure}
		}
	}
	event, out := jobs.Event{Done: true}, objects.NewWriter(s.store, job.ID)
	put := func(value any) string { return must(out.PutJSON(context.Background(), "object", value)) }
	switch job.Stage {
	case jobs.Look:
		event.Prepared = &jobs.Prepared{Dataset: "dataset"}
	case jobs.Prepare:
		event.Prepared = &jobs.Prepared{LoadID: cmp.Or(job.LoadID, rand.Text()), DirectBytes: 1}
	case jobs.Discover:
		event.Discovered = &jobs.Discovered{
			Plan: "plan", Schema: put(schema.New("s", "")), Fingerprint: "same",
			Resources: []string{"a", "b", "c"}, Partitions: []jobs.Partitions{{Count: 1, Resumable: true}},
		}
	case jobs.Extract:
		event.Extracted = s.extract(announce)
	case jobs.Normalize:
		event.Normalized = s.normalized()
	case jobs.Commit:
		event.Committed = &jobs.Committed{Summary: put(report.Summary{Rows: map[string]int64{"t": int64(s.chunks)}})}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done = append(s.done, job); job.Stage == jobs.Commit {
		s.committed = append(s.committed, s.request(job))
	}
	return event
}

func (s *script) normalized() *jobs.Normalized {
	return &jobs.Normalized{Result: "result", Records: 1, Files: slices.Repeat([]jobs.File{{Rows: 1, Size: 2}}, s.files)}
}

func (s *script) extract(announce func(jobs.Event) error) *jobs.Extracted {
	const batch = 1000
	for seq := 0; ; seq++ {
		first := seq * batch
		news := &jobs.Extracted{Seq: seq, First: first, Chunks: make([]jobs.Chunk, min(batch, s.chunks-first))}
		if first+batch >= s.chunks || announce(jobs.Event{Extracted: news}) != nil {
			return news
		}
	}
}

func withHooks(n int) pipeline.Pipeline {
	return pipeline.Pipeline{AfterLoad: slices.Repeat([]pipeline.Settings{json.RawMessage(`{}`)}, n)}
}
