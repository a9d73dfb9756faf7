package nats

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/leader"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/stall"
)

// stream is a JetStream stream, and the connection to it.
type stream struct {
	jetstream.Stream
	conn *nats.Conn
}

// streamFromLeader passes over the answers of replicas. One that lags would look like a stream that was restored.
func streamFromLeader(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	for deadline := time.Now().Add(stall.Limit(ctx)); time.Now().Before(deadline); {
		found, err := js.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		if leader.Answered(found.CachedInfo()) {
			return found, nil
		}
		if err := sleep.For(ctx, leader.Pause); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("it has no leader; check that most of its NATS servers are up")
}

// firstFrom returns the first message of a subject from a sequence on, or nil.
func (s stream) firstFrom(ctx context.Context, sequence uint64, subject string) (*leader.Message, error) {
	name, limit := s.CachedInfo().Config.Name, stall.Limit(ctx)
	wait, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	message, err := leader.FirstFrom(wait, s.conn, name, subject, sequence)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, s.whySilent(leader.Subject(name), limit)
	}
	return message, err
}

// whySilent looks for a missing permission, which the server reports apart from the request that it leaves unanswered.
func (s stream) whySilent(subject string, limit time.Duration) error {
	last := s.conn.LastError()
	if errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), subject) {
		return fault.Refused.Errorf("the user may not ask where the stream ends; allow it to publish to %s", subject)
	}
	return stall.Error{Limit: limit}
}
