package nats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	client "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/internal/recorder"
	"github.com/bargehq/barge/extract/nats"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/testenv"
	"github.com/bargehq/barge/internal/work/stall"
)

// pipeline is a stream, and a source that keeps its state from run to run.
type pipeline struct {
	t      *testing.T
	js     jetstream.JetStream
	stream jetstream.Stream
	config nats.Config
	host   host
	run    extract.Run
}

type host struct {
	recorder.Host
	fleet *client.Conn
}

func (h *host) NATS() *client.Conn { return h.fleet }

func newPipeline(t *testing.T) *pipeline { return pipelineAt(t, testenv.NATS(t)) }

func pipelineAt(t *testing.T, url string) *pipeline {
	p := &pipeline{t: t, config: nats.Config{Stream: "EVENTS", URL: url}, run: extract.Run{ChunkSize: 1 << 20}}
	conn, err := client.Connect(p.config.URL)
	p.must(err)
	t.Cleanup(conn.Close)
	p.js, err = jetstream.New(conn)
	p.must(err)
	p.create(jetstream.LimitsPolicy)
	return p
}

func (p *pipeline) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pipeline) create(retention jetstream.RetentionPolicy) {
	if p.stream != nil {
		p.must(p.js.DeleteStream(p.t.Context(), "EVENTS"))
	}
	var err error
	p.stream, err = p.js.CreateStream(p.t.Context(), jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}, Retention: retention})
	p.must(err)
}

func (p *pipeline) publish(subject string, bodies ...string) {
	for _, body := range bodies {
		_, err := p.js.Publish(p.t.Context(), "events."+subject, []byte(body))
		p.must(err)
	}
}

func (p *pipeline) job(do func(extract.Source) error) error {
	source, err := p.config.Open(p.t.Context(), &p.host)
	p.must(err)
	return errors.Join(do(source), source.Close())
}

func (p *pipeline) discover() (parts []extract.Partition, err error) {
	p.must(p.config.Validate())
	p.host.Warnings = nil
	err = p.job(func(source extract.Source) (err error) {
		if p.run.Resources, err = source.Resources(p.t.Context()); err == nil {
			parts, err = source.Partitions(p.t.Context(), p.run)
		}
		return err
	})
	return parts, err
}

func (p *pipeline) plan() extract.Partition {
	p.t.Helper()
	parts, err := p.discover()
	p.must(err)
	return parts[0]
}

// finish extracts a partition and commits its state.
func (p *pipeline) finish(part extract.Partition, checkpoint json.RawMessage) *recorder.Sink {
	p.t.Helper()
	sink := new(recorder.Sink)
	p.must(p.job(func(source extract.Source) error { return source.Extract(p.t.Context(), p.run, part, checkpoint, sink) }))
	p.run.State = fmt.Appendf(nil, `{"resources":{"EVENTS":{"nats":%s}}}`, sink.State["resources.EVENTS.nats"])
	return sink
}

func (p *pipeline) expectRun(records string, warnings ...string) {
	p.t.Helper()
	p.expect(p.finish(p.plan(), nil), records, warnings...)
}

func (p *pipeline) expect(sink *recorder.Sink, records string, warnings ...string) {
	p.t.Helper()
	if got := strings.Join(sink.Records, " "); got != records {
		p.t.Errorf("got records %q, want %q", got, records)
	}
	if !slices.EqualFunc(p.host.Warnings, warnings, strings.Contains) {
		p.t.Errorf("got warnings %q, want %q", p.host.Warnings, warnings)
	}
}

func TestEachMessageLoadsOnce(t *testing.T) {
	p := newPipeline(t)
	p.expectRun("")
	p.publish("a", "1", "2")
	p.expectRun("1 2")
	p.expectRun("")
	p.publish("b", "3")
	p.expectRun("3")

	info, err := p.stream.Info(t.Context())
	p.must(err)
	if info.State.Consumers != 0 {
		t.Errorf("%d consumers are left", info.State.Consumers)
	}
}

func TestARunEndsWhereTheStreamDidAtItsStart(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1")
	part := p.plan()
	p.publish("a", "2")
	p.expect(p.finish(part, nil), "1")
	p.expectRun("2")
}

