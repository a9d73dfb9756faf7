package coordinator_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/control/client"
	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/leader"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/work/worker"
)

func TestSubmissionIsRepeatedUnderItsOwnID(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	f.startCoordinator().stop()
	conn := f.dial("operator")
	f.check(must(jetstream.New(conn)).DeleteStream(f.ctx, "BARGE_INBOX"))
	posts := must(conn.SubscribeSync("barge.submit.*"))
	f.check(conn.Flush())
	submitted := make(chan string)
	go func() { submitted <- f.submit(pipeline.Pipeline{}) }()

	first := must(posts.NextMsgWithContext(f.ctx))
	f.check(posts.Unsubscribe())
	f.check(first.Respond([]byte(`{"error": {"code": 503, "err_code": 10008, "description": "temporarily unavailable"}}`)))
	f.startCoordinator()
	f.startWorker(worker.Config{})
	if id := f.await(<-submitted, report.Loaded).ID; first.Subject != "barge.submit."+id {
		t.Errorf("run %s was first posted to %s", id, first.Subject)
	}
}

func TestFollowerBelievesOnlyALastingDenialOfItsRun(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	f.startCoordinator().stop()
	id := f.submit(pipeline.Pipeline{})
	conn := f.dial("operator")
	f.check(must(must(jetstream.New(conn)).Stream(f.ctx, "KV_barge_history")).Purge(f.ctx))
	if _, err := f.client.Follow(f.ctx, id, nil); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("following a run that stays missing gives %v", err)
	}

	looks := must(conn.SubscribeSync(leader.Subject("KV_barge_history")))
	f.check(conn.Flush())
	ended := make(chan error)
	go func() {
		_, err := f.client.Follow(f.ctx, id, nil)
		ended <- err
	}()
	must(looks.NextMsgWithContext(f.ctx))
	must(looks.NextMsgWithContext(f.ctx)) // the first has been denied
	f.startCoordinator()
	f.startWorker(worker.Config{})
	f.check(<-ended)
}

// deniedStore refuses to be looked at, as a bucket does with the wrong keys.
type deniedStore struct{ blobstore.Store }

func (deniedStore) Stat(context.Context, string) (blobstore.Object, error) {
	return blobstore.Object{}, fault.Refused.Errorf("access denied")
}

func TestStoreThatRefusesFailsASubmissionButKeepsATrigger(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	good := f.store
	f.store = deniedStore{good}
	denied := f.startCoordinator()
	if run := f.await(f.submit(pipeline.Pipeline{}), report.Failed); !strings.Contains(run.Error.Message, "--store: access denied") {
		t.Errorf("the error is %+v", run.Error)
	}

	f.check(f.client.Deploy(f.ctx, f.template("shop", "")))
	app := f.listen("app")
	app.trigger("shop", `{"id": "a"}`)
	f.until("the trigger's run says why it waits", func() bool {
		return strings.Contains(must(f.client.Runs(f.ctx, "shop"))[0].Waiting, "access denied")
	})
	denied.stop()
	f.store = good
	f.startCoordinator()
	f.startWorker(worker.Config{})
	app.expect("shop.loaded")
}

// silentStore never answers a delete.
type silentStore struct {
	blobstore.Store
	asked func()
}

func (s silentStore) Delete(ctx context.Context, _ ...string) error {
	s.asked()
	<-ctx.Done()
	return ctx.Err()
}

func TestCleaningUpInAnOutageDoesNotHoldUpTheExit(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	good := f.store
	cleaning, asked := context.WithCancel(f.ctx)
	f.store = silentStore{good, asked}
	first := f.startCoordinator()
	f.store = good
	f.startWorker(worker.Config{})
	f.await(f.submit(pipeline.Pipeline{}), report.Loaded)
	<-cleaning.Done()
	first.stop()
	f.check(f.ctx.Err())

	f.startCoordinator()
	f.untilClean()
}

func TestTakeoverRemovesWhatAnEndedRunLeft(t *testing.T) {
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	first := f.startCoordinator()
	f.startWorker(worker.Config{})
	ended := f.await(f.submit(pipeline.Pipeline{}), report.Loaded).ID
	f.untilClean()
	first.stop()

	leftOver := (&run.Run{ID: ended}).RequestKey()
	aboutToOpen := (&run.Run{ID: "next"}).RequestKey()
	for _, key := range []string{leftOver, aboutToOpen} {
		f.check(blobstore.WriteAll(f.ctx, f.store, key, []byte("{}")))
	}
	f.startCoordinator()
	f.until("only the next run's request is left", func() bool {
		return slices.Equal(must(blobstore.Keys(f.ctx, f.store, "")), []string{aboutToOpen})
	})
}
