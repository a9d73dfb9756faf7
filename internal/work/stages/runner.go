// Package stages does the jobs of a run, each from the objects that it names.
// It knows no queue: a job comes in, and its events go out.
package stages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/record/names"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/connectors"
	"github.com/bargehq/barge/internal/work/handoff"
	"github.com/bargehq/barge/internal/work/host"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/internal/work/secrets"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

// maxMessage keeps a failure within one event.
const maxMessage = 16 << 10

// Config is what a worker has for its jobs.
type Config struct {
	Store      blobstore.Store
	Connectors connectors.Set
	// Secrets defaults to those of the environment.
	Secrets *secrets.Resolver
	// Stdin is nil on a fleet, and NATS in an embedded run.
	Stdin    io.Reader
	NATS     *nats.Conn
	Policy   host.Policy
	Throttle func(ctx context.Context, key string, perSecond float64) error
	Log      *slog.Logger
	// Scripts holds the load packages of an embedded engine's scripts.
	Scripts *handoff.Offers
}

// Runner does jobs, of any number of pipelines at once. All that it keeps
// between them it could read again.
type Runner struct {
	config Config
	worker *host.Worker
	// recent is the store, for reading JSON objects.
	recent *objects.Recent

	requests   objects.Cache[pipeline.Request]
	plans      objects.Cache[plan.Plan]
	schemas    objects.Cache[schema.Schema]
	partitions objects.Cache[chunk.Partitions]
	refs       objects.Cache[chunk.Refs]
	sources    objects.Cache[sourceConfigs]

	scriptSecrets objects.Cache[string]
}

// New returns a Runner, which must be closed.
func New(config Config) *Runner {
	if config.Secrets == nil {
		config.Secrets = secrets.New(secrets.Config{})
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	return &Runner{config: config, recent: objects.NewRecent(config.Store), worker: &host.Worker{
		Policy:   config.Policy,
		Store:    config.Store,
		Buckets:  config.Connectors.Buckets,
		Secrets:  config.Secrets,
		Stdin:    config.Stdin,
		NATS:     config.NATS,
		Throttle: config.Throttle,
	}}
}

// Close releases what jobs have shared. None may be running.
func (r *Runner) Close() error { return r.worker.Close() }

// task is one delivery of a job.
type task struct {
	*Runner
	job      jobs.Job
	pipeline pipeline.Pipeline
	options  pipeline.Options
	host     *host.Host
	objects  *objects.Writer
	announce func(jobs.Event) error
	// source is set once the job has opened it.
	source *sourceConfig
	// script is nil unless a dlt script extracts for the run.
	script *handoff.Package
}

// Do does a job and returns its last event, which is Done or has a Failure. It
// passes earlier events to announce, perhaps from two goroutines. The caller sets their Version, Job and Worker.
func (r *Runner) Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event {
	t := &task{Runner: r, job: job, objects: r.recent.NewWriter(job.ID), announce: announce}
	event, err := t.run(ctx)
	err = cmp.Or(err, t.objects.Wait())
	if err != nil {
		event = jobs.Event{Failure: r.failure(err)}
	} else {
		t.releaseSource()
	}
	event.Done = err == nil
	if t.host != nil {
		event.Warnings, event.Output = t.host.Warnings(), t.host.JobLog().Text(r.config.Secrets.Redact)
	}
	return event
}

func (t *task) run(ctx context.Context) (event jobs.Event, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case names.Missing:
			err = cause.Err
		default:
			t.config.Log.Error("job panicked", "run", t.job.Run, "stage", t.job.Stage, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked, which is a bug in barge or in a connector: %v", t.job.Stage, cause)
		}
	}()
	request, err := cached(ctx, t, &t.requests, t.job.Request, pipeline.Version)
	if err != nil {
		return event, err
	}
	t.pipeline, t.options, t.host = request.Pipeline, request.Options, t.worker.Host(request.Pipeline.Dir)
	if t.options.Script != "" {
		if err := t.reachScript(ctx); err != nil {
			return event, err
		}
	}

	if t.job.TakesOutput {
		defer t.host.JobLog().Report(ctx, t.config.Secrets.Redact, t.announceOutput)()
	}

	switch t.job.Stage {
	case jobs.Look:
		event.Prepared, err = t.look(ctx)
	case jobs.Watch:
		err = t.watch(ctx)
	case jobs.Prepare:
		event.Prepared, err = t.prepare(ctx)
	case jobs.Discover:
		event.Discovered, err = t.discover(ctx)
	case jobs.Extract:
		event.Extracted, err = t.extract(ctx)
	case jobs.Normalize:
		event.Normalized, err = t.normalize(ctx)
	case jobs.Load:
		err = t.load(ctx)
	case jobs.Write:
		err = t.write(ctx)
	case jobs.Commit:
		event.Committed, err = t.commit(ctx)
	case jobs.Abort:
		event.Committed, err = t.abort(ctx)
	case jobs.Confirm:
		err = t.confirm(ctx)
	case jobs.Maintain:
		event.Committed, err = t.maintain(ctx)
	case jobs.Hook:
		err = t.hook(ctx)
	default:
		err = fault.Refused.Errorf("this worker knows no stage %q; upgrade it", t.job.Stage)
	}
	return event, err
}