func TestAnAttemptGoesOnFromAnyCheckpoint(t *testing.T) {
	p := newPipeline(t)
	p.run.ChunkSize, p.config.MaxMessages = 1, 3
	p.publish("a", "1", "2", "3", "4")
	part := p.plan()
	whole := p.finish(part, nil)
	p.expect(whole, "1 2 3")
	for done := 1; done <= 3; done++ {
		p.expect(p.finish(part, whole.Checkpoints[done]), strings.Join(whole.Records[done:], " "))
		p.expectRun("4")
	}
}

func TestASubjectPicksMessages(t *testing.T) {
	p := newPipeline(t)
	p.config.ResourceDefaults.Subject = "events.a.*"
	p.publish("b", "1")
	p.expectRun("")
	p.publish("a.x", "2")
	p.publish("b", "3")
	p.publish("a.y", "4")
	p.publish("b", "5")
	p.expectRun("2 4")
	p.must(p.stream.Purge(t.Context()))
	p.expectRun("")
}

func TestALineIsNumberedByItsSequence(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "{\n  \"a\": 1\n}\n", "oops", "", "4\n5", "6")
	sink := p.finish(p.plan(), nil)
	p.expect(sink, `{"a":1} oops 4 5 6`, "1 messages have no body")
	var lines []int64
	for _, piece := range sink.Pieces {
		lines = append(lines, piece.Origin.Line)
	}
	if !slices.Equal(lines, []int64{1, 4, 5}) {
		t.Errorf("pieces start at %v", lines)
	}
}

func TestGapsAreReported(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1")
	p.expectRun("1")
	p.publish("a", "2", "3", "4", "5", "6", "7")
	p.must(p.stream.Purge(t.Context(), jetstream.WithPurgeSequence(4)))
	part := p.plan()
	p.must(p.stream.DeleteMsg(t.Context(), 5))
	p.must(p.stream.DeleteMsg(t.Context(), 7))
	p.expect(p.finish(part, nil), "4 6", "sequences 2 to 3 were removed", "2 messages were removed")
	p.expectRun("")

	// A run that comes before the stream removes a message loses none.
	p.publish("a", "8")
	p.expectRun("8")
	p.must(p.stream.Purge(t.Context()))
	p.publish("a", "9")
	p.expectRun("9")
}

func TestARecreatedStreamIsReportedAndReadFromItsStart(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1", "2")
	p.expectRun("1 2")
	p.create(jetstream.LimitsPolicy)
	p.publish("a", "3", "4", "5")
	p.expectRun("3 4 5", "made again")
	p.expectRun("")

	part := p.plan()
	p.create(jetstream.LimitsPolicy)
	err := p.job(func(source extract.Source) error {
		return source.Extract(t.Context(), p.run, part, nil, new(recorder.Sink))
	})
	if !errors.Is(err, fault.Data) {
		t.Errorf("recreated during a run: got %v", err)
	}
	p.publish("a", "6")
	p.expectRun("6", "made again")
}

// A restored stream has its old messages under a new time of creation.
func TestARestoredStreamLoadsNothingTwice(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1", "2", "3")
	p.expectRun("1 2 3")
	p.publish("a", "4", "5")
	p.run.State = []byte(strings.Replace(string(p.run.State), `"created":"2`, `"created":"1`, 1))
	p.expectRun("4 5", "restored")
}

