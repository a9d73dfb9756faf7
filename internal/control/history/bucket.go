package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/quota"
	"github.com/bargehq/barge/internal/leader"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
)

const (
	bucketName = "barge_history"
	streamName = "KV_" + bucketName
	// leaderWait is how long a read waits for the bucket's leader.
	leaderWait = 5 * time.Second
	// maxAge clears the runs of pipelines that no longer run.
	maxAge = 90 * 24 * time.Hour
)

// CreateBucket makes a fleet's history, or sets its number of replicas.
func CreateBucket(ctx context.Context, js jetstream.JetStream, replicas int) (Store, error) {
	kv, err := quota.Bucket(ctx, js, jetstream.KeyValueConfig{Bucket: bucketName, TTL: maxAge, Replicas: replicas}, quota.History)
	if err != nil {
		return nil, err
	}
	return bucket{js, kv}, nil
}

// OpenBucket returns the history that a coordinator has created.
func OpenBucket(ctx context.Context, js jetstream.JetStream) (Store, error) {
	kv, err := js.KeyValue(ctx, bucketName)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", bucketName, err)
	}
	return bucket{js, kv}, nil
}

// bucket holds each record twice: whole under its id, and for lists without its
// timeline under its pipeline.
type bucket struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
}

func runKey(id string) string            { return "run." + id }
func listKey(pipeline, id string) string { return "list." + pipeline + "." + id }
func subject(key string) string          { return "$KV." + bucketName + "." + key }

func (b bucket) Put(ctx context.Context, record Record) error {
	brief := Record{Position: record.Position, Run: record.Run}
	if err := b.put(ctx, listKey(record.Run.Pipeline, record.Run.ID), brief); err != nil {
		return err
	}
	return b.put(ctx, runKey(record.Run.ID), record)
}

func (b bucket) put(ctx context.Context, key string, record Record) error {
	data, err := record.Encode()
	if err != nil {
		return err
	}
	for {
		stored, revision, err := b.get(ctx, key)
		if err != nil && !errors.Is(err, errDamaged) || stored.outranks(record) {
			return err
		}
		_, err = b.kv.Update(ctx, key, data, revision)
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return err
		}
	}
}

// get may read a replica that lags, which only makes put try again. It returns revision 0 for a missing key.
func (b bucket) get(ctx context.Context, key string) (record Record, revision uint64, err error) {
	entry, err := b.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Record{}, 0, nil
	}
	if err != nil {
		return Record{}, 0, fmt.Errorf("read run history: %w", err)
	}
	record, err = decode(key[strings.LastIndex(key, ".")+1:], entry.Value())
	return record, entry.Revision(), err
}

// Get asks the leader. A replica that lags would deny a run that has just been
// submitted, and give the old end of one that has just been retried.
func (b bucket) Get(ctx context.Context, id string) (Record, error) {
	if !pipeline.IsName(id) { // a wildcard would find another run
		return Record{}, notFound(id)
	}
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	message, err := leader.Last(ctx, b.js.Conn(), streamName, subject(runKey(id)))
	if err != nil {
		return Record{}, fmt.Errorf("read run history from its leader in NATS: %w", err)
	}
	if message == nil {
		return Record{}, notFound(id)
	}
	return decode(id, message.Data)
}

func (b bucket) List(ctx context.Context, pipeline string) ([]report.Run, error) {
	listing, err := b.Listing(ctx, pipeline)
	return listing.Runs, err
}

func (b bucket) Listing(ctx context.Context, pipeline string) (listing Listing, err error) {
	entries, err := bus.Values(ctx, b.kv, listKey(cmp.Or(pipeline, "*"), "*"), jetstream.IgnoreDeletes())
	for _, entry := range entries {
		parts := strings.Split(entry.Key(), ".")
		listing.add(parts[1], parts[2], entry.Value())
	}
	listing.Runs = newestFirst(listing.Runs)
	return listing, err
}

// Trim purges the bucket's stream, since deleting a key leaves a marker behind.
func (b bucket) Trim(ctx context.Context, pipeline string) (batches []string, err error) {
	runs, err := b.List(ctx, pipeline)
	ids := surplus(runs)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	stream, err := b.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		for _, key := range []string{runKey(id), listKey(pipeline, id)} {
			if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject(key))); err != nil {
				return batches, err
			}
		}
		if report.IsBatch(id) {
			batches = append(batches, id)
		}
	}
	return batches, nil
}
