package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/testenv"
)

// fault is one blow. It returns once what it broke is running again.
type fault struct {
	name string
	// after is the time since the fault before, which may still last.
	after time.Duration
	// targets are what no other fault may touch meanwhile.
	targets []any
	do      func() error
}

// schedule deals n faults from a deck that has every kind, shuffled anew when it runs out.
func (s *storm) schedule(seed uint64, n int) (faults []fault) {
	r := rand.New(rand.NewPCG(seed, 0))
	for len(faults) < n {
		deck := s.deck(r)
		r.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		faults = append(faults, deck...)
	}
	return faults[:n]
}

func (s *storm) deck(r *rand.Rand) (deck []fault) {
	upTo := func(seconds float64) time.Duration {
		return time.Duration(r.Float64() * seconds * float64(time.Second))
	}
	add := func(name string, do func() error, targets ...any) {
		deck = append(deck, fault{name, upTo(5), targets, do})
	}
	// A freeze may end before or after the others have given the process up.
	hit := func(kind string, among []*process, times int, shared ...any) {
		for range times {
			killed, down := among[r.IntN(len(among))], upTo(2)
			add("kill -9 of a "+kind, func() error { return killed.crash(down) }, append(shared, killed)...)
			frozen, pause := among[r.IntN(len(among))], upTo(9)
			add("SIGSTOP of a "+kind, func() error { return frozen.freeze(pause) }, append(shared, frozen)...)
		}
	}
	hit("worker", processes(s.workers), 4)
	hit("coordinator", processes(s.coordinators), 3)
	hit("NATS node", s.nats, 1, "quorum")
	for _, server := range []string{"minio", "postgres"} {
		down := upTo(2)
		add("crash of "+server, func() error { return testenv.Crash(server, down) }, server)
	}
	gated := slices.DeleteFunc(slices.Clone(s.feeds), func(d *feed) bool { return !d.isInPostgres() })
	// The first feed has no cursor, so only its receipts can tell that it has committed.
	for _, d := range []*feed{s.feeds[0], gated[1+r.IntN(len(gated)-1)]} {
		add("kill -9 of all workers as a commit lands", func() error { return s.killAtCommit(d) }, "postgres")
	}
	anyOf := func(nodes []*node) *node { return nodes[r.IntN(len(nodes))] }
	for kind, nodes := range [][]*node{s.workers, s.coordinators} {
		name := []string{"worker", "coordinator"}[kind]
		zombie, alone := anyOf(nodes), anyOf(nodes)
		short, long := upTo(12), upTo(12)
		add("partition of a "+name+" from NATS", func() error { return partition(short, zombie.nats...) })
		add("partition of a "+name+" from the store and the database", func() error { return partition(long, alone.store, alone.database) })
	}
	for server, proxy := range []*testenv.Proxy{anyOf(slices.Concat(s.workers, s.coordinators)).store, anyOf(s.workers).database} {
		bytes := 1 + r.IntN(50_000)
		add("silence of a connection to "+[]string{"minio", "postgres"}[server], func() error {
			proxy.SilenceAfter(bytes)
			return nil
		})
	}
	full := upTo(9)
	add("a full store", func() error { return s.storeFront.fill(full) }, s.storeFront)
	for _, harm := range harms {
		choice := r.Int()
		add(harm.name, func() error { return s.damage(harm.do, choice) })
	}
	return deck
}

func processes(nodes []*node) (all []*process) {
	for _, n := range nodes {
		all = append(all, n.process)
	}
	return all
}

// harms return what becomes of an object's bytes, and nil if it is gone.
var harms = []struct {
	name string
	do   func(data []byte) []byte
}{
	{"loss of an object", func([]byte) []byte { return nil }},
	{"an object cut short", func(data []byte) []byte { return data[:len(data)/2] }},
	{"a changed byte in an object", func(data []byte) []byte {
		data[len(data)/2] ^= 1
		return data
	}},
}

var normalized = regexp.MustCompile(`/normalize-.*\.(parquet|arrow|result\.json)$`)

// damage harms an object that a normalize job has written, if one turns up soon.
func (s *storm) damage(harm func([]byte) []byte, choice int) error {
	ctx, cancel := context.WithTimeout(s.ctx, 20*time.Second)
	defer cancel()
	for sleep.For(ctx, 100*time.Millisecond) == nil {
		keys, _ := blobstore.Keys(ctx, s.store, "runs/") // the store may be down
		keys = slices.DeleteFunc(keys, func(key string) bool { return !normalized.MatchString(key) })
		if len(keys) == 0 {
			continue
		}
		key := keys[choice%len(keys)]
		data, err := blobstore.ReadAll(ctx, s.store, key)
		if err != nil || len(data) == 0 {
			continue
		}
		if harmed := harm(data); harmed == nil {
			err = s.store.Delete(ctx, key)
		} else {
			err = blobstore.WriteAll(ctx, s.store, key, harmed)
		}
		if err == nil {
			s.damaged.Add(1)
			break
		}
	}
	return nil
}

// strike lets the faults loose, calls ended after each, and returns when all are over.
func (s *storm) strike(faults []fault, ended func()) {
	var lasting sync.WaitGroup
	for _, f := range faults {
		if sleep.For(s.ctx, f.after) != nil {
			break
		}
		lasting.Go(func() {
			defer s.seize(f.targets...)()
			s.Log(time.Now().Format("15:04:05.000"), f.name)
			s.note(f.do())
			ended()
		})
	}
	lasting.Wait()
}

func (s *storm) seize(targets ...any) (release func()) {
	var held []*sync.Mutex
	for _, target := range targets {
		lock, _ := s.struck.LoadOrStore(target, new(sync.Mutex))
		held = append(held, lock.(*sync.Mutex))
		held[len(held)-1].Lock()
	}
	return func() {
		for _, lock := range held {
			lock.Unlock()
		}
	}
}

// installGate makes a feed's COMMIT wait while someone holds an advisory lock.
func (s *storm) installGate(d *feed) error {
	_, err := s.readers.Exec(s.ctx, fmt.Sprintf(`
		CREATE FUNCTION %[1]s.gate() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_advisory_xact_lock_shared(%[2]d, 0); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON %[1]s._dlt_loads
			INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION %[1]s.gate()`, d.name, s.gate(d)))
	return err
}

func (s *storm) gate(d *feed) int { return slices.Index(s.feeds, d) }

// killAtCommit hits the moment that chance would miss: a worker has sent COMMIT,
// which will succeed, and dies before it can tell anyone.
func (s *storm) killAtCommit(d *feed) error {
	var conn *pgx.Conn
	err := eventually(func() (err error) {
		conn, err = pgx.Connect(s.Context(), s.database)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close(context.Background()) // which opens the gate
	if _, err := conn.Exec(s.ctx, "SELECT pg_advisory_lock($1::int, 0)", s.gate(d)); err != nil {
		return err
	}
	const atGate = "SELECT count(*) > 0 FROM pg_locks WHERE classid = $1 AND objsubid = 2 AND NOT granted"
	for waits := false; !waits; time.Sleep(100 * time.Millisecond) {
		if err := conn.QueryRow(s.ctx, atGate, s.gate(d)).Scan(&waits); err != nil {
			return err
		}
	}
	for _, p := range s.workers {
		release := s.seize(p.process)
		err = errors.Join(err, p.crash(0))
		release()
	}
	return err
}