func (t *task) announceOutput(text string) {
	_ = t.announce(jobs.Event{Output: text}) // the job's last event says it all again
}

func (r *Runner) failure(err error) *jobs.Failure {
	message := []rune(r.config.Secrets.Redact(err.Error()))
	if len(message) > maxMessage {
		message = append(message[:maxMessage], '…')
	}
	class := fault.Of(err)
	if class == "" && (errors.Is(err, destinations.ErrAborted) || errors.Is(err, destinations.ErrStateMoved)) {
		class = fault.Refused
	}
	failure := &jobs.Failure{
		Message: string(message),
		Class:   string(class),
		NewTry:  errors.Is(err, destinations.ErrConflict) || tryIsLost(err),

		StoreFull: errors.Is(err, fault.ErrStoreFull),
	}
	if lost, ok := errors.AsType[*chunk.LostOutputError](err); ok {
		failure.Damaged = lost.Result
	} else {
		failure.NeedsNewRun = errors.Is(err, fault.ErrNewRun) || errors.Is(err, destinations.ErrStateMoved)
	}
	return failure
}

// tryIsLost reports whether the destination has given up this try. If a
// coordinator still waits for it, another run or a person is the cause,
// and another try can succeed.
func tryIsLost(err error) bool {
	return errors.Is(err, destinations.ErrAborted) || errors.Is(err, destinations.ErrStagingLost)
}

// cached reads a JSON object once for all jobs of the worker, which must not change it.
func cached[T any](ctx context.Context, t *task, cache *objects.Cache[T], key string, newest int) (*T, error) {
	return cache.Get(key, func() (*T, error) { return objects.Read[T](ctx, t.recent, key, newest) })
}

func (t *task) readSchema(ctx context.Context, key string) (*schema.Schema, error) {
	return cached(ctx, t, &t.schemas, key, 0)
}

func (t *task) readDataset(ctx context.Context) (*plan.Dataset, error) {
	return objects.Read[plan.Dataset](ctx, t.recent, t.job.Dataset, plan.Version)
}

func (t *task) readPlan(ctx context.Context) (*plan.Plan, error) {
	return t.plans.Get(t.job.Plan, func() (*plan.Plan, error) {
		decided, err := objects.Read[plan.Decisions](ctx, t.recent, t.job.Plan, plan.Version)
		if err != nil {
			return nil, err
		}
		return t.planner().Open(*decided)
	})
}

func (t *task) planner() plan.Planner {
	return plan.Planner{Pipeline: t.pipeline, Options: t.options, Conventions: t.config.Connectors.Conventions, Warn: t.host.Warn}
}

// at returns the item of a list that a job points to.
func at[T any](list []T, i int, key string) (item T, err error) {
	if i < 0 || i >= len(list) {
		return item, objects.Damaged(key, fmt.Errorf("it has no item %d", i))
	}
	return list[i], nil
}
