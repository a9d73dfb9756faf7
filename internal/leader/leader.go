// Package leader reads what the leader of a JetStream stream has. The client library's
// own reads may be answered by a replica that lags, or by a mirror.
package leader

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/sleep"
)

const (
	// Pause is the wait before a question is repeated that a replica has answered.
	Pause = 100 * time.Millisecond
	// errCodeNoLeader is the answer of a replica that knows of no leader, even if there is one.
	errCodeNoLeader jetstream.ErrorCode = 10008
)

// Answered reports whether info comes from the leader. A replica that wakes from a
// pause knows of no leader, and then describes its own copy.
func Answered(info *jetstream.StreamInfo) bool {
	cluster := info.Cluster
	if cluster == nil {
		return true
	}
	isLeader := func(peer *jetstream.PeerInfo) bool { return peer.Name == cluster.Leader }
	return cluster.Leader != "" && !slices.ContainsFunc(cluster.Replicas, isLeader) // a server lists only the others
}

// Message is a stored message.
type Message struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// Subject is where the leader of a stream is asked for a message.
func Subject(stream string) string { return jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + stream }

// Last returns the last message of a subject, which may have wildcards, or nil. It waits until ctx ends.
func Last(ctx context.Context, conn *nats.Conn, stream, subject string) (*Message, error) {
	return ask(ctx, conn, stream, map[string]any{"last_by_subj": subject})
}

// FirstFrom is like Last, for the first message from a sequence on.
func FirstFrom(ctx context.Context, conn *nats.Conn, stream, subject string, sequence uint64) (*Message, error) {
	return ask(ctx, conn, stream, map[string]any{"seq": sequence, "next_by_subj": subject})
}

func ask(ctx context.Context, conn *nats.Conn, stream string, question map[string]any) (*Message, error) {
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	for {
		reply, err := conn.RequestWithContext(ctx, Subject(stream), body)
		if err != nil {
			return nil, err
		}
		var answer struct {
			Message *Message            `json:"message"`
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
		case answer.Error.ErrorCode != errCodeNoLeader || sleep.For(ctx, Pause) != nil:
			return nil, answer.Error
		}
	}
}
