package coordinator

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/deployments"
	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// command moves a message from the inbox to the log. Doing so twice does no harm.
func (t *term) command(command jobs.Command) error {
	switch {
	case command.Verb == jobs.Trigger:
		return t.triggered(command)
	case !validID(command.Name):
		t.Log.Warn("dropped a command with an invalid name", "verb", command.Verb, "name", command.Name)
		return nil
	case command.Verb == jobs.Cancel:
		stop := &jobs.Failure{Class: report.Canceled, Message: "the run was canceled"}
		return t.streams.Order(t.io, command.Name, jobs.Order{Stop: stop})
	default:
		return t.submitted(command)
	}
}

// validID reports whether a name is safe in subjects and keys.
func validID(name string) bool { return name != "" && name == pipeline.SafeName(name) }

func (t *term) submitted(command jobs.Command) error {
	var request pipeline.Request
	err := json.Unmarshal(command.Body, &request)
	name := request.Pipeline.Name
	switch {
	case !validID(name):
		t.Log.Warn("dropped a request that names no pipeline", "run", command.Name)
		return nil
	case request.Version > pipeline.Version:
		return t.refuseRun(command.Name, name, cause{}, errors.New("the request is from a newer barge; upgrade the fleet"))
	case err != nil:
		return t.refuseRun(command.Name, name, cause{}, fmt.Errorf("the request cannot be read: %w", err))
	default:
		return t.openRun(command.Name, request, cause{})
	}
}

// openRun starts a run's log. A run that has one keeps its own request.
func (t *term) openRun(id string, request pipeline.Request, c cause) error {
	terms := t.termsOf(id, request)
	terms.Trigger, terms.TriggerID = c.kind, c.id
	t.locked(func() {
		terms.FirstWindow = run.WindowFor(t.scheduler.Slots())
		switch {
		case request.Options.Batch:
			terms.Batch = t.nextBatch(request.Pipeline, c.revision, time.Now())
		case c.kind != "":
			terms.Held = t.mustHold(terms, c.isPaused)
		}
	})
	return t.orderWithRequest(id, jobs.Order{Open: &terms}, request)
}

// orderWithRequest writes an Open or a Release. If the request cannot go with it, its terms become a refusal.
func (t *term) orderWithRequest(id string, order jobs.Order, request pipeline.Request) error {
	terms := cmp.Or(order.Open, order.Release)
	body, err := json.Marshal(request)
	if err != nil {
		err = fmt.Errorf("the request cannot be stored: %w", err)
	}
	err = cmp.Or(jobs.CheckPool(cmp.Or(terms.SourcePool, jobs.DefaultPool)), jobs.CheckPool(cmp.Or(terms.DestinationPool, jobs.DefaultPool)), err)
	if err == nil {
		order.Request = new(json.RawMessage(body))
		if err := t.streams.Order(t.io, id, order); !errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		err = errors.New("the pipeline is larger than the NATS server's max_payload; raise that")
	}
	refusal := jobs.Terms{Pipeline: terms.Pipeline, Lane: id, Trigger: terms.Trigger, TriggerID: terms.TriggerID, Refusal: refusalOf(err)}
	if order.Release != nil {
		refusal.Lane = terms.Lane
	}
	*terms, order.Request = refusal, nil
	return t.streams.Order(t.io, id, order)
}

// refuseRun opens a run that fails at once, so that the refusal is seen wherever runs are.
func (t *term) refuseRun(id, name string, c cause, why error) error {
	terms := jobs.Terms{
		Pipeline: name, Lane: id, Trigger: c.kind, TriggerID: c.id,
		Refusal: refusalOf(why), NotDeployed: errors.Is(why, deployments.ErrNotDeployed),
	}
	return t.streams.Order(t.io, id, jobs.Order{Open: &terms})
}

func refusalOf(why error) string { return fmt.Sprintf("%.1000s", why) }

func (t *term) termsOf(id string, request pipeline.Request) jobs.Terms {
	p, options := request.Pipeline, request.Options
	terms := jobs.Terms{
		Pipeline: p.Name, Lane: p.Name, Dataset: p.Dataset,
		Destination: digest(p.Destination.Type, string(p.Destination.Config)), MaxParallel: p.Destination.MaxParallelLoadJobs,
		Attempts: t.Attempts, MaxRejected: p.MaxRejectedRows, Timeout: p.Timeout, Hooks: len(p.AfterLoad), Trial: options.Trial,
		DropOnly: options.DropOnly, MaxWindow: run.MaxWindow, Forecasts: true,
		// Dropping the source once for each resource would drop the resources before it.
		Decompose: p.Decompose && !options.Trial && !options.DropOnly && options.Refresh != "drop_sources",
	}
	if !t.embedded() {
		terms.SourcePool, terms.DestinationPool = p.Source.Pool, p.Destination.Pool
	}
	if p.Script != nil {
		terms.Script = p.Script.Path
	} else {
		terms.DestinationType, terms.Location = p.Destination.Type, locationOf(p.Destination)
	}
	if options.DropOnly {
		terms.Hooks = 0
	}
	if p.Maintain && !options.Trial && !options.DropOnly {
		terms.Maintain, terms.Hooks, terms.Decompose = true, 0, false
	}
	switch {
	case options.Trial:
		terms.Lane += "/" + id
	case options.Backfill():
		terms.Lane += "/" + options.Lane()
		terms.BackfillFrom, terms.BackfillTo = string(options.InitialValue), string(options.EndValue)
	}
	return terms
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:10])
}

// throttle holds, for each key, the next turn that is free.
type throttle map[string]time.Time

func (turns throttle) reserve(rate bus.Rate) (wait time.Duration, err error) {
	if rate.PerSecond <= 0 {
		return 0, nil
	}
	now := time.Now()
	if _, known := turns[rate.Key]; !known {
		for key, turn := range turns {
			if turn.Before(now) {
				delete(turns, key)
			}
		}
	}
	wait = max(turns[rate.Key].Sub(now), 0)
	turns[rate.Key] = now.Add(wait + time.Duration(float64(time.Second)/rate.PerSecond))
	return wait, nil
}
