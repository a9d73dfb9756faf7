// Package client starts, follows and steers runs. It needs NATS, not the store.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/history"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/jobs"
)

const (
	// setUpWait is how long Connect waits for a fleet that is just starting.
	setUpWait = 5 * time.Second
	// outageWait is how long a request is repeated, which outlasts an election in NATS.
	outageWait = 30 * time.Second
)

// Config says how to reach a fleet. Its AddFlags defines --nats and the like.
type Config = bus.Config

// ErrNotFound says that there is no run of some id.
var ErrNotFound = history.ErrNotFound

// Client is safe for concurrent use.
type Client struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	streams *jobs.Streams
	history history.Store
	// engine ends, with a cause, when no run can make progress any more.
	engine context.Context
	// unrecorded holds the ids of the runs that it has submitted, but could not add to history.
	unrecorded sync.Map
}

// Connect opens a client of a fleet.
func Connect(ctx context.Context, config Config) (*Client, error) {
	conn, err := config.Dial("barge")
	if err != nil {
		return nil, err
	}
	c, err := On(ctx, conn)
	if err != nil {
		conn.Close()
	}
	return c, err
}

// On is Connect for an open connection.
func On(ctx context.Context, conn *nats.Conn) (*Client, error) {
	c, err := Embedded(context.Background(), conn, nil)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); ; {
		if c.history, err = history.OpenBucket(ctx, c.js); err == nil {
			return c, nil
		}
		if refusal := conn.LastError(); errors.Is(refusal, nats.ErrPermissionViolation) {
			return nil, fmt.Errorf("this NATS user may not steer the fleet; connect as one that may, such as operator: %w", refusal)
		}
		wait := setUpWait
		if isElecting := errors.Is(err, context.DeadlineExceeded) && bus.Diagnose(ctx, conn) == nil; isElecting {
			wait = outageWait
		}
		if time.Since(began) > wait || sleep.For(ctx, 100*time.Millisecond) != nil {
			return nil, whyNoHistory(ctx, conn, err)
		}
	}
}

// Embedded returns a client of the engine in this process, which lives as long as engine.
func Embedded(engine context.Context, conn *nats.Conn, records history.Store) (*Client, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, js: js, streams: jobs.On(js), history: records, engine: engine}, nil
}

// Close closes the connection. Runs go on.
func (c *Client) Close() error {
	c.conn.Close()
	return nil
}

// Conn returns the connection, for questions to workers.
func (c *Client) Conn() *nats.Conn { return c.conn }

// Submit queues a run, which waits for a coordinator if there is none. With an
// error it still returns the id if the run may take place.
func (c *Client) Submit(ctx context.Context, request pipeline.Request) (runID string, err error) {
	name := request.Pipeline.Name
	if name == "" || name != pipeline.SafeName(name) {
		return "", fault.Config.Errorf("%q cannot name a pipeline; use ASCII letters, digits, _ and -", name)
	}
	request.Version = pipeline.Version
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	now := time.Now().UTC()
	id := report.NewID(now, request.Options.Batch)
	// A post without an answer may have arrived. It is repeated here, where the id stays the same.
	err = c.insist(ctx, func() error { return c.streams.Post(ctx, jobs.Command{Verb: jobs.Submit, Name: id, Body: body}) })
	if err != nil && c.refused(err) {
		return "", fmt.Errorf("submit the run: %w", err)
	}
	if err != nil {
		return id, fmt.Errorf("NATS did not confirm the submission: %w", err)
	}
	// The run goes ahead in any case, and the coordinator records it too.
	if c.history.Put(context.WithoutCancel(ctx), history.Record{Run: report.NewQueued(id, name, now)}) != nil {
		c.unrecorded.Store(id, true)
	}
	return id, nil
}

// insist repeats a write that does no harm twice, through a short outage of NATS.
func (c *Client) insist(ctx context.Context, write func() error) error {
	for deadline := time.Now().Add(outageWait); ; {
		err := write()
		hopeless := c.refused(err) || c.conn.IsClosed() || time.Now().After(deadline)
		if err == nil || hopeless || sleep.For(ctx, 500*time.Millisecond) != nil {
			return err
		}
	}
}

// refused reports whether a write has certainly not arrived, and would not if repeated.
func (c *Client) refused(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(c.conn.LastError(), nats.ErrPermissionViolation)
}

// Cancel asks for a run to be stopped. One that has committed stays loaded.
func (c *Client) Cancel(ctx context.Context, runID string) error {
	record, err := c.history.Get(ctx, runID)
	isOver := err == nil && record.Run.Over()
	if isOver || c.isMissing(runID, err) {
		return err
	}
	return c.streams.Post(ctx, jobs.Command{Verb: jobs.Cancel, Name: runID})
}

// Retry continues a pipeline's last failed or interrupted run, under its old id.
// With an error it still returns the id if the run may go on.
func (c *Client) Retry(ctx context.Context, pipelineName string) (runID string, err error) {
	return bus.Retry.Ask(ctx, c.conn, pipelineName)
}

// RetryAs is Retry for one run, or with other hooks.
func (c *Client) RetryAs(ctx context.Context, request bus.RetryRequest) (runID string, err error) {
	return bus.RetryAs.Ask(ctx, c.conn, request)
}

// RetryRun is Retry for one run, which must be one that can be continued.
func (c *Client) RetryRun(ctx context.Context, runID string) error {
	record, err := c.history.Get(ctx, runID)
	if errors.Is(err, ErrNotFound) {
		return bus.NotFound.Errorf("%w", err)
	}
	if err == nil {
		_, err = c.RetryAs(ctx, bus.RetryRequest{Pipeline: record.Run.Pipeline, Run: runID})
	}
	return err
}

// Runs returns the recent runs of a pipeline, or of all for "", the newest first.
func (c *Client) Runs(ctx context.Context, pipelineName string) ([]report.Run, error) {
	listing, err := c.Listing(ctx, pipelineName)
	return listing.Runs, err
}

// Run returns one run with its latest attempts.
func (c *Client) Run(ctx context.Context, runID string) (report.Run, report.Timeline, error) {
	record, err := c.history.Get(ctx, runID)
	return record.Run, record.Timeline, err
}

// Record returns all that history has of one run.
func (c *Client) Record(ctx context.Context, runID string) (history.Record, error) {
	return c.history.Get(ctx, runID)
}

// Fleet asks the active coordinator for its workers and queues.
func (c *Client) Fleet(ctx context.Context) (report.Fleet, error) {
	return bus.Fleet.Ask(ctx, c.conn, struct{}{})
}

// isMissing reports whether an error says that history lacks a run which it should have.
func (c *Client) isMissing(runID string, err error) bool {
	_, awaited := c.unrecorded.Load(runID)
	return errors.Is(err, ErrNotFound) && !awaited
}
