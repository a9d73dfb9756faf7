package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/stall"
)

const (
	// fetchBytes is what one request asks for. A broker sends a larger batch all the same.
	fetchBytes = 2 << 20
	fetchWait  = 500 * time.Millisecond
	retryPause = 250 * time.Millisecond
)

var decompressor = kgo.DefaultDecompressor()

// fetch returns the committed messages that follow at and come before end, and the position after them.
//
// It makes the request itself because a consumer does not tell how far it has
// come, and the offsets at the end of a span may belong to no message.
func (c cluster) fetch(ctx context.Context, p partition, at position, end int64) ([]*kgo.Record, position, error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.CurrentLeaderEpoch, asked.FetchOffset, asked.PartitionMaxBytes = p.Partition, p.epoch, at.Next, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes = readCommitted, 1, fetchBytes
	request.MaxWaitMillis = int32(fetchWait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: p.topicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, c.Broker(int(p.leader)))
	if err != nil {
		return nil, at, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 { // as under a quota
		return nil, at, kerr.ErrorForCode(response.ErrorCode)
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: at.Next, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
	if fetched.Err != nil || next == at.Next {
		return nil, at, fetched.Err
	}
	after := positionAt(p, min(next, end))
	messages := slices.DeleteFunc(fetched.Records, func(m *kgo.Record) bool {
		if m.Offset == after.Next-1 {
			after.Epoch = m.LeaderEpoch
		}
		return m.Offset >= end || m.Attrs.IsControl()
	})
	return messages, after, nil
}

// feed moves a span's From towards its End, through changes of leader.
type feed struct {
	*span
	source  *source
	cluster cluster
	// located says that span.in is up to date.
	located bool
}

func (f *feed) hasMore() bool { return f.From.Next < f.End }

// next returns the next messages, which may be none.
func (f *feed) next(ctx context.Context) ([]*kgo.Record, error) {
	deadline := time.Now().Add(stall.Limit(ctx) / 4)
	for {
		before := f.From.Next
		messages, err := f.try(ctx)
		isLate := time.Now().After(deadline)
		switch {
		case err == nil && (f.From.Next != before || !f.hasMore()):
			return messages, nil
		case err == nil && isLate:
			// Compaction may have taken them all, or remote storage be slow. Nothing is skipped either way.
			f.source.host.Warn(fmt.Sprintf("%s: the broker sent nothing for offsets %d to %d; the next run asks again", f.partitionID, before, f.End-1))
			f.End = before
			return nil, nil
		case err != nil && (isLate || !mayPass(err)):
			return nil, err
		}
		if err := sleep.For(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

// mayPass is true of an offset out of range too, which locating the partition explains.
func mayPass(err error) bool {
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	return fault.Of(err) == "" && (!isRefusal || refusal.Retriable || errors.Is(err, kerr.OffsetOutOfRange))
}

func (f *feed) try(ctx context.Context) (messages []*kgo.Record, err error) {
	if !f.located {
		if err := f.locate(ctx); err != nil || !f.hasMore() {
			return nil, err
		}
	}
	messages, f.From, err = f.cluster.fetch(ctx, f.in.partition, f.From, f.End)
	f.located = err == nil
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.partitionID, err)
	}
	f.Oldest = false
	return messages, nil
}

func (f *feed) locate(ctx context.Context) (err error) {
	if f.in, err = f.cluster.locate(ctx, f.partitionID); err != nil {
		return err
	}
	if f.Oldest {
		f.From.Next = max(f.From.Next, f.in.start)
	}
	f.From, err = f.source.resume(ctx, f.cluster, f.in, f.From)
	f.End = min(f.End, f.in.end)
	return err
}
