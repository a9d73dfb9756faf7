package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/bargehq/barge/internal/testenv"
)

const (
	kafkaPartitions = 3
	// maxTransaction is the most messages in one.
	maxTransaction = 40
)

// transactor numbers its messages, and makes the numbers of those that it will abort negative.
type transactor struct {
	addr, topic string
	client      *kgo.Client
	sent        int64
	// committed leaves out the transactions whose commit got no answer.
	committed []int64
}

func (p *transactor) connect(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(p.addr), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond))...))
}

// send does one transaction. After a failure a new client takes over, which ends what the old one left open.
func (p *transactor) send(ctx context.Context, commits bool, partitions ...int32) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if p.client == nil {
		p.client = p.connect(kgo.TransactionalID(p.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	}
	defer func() {
		if err != nil {
			p.client.Close()
			p.client = nil
		}
	}()
	var numbers []int64
	var messages []*kgo.Record
	for _, partition := range partitions {
		p.sent++
		number := p.sent
		if !commits {
			number = -number
		}
		numbers = append(numbers, number)
		messages = append(messages, &kgo.Record{Topic: p.topic, Partition: partition, Value: strconv.AppendInt(nil, number, 10)})
	}
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	if err := p.client.ProduceSync(ctx, messages...).FirstErr(); err != nil {
		return err
	}
	if err = p.client.EndTransaction(ctx, kgo.TransactionEndTry(commits)); err == nil && commits {
		p.committed = append(p.committed, numbers...)
	}
	return err
}

// readLog returns the numbers that the log's markers commit, up to the last that was sent to each
// partition. It reads the markers itself, where barge goes by the broker's list of aborted transactions.
func (p *transactor) readLog(t *testing.T) (numbers []int64) {
	const commitMarker = 1
	client := p.connect(kgo.ConsumeTopics(p.topic), kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	open := map[[2]int64][]int64{} // by partition and producer
	for len(numbers) < kafkaPartitions || numbers[len(numbers)-kafkaPartitions] != p.sent-kafkaPartitions+1 {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		for m := range fetches.RecordsAll() {
			transaction := [2]int64{int64(m.Partition), m.ProducerID}
			if !m.Attrs.IsControl() {
				open[transaction] = append(open[transaction], must(strconv.ParseInt(string(m.Value), 10, 64)))
				continue
			}
			if binary.BigEndian.Uint16(m.Key[2:]) == commitMarker {
				numbers = append(numbers, open[transaction]...)
			}
			delete(open, transaction)
		}
		slices.Sort(numbers)
	}
	return numbers
}

// countReversed counts the messages whose transaction has ended otherwise in the log than its producer was told.
func (p *transactor) countReversed(logged []int64) int {
	reversed, _ := slices.BinarySearch(logged, 0)
	for _, number := range p.committed {
		if _, found := slices.BinarySearch(logged, number); !found {
			reversed++
		}
	}
	return reversed
}

// It is not parallel: it crashes the broker.
func TestAStreamOfKafkaLoadsEachCommittedMessageOnce(t *testing.T) {
	p := new(transactor)
	p.addr, p.topic = testenv.Kafka(t)
	admin := p.connect()
	defer admin.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: p.topic, NumPartitions: kafkaPartitions, ReplicationFactor: 1}}
	check(t, eventually(func() error {
		response, err := create.RequestWith(t.Context(), admin)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}))
	commitEverywhere := func() error { return p.send(t.Context(), true, 0, 1, 2) }
	check(t, eventually(commitEverywhere))

	f, load := stream{
		server: "kafka",
		source: fmt.Sprintf("type: kafka, bootstrap_servers: %q, topics: %s, format: json, resource_defaults: {table_name: t}", p.addr, p.topic),
		write: func(ctx context.Context, r *rand.Rand) error {
			partitions := make([]int32, 1+r.IntN(maxTransaction))
			for i := range partitions {
				partitions[i] = r.Int32N(kafkaPartitions)
			}
			return p.send(ctx, r.IntN(3) > 0, partitions...)
		},
		look: func(f *fleet) error {
			return f.selectsOnceLoaded("SELECT count(*) - count(DISTINCT value) FROM stream.t", "[0]")
		},
	}.survive(t)

	check(t, eventually(commitEverywhere))
	p.client.Close()
	want := p.readLog(t)
	// When the only broker is killed, a transaction may get the other marker than its producer asked for.
	reversed := p.countReversed(want)
	brokerKills := (*streamKills + 2) / 3 // it is one of three victims, which take turns
	if reversed > maxTransaction*brokerKills {
		t.Fatalf("the broker has reversed %d messages", reversed)
	}
	check(t, load())
	got := must(query(f.database, "SELECT string_agg(value::text, ' ' ORDER BY value) FROM stream.t"))[0]
	if got != strings.Trim(fmt.Sprint(want), "[]") {
		check(t, errors.Join(errWrongRows, f.selects("SELECT count(*) FROM stream.t", fmt.Sprintf("[%d]", len(want)))))
	}
	t.Logf("%d of %d messages were committed, and the broker reversed %d", len(want), p.sent, reversed)
}
