// Package coordinator turns requests into runs, and runs into jobs.
//
// It moves no data and holds no secret. All that it knows of a run is in the
// run's log, so it answers every failure of the log in one way: it steps down,
// and whichever coordinator is active next reads the log again. A failure of the
// store or of history holds up only the runs that meet it.
package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/control/deployments"
	"github.com/bargehq/barge/internal/control/history"
	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/control/scheduler"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

// Config describes a coordinator.
type Config struct {
	Conn  *nats.Conn
	Store blobstore.Store
	// Name is unique in the fleet.
	Name     string
	Replicas int
	// Lease is how long a silent coordinator stays the active one.
	Lease time.Duration
	// Attempts is how often in a row a job may fail.
	Attempts  int
	Scheduler scheduler.Config
	// Retention is how long a failed run can be retried.
	Retention time.Duration
	// Observer may be nil.
	Observer Observer
	Log      *slog.Logger
}

// Defaults returns the settings of a fleet's coordinator.
func Defaults() Config {
	return Config{
		Replicas: 1, Lease: 6 * time.Second, Attempts: 8, Retention: 7 * 24 * time.Hour,
		Scheduler: scheduler.Config{
			Backoff: 500 * time.Millisecond, MaxBackoff: 30 * time.Second,
			LostAfter: 10 * time.Second, PoolWait: time.Minute, Pace: 4 * time.Millisecond,
		},
	}
}

// Observer is told of work as it ends, from several goroutines, and must not block.
type Observer interface {
	AttemptEnded(run.Attempt)
	RunEnded(report.Run)
	// Recall is told of the runs in history when the coordinator becomes active.
	Recall(report.Run)
}

// Coordinator is one process's coordinator, active or standing by.
type Coordinator struct {
	Config
	js      jetstream.JetStream
	streams *jobs.Streams
	history history.Store
	// registry is nil in an embedded coordinator.
	registry *deployments.Registry

	setUpDone atomic.Bool
	active    atomic.Pointer[term]
	// termFailure, storeFailure and historyFailure are why it is not ready.
	termFailure, storeFailure, historyFailure lastError
}

// New returns a coordinator that is not yet running.
func New(config Config) (*Coordinator, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, err
	}
	return &Coordinator{Config: config, js: js, streams: jobs.On(js)}, nil
}

// Run serves a fleet until ctx ends, whenever it holds the lease.
func (c *Coordinator) Run(ctx context.Context) {
	for {
		err := c.standBy(ctx)
		if ctx.Err() != nil {
			return
		}
		c.termFailure.set(fmt.Errorf("it has stepped down: %w", err))
		c.Log.Warn("not coordinating; trying again", "error", err)
		// Two that create a stream on a NATS cluster at the same moment both time out.
		if sleep.For(ctx, time.Second/2+rand.N(time.Second)) != nil {
			return
		}
	}
}

// RunEmbedded serves the one worker of its own process until ctx ends, and calls
// ready once it does. It resumes nothing unasked: a run that an earlier process
// left open ends as interrupted.
func (c *Coordinator) RunEmbedded(ctx context.Context, records history.Store, ready func()) error {
	if err := c.streams.Create(ctx, 1, true); err != nil {
		return err
	}
	c.history = records
	return c.lead(ctx, ready)
}

func (c *Coordinator) embedded() bool { return c.registry == nil }

func (c *Coordinator) standBy(ctx context.Context) error {
	err := c.setUp(ctx)
	c.setUpDone.Store(err == nil)
	if err != nil {
		return err
	}
	lease := c.registry.Lease(c.Name, c.Lease)
	c.Log.Info("standing by")
	if err := lease.Acquire(ctx); err != nil {
		return err
	}
	group, leased := errgroup.WithContext(ctx)
	group.Go(func() error { return lease.Hold(leased) })
	group.Go(func() error { return c.lead(leased, func() { c.Log.Info("active") }) })
	err = group.Wait()
	_ = lease.Release(ctx) // otherwise it runs out
	return err
}

// setUp makes history last, since clients wait for that.
func (c *Coordinator) setUp(ctx context.Context) (err error) {
	if err := c.streams.Create(ctx, c.Replicas, false); err != nil {
		return err
	}
	if c.registry, err = deployments.Create(ctx, c.js, c.Replicas); err != nil {
		return err
	}
	c.history, err = history.CreateBucket(ctx, c.js, c.Replicas)
	return err
}

// Fleet describes the workers and queues, if this coordinator is the active one.
func (c *Coordinator) Fleet() (fleet report.Fleet, active bool) {
	if t := c.active.Load(); t != nil {
		return *t.fleet.Load(), true
	}
	return report.Fleet{}, false
}
