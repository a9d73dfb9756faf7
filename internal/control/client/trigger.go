package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/deployments"
	"github.com/bargehq/barge/internal/control/trigger"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
)

// appInbox is where the restricted user of deploy/nats/permissions.conf may get answers.
const appInbox = "_INBOX_app"

// App triggers deployed pipelines and follows runs. It only asks the coordinator,
// so its NATS user needs no access to the fleet's streams.
type App struct {
	conn *nats.Conn
	// usable ends, with the reason, once NATS has refused the user something.
	usable context.Context
}

// ConnectApp opens an App, which must be closed.
func ConnectApp(config Config) (*App, error) {
	usable, refuse := context.WithCancelCause(context.Background())
	conn, err := config.Dial("barge", nats.CustomInboxPrefix(appInbox), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			refuse(fmt.Errorf("this NATS user lacks a permission that the user app has in deploy/nats/permissions.conf: %w", err))
		}
	}))
	if err != nil {
		refuse(err)
		return nil, err
	}
	return &App{conn, usable}, nil
}

// Close closes the connection. Runs go on.
func (a *App) Close() { a.conn.Close() }

// Trigger runs a deployed pipeline. It waits out a change of coordinator.
func (a *App) Trigger(ctx context.Context, pipelineName string, m trigger.Message) (trigger.Receipt, error) {
	ctx, stop := alsoUntil(ctx, a.usable)
	defer stop()
	return askTrigger(ctx, a.conn, pipelineName, m)
}

// Trigger is that of App. History has the run when it returns.
func (c *Client) Trigger(ctx context.Context, pipelineName string, m trigger.Message) (trigger.Receipt, error) {
	return askTrigger(ctx, c.conn, pipelineName, m)
}

func askTrigger(ctx context.Context, conn *nats.Conn, name string, m trigger.Message) (trigger.Receipt, error) {
	if !pipeline.IsName(name) {
		return trigger.Receipt{}, bus.NotFound.Errorf("pipeline %.200q is %w, and that cannot be the name of one", name, deployments.ErrNotDeployed)
	}
	if m.Key() == "" {
		m.Delivery = "request " + rand.Text()
	}
	receipt, err := askPatiently(ctx, conn, bus.Trigger.About(name), m)
	if errors.Is(err, nats.ErrMaxPayload) {
		err = bus.Invalid.Errorf("the trigger is larger than the NATS server's max_payload")
	}
	return receipt, err
}

// askPatiently repeats a question that does no harm twice, while no coordinator is active.
func askPatiently[Q, A any](ctx context.Context, conn *nats.Conn, question bus.Question[Q, A], body Q) (A, error) {
	for deadline := time.Now().Add(outageWait); ; {
		answer, err := question.Ask(ctx, conn, body)
		if !errors.Is(err, bus.ErrNoCoordinator) || time.Now().After(deadline) || sleep.For(ctx, 500*time.Millisecond) != nil {
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return answer, err
		}
	}
}

// Follow is that of Client. Once a coordinator has answered, it outlasts any outage.
func (a *App) Follow(ctx context.Context, runID string, show func(report.Run)) (report.Run, error) {
	ctx, stop := alsoUntil(ctx, a.usable)
	defer stop()
	isAnswered := false
	var denied denials
	return follow(ctx, a.conn, runID, show, func() (run report.Run, isFinal bool, err error) {
		run, err = askPatiently(ctx, a.conn, bus.Run, runID)
		isAnswered = isAnswered || err == nil
		return run, !isAnswered || denied.persist(errors.Is(err, bus.NotFound)) || a.conn.IsClosed(), err
	})
}
