package history_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/control/history"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/testenv"
)

// laggingCluster sends the first reads of a bucket to a replica that has nothing yet, and knows of no leader.
type laggingCluster struct {
	jetstream.JetStream
	misses int
}

func (c *laggingCluster) KeyValue(ctx context.Context, bucket string) (jetstream.KeyValue, error) {
	kv, err := c.JetStream.KeyValue(ctx, bucket)
	return &laggingBucket{kv, 3}, err
}

func (c *laggingCluster) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if c.misses--; c.misses >= 0 {
		return leaderlessStream{}, nil
	}
	return c.JetStream.Stream(ctx, name)
}

type leaderlessStream struct{ jetstream.Stream }

func (leaderlessStream) Info(context.Context, ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return &jetstream.StreamInfo{Cluster: &jetstream.ClusterInfo{Name: "fleet"}}, nil
}

type laggingBucket struct {
	jetstream.KeyValue
	misses int
}

func (b *laggingBucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	if b.misses--; b.misses >= 0 {
		return nil, jetstream.ErrKeyNotFound
	}
	return b.KeyValue.Get(ctx, key)
}

func TestLaggingReplicaDoesNotDenyARun(t *testing.T) {
	conn := must(nats.Connect(testenv.NATS(t)))
	defer conn.Close()
	js := must(jetstream.New(conn))
	record := history.Record{Run: report.Run{Version: report.Version, ID: "new", Pipeline: "shop", Status: report.Queued}}
	if err := must(history.CreateBucket(t.Context(), js, 1)).Put(t.Context(), record); err != nil {
		t.Fatal(err)
	}

	records := must(history.OpenBucket(t.Context(), &laggingCluster{js, 2}))
	if got, err := records.Get(t.Context(), "new"); err != nil || got.Run.ID != "new" {
		t.Errorf("got %+v, %v", got.Run, err)
	}
	if _, err := records.Get(t.Context(), "other"); !errors.Is(err, history.ErrNotFound) {
		t.Errorf("a missing run gives %v", err)
	}
}
