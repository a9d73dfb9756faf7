// Package worker takes jobs from a pool's queue and has them done.
//
// A worker keeps nothing between jobs. It fetches one job for each free slot,
// names its jobs in heartbeats, and ends each in this order: the job writes its
// objects, the worker publishes the last event, the worker acks.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

const (
	// retryPause is the wait after NATS has failed.
	retryPause = 500 * time.Millisecond
	// stopWait is how long jobs get to notice that they are canceled.
	stopWait = 3 * time.Second
)

// DefaultHeartbeat is well within the time after which a coordinator gives a job up.
const DefaultHeartbeat = 2 * time.Second

// Why a job is canceled.
var (
	errWithdrawn = errors.New("the coordinator withdrew the job")
	errStopping  = errors.New("the worker is shutting down")
)

var errNoQueue = errors.New("no coordinator has created the job queue yet")

// Runner does jobs. It may announce events before it returns the last one.
type Runner interface {
	Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event
}

// Config describes a worker.
type Config struct {
	Conn   *nats.Conn
	Runner Runner
	// Name is unique in the fleet.
	Name  string
	Pool  string
	Slots int
	// Heartbeat is the time between heartbeats.
	Heartbeat time.Duration
	// Drain is how long running jobs may go on once the worker is told to stop.
	Drain time.Duration
	Log   *slog.Logger
}

// Worker serves one pool.
type Worker struct {
	Config
	streams    *jobs.Streams
	complaints rate.Sometimes

	// serving counts the slots, and the jobs that take none.
	serving sync.WaitGroup

	mu       sync.Mutex
	running  map[*jobs.Delivery][]runningJob
	joined   bool
	draining bool
	// reserved is set while a suspect has the worker, and closed when that ends.
	reserved chan struct{}
}

// New returns a worker that is not yet running.
func New(config Config) (*Worker, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, err
	}
	return &Worker{
		Config: config, streams: jobs.On(js), complaints: rate.Sometimes{Interval: 10 * time.Second},
		running: map[*jobs.Delivery][]runningJob{},
	}, nil
}

// Run works until ctx ends. It then lets running jobs go on for Drain, and
// gives back those that have not finished.
func (w *Worker) Run(ctx context.Context) error {
	work, stopWork := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopWork(errStopping)
	if err := w.listen(work); err != nil {
		return err
	}
	go w.beatUntil(work)

	for range w.Slots {
		w.serving.Go(func() { w.serve(ctx, work) })
	}
	idle := make(chan struct{})
	go func() {
		w.serving.Wait()
		close(idle)
	}()

	<-ctx.Done()
	w.change(func() { w.draining = true })
	defer w.beat(true)
	if !closesWithin(idle, w.Drain) {
		stopWork(errStopping)
		closesWithin(idle, stopWait)
	}
	return nil
}

func closesWithin(done <-chan struct{}, wait time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(wait):
		return false
	}
}

// serve fills one slot until ctx ends. Its jobs run under work.
func (w *Worker) serve(ctx, work context.Context) {
	for {
		err := w.serveQueue(ctx, work)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			err = errNoQueue
		}
		w.complaints.Do(func() { w.Log.Warn("cannot take jobs", "error", err) })
		if sleep.For(ctx, retryPause) != nil {
			return
		}
	}
}

func (w *Worker) serveQueue(ctx, work context.Context) error {
	queue, err := w.streams.Join(ctx, w.Pool, w.Name)
	if err != nil {
		return err
	}
	w.change(func() { w.joined = true })
	for {
		w.awaitSuspect(ctx)
		delivery, err := queue.Take(ctx)
		if err != nil {
			return err
		}
		if delivery.Job.TakesSlot() {
			w.do(work, delivery)
		} else { // it has nothing to finish, and is given back as soon as the worker is told to stop
			w.serving.Go(func() { w.do(ctx, delivery) })
		}
	}
}

// Health says why the worker cannot take jobs, or is nil.
func (w *Worker) Health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.Conn.IsConnected():
		return errors.New("not connected to NATS")
	case !w.joined:
		return errNoQueue
	default:
		return nil
	}
}

// Ready is Health, but also says that a worker which is shutting down takes no jobs.
func (w *Worker) Ready() error {
	var draining bool
	w.locked(func() { draining = w.draining })
	if draining {
		return errStopping
	}
	return w.Health()
}
