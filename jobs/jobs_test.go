package jobs_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/testenv"
	"github.com/bargehq/barge/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) (*jobs.Streams, jetstream.JetStream) {
	conn := must(nats.Connect(testenv.NATS(t)))
	t.Cleanup(conn.Close)
	js := must(jetstream.New(conn))
	check(t, jobs.On(js).Create(t.Context(), 1, false))
	return jobs.On(js), js
}

// replay returns the log as it stands.
func replay(t *testing.T, streams *jobs.Streams) (entries []jobs.Entry, err error) {
	caughtUp := errors.New("caught up")
	err = streams.Tail(t.Context(), func(e jobs.Entry) error {
		entries = append(entries, e)
		return nil
	}, func() error { return caughtUp })
	if errors.Is(err, caughtUp) {
		err = nil
	}
	return entries, err
}

func TestAttemptIsClaimedOnceHoweverOftenItIsSent(t *testing.T) {
	streams, _ := open(t)
	first := jobs.Job{ID: jobs.ID{Run: "run", Stage: jobs.Extract, Attempt: 1}}
	again, second := first, first
	again.Chunk, second.Attempt = 7, 2
	check(t, streams.Send("pool", first), streams.Send("pool", again), streams.Send("other", second), streams.Send("pool", second))

	a := must(must(streams.Join(t.Context(), "pool", "a")).Take(t.Context()))
	b := must(must(streams.Join(t.Context(), "pool", "b")).Take(t.Context()))
	if a.Job.ID != first.ID || b.Job.ID != second.ID {
		t.Errorf("the workers got %+v and %+v", a.Job.ID, b.Job.ID)
	}
	if log := must(replay(t, streams)); len(log) != 2 || !log[1].Event.Claim || log[1].Event.Worker != "b" {
		t.Errorf("the log is %+v", log)
	}
}

func TestBundleIsClaimedAndEndedInOneWriteEach(t *testing.T) {
	streams, js := open(t)
	var bundle []jobs.Job
	for chunk := range 3 {
		bundle = append(bundle, jobs.Job{ID: jobs.ID{Run: "run", Stage: jobs.Normalize, Chunk: chunk, Attempt: 1}})
	}
	check(t, streams.SendBundle("pool", bundle[0], bundle[1:]))
	delivery := must(must(streams.Join(t.Context(), "pool", "a")).Take(t.Context()))
	var last []jobs.Event
	for _, job := range delivery.Jobs() {
		last = append(last, jobs.Event{Job: job.ID, Worker: "a", Done: true})
	}
	last[0].Then = last[1:]
	check(t, delivery.Finish(t.Context(), last[0]))

	log := must(replay(t, streams))
	if writes := must(js.Stream(t.Context(), "BARGE_LOG")).CachedInfo().State.Msgs; writes != 2 || len(log) != 6 {
		t.Fatalf("%d writes hold %d entries, want 2 and 6", writes, len(log))
	}
	for i, entry := range log {
		if e := entry.Event; e.Job != bundle[i%3].ID || e.Claim != (i < 3) || e.Done != (i >= 3) || e.Then != nil {
			t.Errorf("entry %d is %+v", i, e)
		}
	}
}

func TestRunIsOpenedOnceUntilItIsForgotten(t *testing.T) {
	streams, _ := open(t)
	order := jobs.Order{Open: &jobs.Terms{}}
	check(t, streams.Order(t.Context(), "a", order), streams.Order(t.Context(), "a", order), streams.Order(t.Context(), "b", order))
	check(t, streams.Forget(t.Context(), "b"))
	if log := must(replay(t, streams)); len(log) != 1 || !must(streams.HasLog(t.Context(), "a")) || must(streams.HasLog(t.Context(), "b")) {
		t.Errorf("the log is %+v", log)
	}
}

func TestLogSkipsStrayBytesButRefusesANewerVersion(t *testing.T) {
	streams, js := open(t)
	must(js.Publish(t.Context(), "barge.log.run.event", []byte("not JSON")))
	if log := must(replay(t, streams)); len(log) > 0 {
		t.Errorf("the log is %+v", log)
	}
	must(js.Publish(t.Context(), "barge.log.run.event", []byte(`{"v": 99}`)))
	if _, err := replay(t, streams); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyTheOrderGuessingHasAVersionThatEarlierReleasesRefuse(t *testing.T) {
	streams, _ := open(t)
	check(t, streams.Order(t.Context(), "run", jobs.Order{Yield: true}))
	check(t, streams.Order(t.Context(), "run", jobs.Order{Guessing: true}))
	if log := must(replay(t, streams)); len(log) != 2 || log[0].Order.Version != 1 || log[1].Order.Version != 2 {
		t.Errorf("the log is %+v", log)
	}
}

func TestCommandComesAgainUntilItIsHandled(t *testing.T) {
	streams, _ := open(t)
	check(t, streams.Post(t.Context(), jobs.Command{Verb: jobs.Trigger, Name: "shop"}))
	var receipts []string
	for _, outcome := range []error{errors.New("the store is down"), nil} {
		ctx, stop := context.WithCancel(t.Context())
		streams.Serve(ctx, func(command jobs.Command) error {
			defer stop()
			receipts = append(receipts, command.Receipt)
			return outcome
		})
	}
	if len(receipts) != 2 || receipts[0] != receipts[1] {
		t.Errorf("the receipts are %q", receipts)
	}
}
