package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/testenv"
)

var streamKills = flag.Int("stream-kills", 3, "how often the tests of streams kill the workers, the coordinators or the source's server")

// stream is a server that is written to while a fleet loads from it, and everything is killed in turn.
type stream struct {
	// server is its name in testenv, and source its keys in a pipeline file.
	server, source string
	// write makes one random change. It may fail while the server is down.
	write func(ctx context.Context, r *rand.Rand) error
	// look fails if the dataset "stream" is in a state that it never may be in.
	look func(*fleet) error
}

// survive returns once the kills and the writes are over, with a function that loads once more.
func (s stream) survive(t *testing.T) (f *fleet, load func() error) {
	f = newFleet(t, 1)
	var workers, coordinators []*process
	for range 2 {
		workers = append(workers, f.startWorker("--slots", "2"))
		coordinators = append(coordinators, f.startCoordinator("--lease", "2s", "--lost-after", "4s"))
	}
	f.awaitWorkers(len(workers))
	file := f.pipeline("stream", s.source, warehouse)

	ctx, fail := context.WithCancelCause(t.Context())
	defer fail(nil)
	var calm atomic.Bool
	var busy sync.WaitGroup
	var writes, runs, looks atomic.Int64
	repeat := func(count *atomic.Int64, pause time.Duration, do func() error) {
		busy.Go(func() {
			for ; !calm.Load() && sleep.For(ctx, pause) == nil; count.Add(1) {
				if err := do(); err != nil {
					fail(err)
				}
			}
		})
	}
	load = func() error {
		if o := <-f.submit(file, "--chunk-size", "4000"); o.Status != report.Loaded {
			return fmt.Errorf("a run did not load:\n%s", o.output)
		}
		return nil
	}
	changes := rand.New(rand.NewPCG(*seed, 1))
	repeat(&writes, 10*time.Millisecond, func() error {
		if err := s.write(ctx, changes); err != nil {
			t.Log("a write failed:", err)
		}
		return nil
	})
	repeat(&runs, 0, load)
	repeat(&looks, 50*time.Millisecond, func() error { return s.look(f) })

	r := rand.New(rand.NewPCG(*seed, 2))
	victims := []string{"the workers", "the coordinators", s.server}
	kills := map[string]func() error{
		"the workers":      func() error { return crashAll(workers) },
		"the coordinators": func() error { return crashAll(coordinators) },
		s.server:           func() error { return testenv.Crash(s.server, time.Duration(r.IntN(500))*time.Millisecond) },
	}
	for i := 0; i < *streamKills && sleep.For(ctx, time.Duration(200+r.IntN(1000))*time.Millisecond) == nil; i++ {
		if i%len(victims) == 0 {
			r.Shuffle(len(victims), func(a, b int) { victims[a], victims[b] = victims[b], victims[a] })
		}
		t.Log(time.Now().Format("15:04:05.000"), "kill -9 of", victims[i%len(victims)])
		if err := kills[victims[i%len(victims)]](); err != nil {
			fail(err)
		}
		// The next blow then meets a fleet at work, and not one that still waits out this one.
		for before := runs.Load(); runs.Load() == before && ctx.Err() == nil; {
			time.Sleep(20 * time.Millisecond)
		}
	}
	calm.Store(true)
	busy.Wait()
	check(t, context.Cause(ctx))
	t.Logf("seed %d: %d kills, %d writes, %d runs, %d looks", *seed, *streamKills, writes.Load(), runs.Load(), looks.Load())
	return f, load
}

func crashAll(processes []*process) error {
	for _, p := range processes {
		if err := p.crash(0); err != nil {
			return err
		}
	}
	return nil
}

// selectsOnceLoaded is selects for tables that the first load is yet to make.
func (f *fleet) selectsOnceLoaded(statement, want string) error {
	const undefinedTable = "42P01"
	err := f.selects(statement, want)
	if refusal, is := errors.AsType[*pgconn.PgError](err); is && refusal.Code == undefinedTable {
		return nil
	}
	return err
}