func TestWithoutAURLTheFleetsServerIsRead(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1")
	p.config.URL = ""
	if _, err := p.discover(); !errors.Is(err, fault.Config) || !strings.Contains(err.Error(), "url") {
		t.Errorf("in an embedded run: got %v", err)
	}
	p.host.fleet = p.js.Conn()
	p.expectRun("1")
	p.publish("a", "2") // the borrowed connection is still open
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	for words, prepare := range map[string]func(*pipeline){
		`no stream "events"`: func(p *pipeline) { p.config.Stream = "events" },
		"limits retention":   func(p *pipeline) { p.create(jetstream.WorkQueuePolicy) },
		"newer barge":        func(p *pipeline) { p.run.State = []byte(`{"resources":{"EVENTS":{"nats":{"v":2}}}}`) },
	} {
		p := newPipeline(t)
		prepare(p)
		if _, err := p.discover(); !errors.Is(err, fault.Config) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestTheAdviceOfEachErrorLoadsTheMessages(t *testing.T) {
	p := newPipeline(t)
	url := p.config.URL
	p.create(jetstream.WorkQueuePolicy)
	for _, tt := range []struct {
		config nats.Config
		advice string
	}{
		{nats.Config{}, "name the JetStream stream"},
		{nats.Config{Stream: "events.a"}, "a subject belongs in a resource's key subject"},
		{nats.Config{Stream: "events", MaxMessages: -1}, "leave it out"},
		{nats.Config{Stream: "events", Creds: "user.creds"}, "creds needs url"},
		{nats.Config{Stream: "events"}, "set the source's url"},
		{nats.Config{Stream: "events", URL: url}, "check the name and its case"},
		{nats.Config{Stream: "EVENTS", URL: url}, "use a stream with limits retention"},
	} {
		p.config = tt.config
		err := p.config.Validate()
		if err == nil {
			_, err = p.discover()
		}
		if err == nil || !strings.Contains(err.Error(), tt.advice) {
			t.Errorf("got %v, want %q", err, tt.advice)
		}
	}
	p.create(jetstream.LimitsPolicy)
	p.publish("a", "1")
	p.publish("b", "2")
	p.config.Resources = []nats.Resource{{Resource: extract.Resource{Name: "EVENTS"}, Subject: "events.a"}}
	p.expectRun("1")
}

// Under allow_direct, a mirror answers in its stream's place about every other time.
func TestAMirrorOfSomeSubjectsHidesNoMessage(t *testing.T) {
	p := newPipeline(t)
	config := p.stream.CachedInfo().Config
	config.AllowDirect = true
	_, err := p.js.UpdateStream(t.Context(), config)
	p.must(err)
	_, err = p.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "SOME", AllowDirect: true, MirrorDirect: true, Mirror: &jetstream.StreamSource{Name: "EVENTS", FilterSubject: "events.a"},
	})
	p.must(err)
	p.publish("a", "0")
	p.expectRun("0")
	p.publish("b", "1")
	for answered := false; !answered; time.Sleep(10 * time.Millisecond) {
		direct, err := p.js.Stream(t.Context(), "EVENTS")
		p.must(err)
		_, err = direct.GetMsg(t.Context(), 2)
		answered = errors.Is(err, jetstream.ErrMsgNotFound)
	}
	p.expectRun("1")
	for n := 2; n < 20; n++ {
		p.publish("b", fmt.Sprint(n))
		p.expectRun(fmt.Sprint(n))
	}
}

// large publishes more messages than a consumer fetches at once.
func (p *pipeline) large() (count int) {
	const messages = 1200
	for range messages {
		_, err := p.js.PublishAsync("events.a", fmt.Appendf(nil, "%q", strings.Repeat("x", 1000)))
		p.must(err)
	}
	<-p.js.PublishAsyncComplete()
	return messages
}

func TestASilentConnectionEndsTheAttemptForAnother(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	count := p.large()
	network := testenv.NewProxy(t, strings.TrimPrefix(p.config.URL, "nats://"))
	p.config.URL = "nats://" + network.Addr
	part, first := p.plan(), new(recorder.Sink)
	network.SilenceAfter(count * 1000 / 2)
	err := p.job(func(source extract.Source) error {
		return source.Extract(stall.WithLimit(t.Context(), 3*time.Second), p.run, part, nil, first)
	})
	if _, silent := errors.AsType[stall.Error](err); !silent || fault.Of(err) != "" {
		t.Fatalf("got %v, want a silence that may pass", err)
	}
	rest := p.finish(part, first.Checkpoints[len(first.Records)])
	if got := len(first.Records) + len(rest.Records); got != count {
		t.Errorf("got %d records, want %d", got, count)
	}
}

// The server removes the consumer of a reader that takes long.
func TestASlowReaderGetsEveryMessage(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	count, part := p.large(), p.plan()
	sink := new(recorder.Sink)
	sink.OnWrite = func() error {
		sink.OnWrite = nil
		return p.stream.DeleteConsumer(t.Context(), <-p.stream.ConsumerNames(t.Context()).Name())
	}
	p.must(p.job(func(source extract.Source) error {
		return source.Extract(t.Context(), p.run, part, nil, sink)
	}))
	if len(sink.Records) != count {
		t.Errorf("got %d records, want %d", len(sink.Records), count)
	}
}

