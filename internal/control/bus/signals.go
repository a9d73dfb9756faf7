package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// version is that of the envelope around every signal, question and answer.
const version = 1

type envelope[T any] struct {
	Version int    `json:"v"`
	Body    T      `json:"body"`
	Error   string `json:"error,omitempty"`
	// Refusal is the kind of Error, if it has one.
	Refusal Refusal `json:"refusal,omitempty"`
}

func open[T any](data []byte) (T, error) {
	var e envelope[T]
	err := json.Unmarshal(data, &e)
	switch {
	case e.Version > version:
		err = errors.New("the message is from a newer barge; upgrade this one")
	case e.Refusal != "":
		err = e.Refusal.Errorf("%s", e.Error)
	case e.Error == ErrNoCoordinator.Error(): // it stepped down as it answered
		err = ErrNoCoordinator
	case e.Error != "":
		err = errors.New(e.Error)
	}
	return e.Body, err
}

// Signal is a subject whose messages are Ts.
type Signal[T any] string

// The signals.
const (
	Heartbeats Signal[jobs.Heartbeat] = "barge.worker.heartbeat"
	// RollCall asks every worker for a heartbeat now.
	RollCall Signal[struct{}] = "barge.workers.roll-call"
	// Withdrawals name attempts that their workers should stop.
	Withdrawals Signal[[]jobs.ID] = "barge.workers.withdraw"
)

// Progress is the signal that carries a run's reports.
func Progress(run string) Signal[report.Run] { return Signal[report.Run]("barge.progress." + run) }

// Send publishes to whoever is listening.
func (s Signal[T]) Send(conn *nats.Conn, body T) error {
	data, err := json.Marshal(envelope[T]{Version: version, Body: body})
	if err != nil {
		return err
	}
	return conn.Publish(string(s), data)
}

// Listen calls handle with each message that it can read, until ctx ends.
func (s Signal[T]) Listen(ctx context.Context, conn *nats.Conn, handle func(T)) error {
	return subscribe(ctx, conn, string(s), func(msg *nats.Msg) {
		if body, err := open[T](msg.Data); err == nil {
			handle(body)
		}
	})
}

func subscribe(ctx context.Context, conn *nats.Conn, subject string, handle nats.MsgHandler) error {
	subscription, err := conn.Subscribe(subject, handle)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // fails only on a closed connection
	return nil
}
