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

// laggingCluster sends the first reads of a bucket to a replica that has nothing yet.
type laggingCluster struct{ jetstream.JetStream }

func (c laggingCluster) KeyValue(ctx context.Context, bucket string) (jetstream.KeyValue, error) {
	kv, err := c.JetStream.KeyValue(ctx, bucket)
	return &laggingBucket{kv, 3}, err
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

	records := must(history.OpenBucket(t.Context(), laggingCluster{js}))
	if got, err := records.Get(t.Context(), "new"); err != nil || got.Run.ID != "new" {
		t.Errorf("got %+v, %v", got.Run, err)
	}
	for _, id := range []string{"other", "*"} {
		if _, err := records.Get(t.Context(), id); !errors.Is(err, history.ErrNotFound) {
			t.Errorf("the missing run %s gives %v", id, err)
		}
	}
}