// startServer is for a test that needs other options than those of testenv.NATS.
func startServer(t *testing.T, options *natsd.Options) *natsd.Server {
	options.Host, options.Port, options.NoLog, options.NoSigs = "127.0.0.1", natsd.RANDOM_PORT, true, true
	server, err := natsd.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	server.Start()
	t.Cleanup(server.Shutdown)
	if !server.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return server
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	user := func(name string, allowed ...string) *natsd.User {
		return &natsd.User{Username: name, Password: "p", Permissions: &natsd.Permissions{Publish: &natsd.SubjectPermission{Allow: allowed}}}
	}
	const info, consumers, leader = "$JS.API.STREAM.INFO.EVENTS", "$JS.API.CONSUMER.>", "$JS.API.STREAM.MSG.GET.EVENTS"
	server := startServer(t, &natsd.Options{
		JetStream: true, StoreDir: t.TempDir(),
		Users: []*natsd.User{user("admin", ">"), user("denied", info, consumers), user("allowed", info, consumers, leader)},
	})
	as := func(name string) string { return fmt.Sprintf("nats://%s:p@%s", name, server.Addr()) }
	p := pipelineAt(t, as("admin"))
	p.publish("a", "1")
	p.config.URL = as("denied")
	part := p.plan()
	err := p.job(func(source extract.Source) error {
		return source.Extract(stall.WithLimit(t.Context(), 3*time.Second), p.run, part, nil, new(recorder.Sink))
	})
	if !errors.Is(err, fault.Refused) || !strings.Contains(err.Error(), leader) {
		t.Errorf("got %v", err)
	}
	p.config.URL = as("allowed")
	p.expectRun("1")
}

// The answers are those of a node that wakes from a pause: it knows of no leader, and lacks the last messages.
func TestAReplicaWithoutALeaderDoesNotMoveThePositionBack(t *testing.T) {
	t.Parallel()
	p := &pipeline{t: t}
	server := startServer(t, &natsd.Options{})
	conn, err := client.Connect(server.ClientURL())
	p.must(err)
	defer conn.Close()
	asked := 0
	_, err = conn.Subscribe("$JS.API.STREAM.INFO.EVENTS", func(question *client.Msg) {
		leader, last := "", 3
		if asked++; asked%3 == 0 {
			leader, last = "n1", 7
		}
		question.Respond(fmt.Appendf(nil, `{"config": {"name": "EVENTS"}, "cluster": {"leader": %q}, "state": {"first_seq": 1, "last_seq": %d}}`, leader, last))
	})
	p.must(errors.Join(err, conn.Flush()))

	p.config = nats.Config{Stream: "EVENTS", URL: server.ClientURL()}
	p.run.State = []byte(`{"resources": {"EVENTS": {"nats": {"v": 1, "stream": "EVENTS", "sequence": 5}}}}`)
	var span struct{ From, To struct{ Sequence int } }
	p.must(json.Unmarshal(p.plan().Spec, &span))
	if span.From.Sequence != 5 || span.To.Sequence != 7 || p.host.Warnings != nil {
		t.Errorf("got the span %+v, with warnings %q", span, p.host.Warnings)
	}
}

func TestMessagesThatAServerLacksAreNotPassedOver(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1")
	part := p.plan()
	part.Spec = []byte(strings.Replace(string(part.Spec), `"sequence":1`, `"sequence":2`, 1)) // as planned on a newer leader
	err := p.job(func(source extract.Source) error {
		return source.Extract(t.Context(), p.run, part, nil, new(recorder.Sink))
	})
	if err == nil || fault.Of(err) != "" || !strings.Contains(err.Error(), "up to 1, and had 2") {
		t.Errorf("got %v, want an error after which the job is tried again", err)
	}
}

func TestABackfillNeedsACursor(t *testing.T) {
	p := newPipeline(t)
	p.publish("a", "1")
	p.run.Backfill.End = []byte("5")
	if _, err := p.discover(); err == nil || !strings.Contains(err.Error(), "pick the resources that have a cursor") {
		t.Errorf("got %v", err)
	}
}
