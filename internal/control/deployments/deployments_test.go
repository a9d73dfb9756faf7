package deployments

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/destinations"
	lake "github.com/bargehq/barge/destinations/filesystem"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/filesystem"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/work/connectors"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(t *testing.T) (*Registry, jetstream.JetStream) {
	s := must(server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoLog: true, NoSigs: true}))
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(s)))
	t.Cleanup(conn.Close)
	js := must(jetstream.New(conn))
	return must(Create(t.Context(), js, 1)), js
}

func shop(t *testing.T, triggers string) pipeline.Template {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	check(os.WriteFile(path, []byte(`
pipeline_name: shop
source: {type: filesystem, bucket_url: ., resources: [{name: t, file_glob: a.jsonl}]}
destination: {type: filesystem, bucket_url: out}
triggers: {`+triggers+`}
`), 0o600))
	return must(pipeline.Load(path, connectors.Set{
		Sources:      map[string]func() extract.Config{"filesystem": func() extract.Config { return new(filesystem.Config) }},
		Destinations: map[string]func() destinations.Config{"filesystem": func() destinations.Config { return new(lake.Config) }},
	}, os.LookupEnv))
}

// A monthly schedule would otherwise fire again for a coordinator that starts on the 31st.
func TestLastFiringOutlivesTheMemoryOfTriggerIDs(t *testing.T) {
	r, js := create(t)
	ctx, at := t.Context(), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	check(r.SetFired(ctx, "shop", at))
	for info := range js.ListStreams(ctx).Info() {
		if info.Config.MaxAge > 0 {
			check(must(js.Stream(ctx, info.Config.Name)).Purge(ctx))
		}
	}
	if got := must(r.Fired(ctx, "shop")); !got.Equal(at) {
		t.Errorf("it last fired at %s, want %s", got, at)
	}
}

func TestOnlyANewScheduleCountsFromItsDeployment(t *testing.T) {
	r, _ := create(t)
	deploy := func(triggers string) time.Time {
		check(r.Deploy(t.Context(), shop(t, triggers)))
		return must(r.Deployments(t.Context()))[0].Since
	}
	const daily, inBerlin = "schedule: '30 2 * * *'", "schedule: '30 2 * * *', timezone: Europe/Berlin"
	first := deploy(daily)
	for _, triggers := range []string{daily, daily + ", after: other"} {
		if again := deploy(triggers); !again.Equal(first) {
			t.Errorf("{%s} counts from %s, and so skips what was due since %s", triggers, again, first)
		}
	}
	changed := deploy(inBerlin)
	check(r.Undeploy(t.Context(), "shop"))
	if back := deploy(inBerlin); !changed.After(first) || !back.After(changed) {
		t.Errorf("it counts from %s, in another zone from %s, and after an undeploy from %s", first, changed, back)
	}
}

// lagging is a bucket whose first listings come from a replica that has nothing yet.
type lagging struct {
	jetstream.KeyValue
	replica jetstream.KeyValue
	misses  int
}

func (l *lagging) Watch(ctx context.Context, keys string, options ...jetstream.WatchOpt) (jetstream.KeyWatcher, error) {
	if l.misses--; l.misses >= 0 {
		return l.replica.Watch(ctx, keys, options...)
	}
	return l.KeyValue.Watch(ctx, keys, options...)
}

func TestListingOfALaggingReplicaIsNotBelieved(t *testing.T) {
	r, js := create(t)
	ctx := t.Context()
	check(r.Deploy(ctx, shop(t, "")))
	r.pipelines = &lagging{r.pipelines, must(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "empty"})), 2}
	if _, err := r.Deployed(ctx, "shop"); err != nil {
		t.Error(err)
	}
}

func TestListingEndsThoughTheLastEntryWasCompactedAway(t *testing.T) {
	r, _ := create(t)
	ctx := t.Context()
	check(r.Deploy(ctx, shop(t, "")))
	check(r.Resume(ctx, "shop"))
	check(r.pipelines.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(-1)))
	if _, err := r.Deployed(ctx, "shop"); err != nil {
		t.Error(err)
	}
}
