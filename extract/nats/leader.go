package nats

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/stall"
)

// stream is a JetStream stream, and the connection to it.
type stream struct {
	jetstream.Stream
	conn *nats.Conn
}

// streamFromLeader waits out an election. A replica that knows of no leader answers from
// its own copy, and one that lags would look like a stream that was restored.
func streamFromLeader(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	for deadline := time.Now().Add(stall.Limit(ctx)); time.Now().Before(deadline); {
		found, err := js.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		if cluster := found.CachedInfo().Cluster; cluster == nil || cluster.Leader != "" {
			return found, nil
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("it has no leader; check that most of its NATS servers are up")
}

// storedMessage is a message's place in its stream.
type storedMessage struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
}

// firstFrom returns the first message of a subject from a sequence on, or nil.
// It asks the stream's leader. Under allow_direct, GetMsg may be answered by a
// follower that lags or by a mirror that holds only some subjects.
func (s stream) firstFrom(ctx context.Context, sequence uint64, subject string) (*storedMessage, error) {
	question, err := json.Marshal(map[string]any{"seq": sequence, "next_by_subj": subject})
	if err != nil {
		return nil, err
	}
	reply, err := s.request(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+s.CachedInfo().Config.Name, question)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Message *storedMessage      `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	err = json.Unmarshal(reply.Data, &answer)
	switch {
	case err != nil:
		return nil, err
	case answer.Message != nil:
		return answer.Message, nil
	case answer.Error == nil:
		return nil, jetstream.ErrInvalidJetStreamResponse
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	}
	return nil, answer.Error
}

func (s stream) request(ctx context.Context, subject string, body []byte) (*nats.Msg, error) {
	limit := stall.Limit(ctx)
	wait, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := s.conn.RequestWithContext(wait, subject, body)
	if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		return reply, err
	}
	// The server tells of a missing permission apart from the request, which it leaves unanswered.
	last := s.conn.LastError()
	if errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), subject) {
		return nil, fault.Refused.Errorf("the user may not ask where the stream ends; allow it to publish to %s", subject)
	}
	return nil, stall.Error{Limit: limit}
}
