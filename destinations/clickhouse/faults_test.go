package clickhouse_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/clickhouse"
	"github.com/bargehq/barge/destinations/internal/suite"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/testenv"
	"github.com/bargehq/barge/internal/work/silence"
	"github.com/bargehq/barge/schema"
)

// serve returns the configuration of a server that handle answers for.
func serve(t *testing.T, address string, handle http.HandlerFunc) *clickhouse.Config {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	port, _ := strconv.Atoi(server.URL[strings.LastIndex(server.URL, ":")+1:])
	return &clickhouse.Config{Credentials: clickhouse.Credentials{URL: address, HTTPPort: port}}
}

// intercept puts around between a place and its server. pass sends the statement on.
func intercept(t *testing.T, p *suite.Place, around func(statement string, pass func())) {
	address := p.Config.(*clickhouse.Config).Credentials.URL
	_, port, _ := strings.Cut(address, "http_port=")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
	p.Config = serve(t, address, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		around(r.URL.Query().Get("query")+string(body), func() { proxy.ServeHTTP(answer, r) })
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		w.Write(answer.Body.Bytes())
	})
}

func changes(statement string) bool {
	return !slices.Contains([]string{"SELECT", "DESCRIBE"}, strings.Fields(statement)[0])
}

// mixedLoad appends to a, merges into t, and makes d in odd loads, which the even ones drop.
func mixedLoad(t *testing.T, p *suite.Place, n int) *suite.Parcel {
	appended := suite.Table("a", schema.Append, &schema.Column{Name: fmt.Sprint("since_", n), Type: schema.Bigint})
	tables := []*schema.Table{appended, keyed()}
	if n%2 == 1 {
		tables = append(tables, suite.Table("d", schema.Append))
	}
	l := p.Parcel(tables...).Add(t, "a", suite.Row{"id": n}).Add(t, "t", suite.Row{"id": 1, "v": fmt.Sprint(n), schema.Position: 0})
	if n%2 == 1 {
		return l.Add(t, "d", suite.Row{"id": n})
	}
	l.Change.Drop = []string{"d"}
	return l
}

func expectMixed(t *testing.T, p *suite.Place, loads int) {
	t.Helper()
	var ids []string
	for n := 1; n <= loads; n++ {
		ids = append(ids, fmt.Sprint(n))
	}
	p.Expect(t, "a", []string{"id"}, ids...)
	p.Expect(t, "t", []string{"v"}, ids[loads-1])
	p.Expect(t, "d", []string{"id"}, ids[loads-loads%2:]...)
	if got := len(p.Query(t, "SELECT * FROM _dlt_loads")); got != loads {
		t.Fatalf("_dlt_loads has %d rows, want %d", got, loads)
	}
}

// A worker stalls with one statement on its way, which arrives only after another
// has finished that load and the next. Each round holds back a later statement.
func TestALateStatementDoesNoHarm(t *testing.T) {
	stride := 19
	if testenv.Exhaustive() {
		stride = 1
	}
	p := newPlace(t)
	var mu sync.Mutex
	var countdown int
	var held, release chan struct{}
	intercept(t, p, func(statement string, pass func()) {
		mu.Lock()
		if changes(statement) {
			countdown--
		}
		isLate, held, release := changes(statement) && countdown == 0, held, release
		mu.Unlock()
		if isLate {
			close(held)
			select {
			case <-release:
			case <-t.Context().Done(): // a failed test releases nothing
			}
		}
		pass()
	})
	mixedLoad(t, p, 1).Deliver(t)
	for n, nth := 2, 1; ; n, nth = n+2, nth+stride {
		l := mixedLoad(t, p, n).Prepare(t)
		mu.Lock()
		countdown, held, release = nth, make(chan struct{}), make(chan struct{})
		mu.Unlock()
		ended := make(chan error, 1)
		go func() { ended <- l.Commit(t.Context()) }()
		select {
		case <-held:
		case err := <-ended: // it has fewer statements
			if err != nil || nth < 20 {
				t.Fatalf("the commit ended before its statement %d: %v", nth, err)
			}
			return
		}
		l.Deliver(t)
		mixedLoad(t, p, n+1).Deliver(t)
		close(release)
		if err := <-ended; err != nil {
			t.Fatalf("statement %d: %v", nth, err)
		}
		expectMixed(t, p, n+1)
		if left := p.Query(t, "SELECT name FROM system.tables WHERE database = currentDatabase() AND name LIKE '%_dlt_stage_%'"); left != nil {
			t.Fatalf("statement %d: %v are left", nth, left)
		}
	}
}

func TestAMergeKeepsRowsThatOthersInsertWhileItWorks(t *testing.T) {
	p := newPlace(t)
	p.Parcel(keyed()).Add(t, "t", suite.Row{"id": 1, "v": "old", schema.Position: 0}).Deliver(t)
	var once sync.Once
	intercept(t, p, func(statement string, pass func()) {
		if strings.HasPrefix(statement, "DELETE") {
			once.Do(func() { p.Exec(t, "INSERT INTO raw___t (id, v) VALUES (2, 'theirs')") })
		}
		pass()
	})
	p.Parcel(keyed()).Add(t, "t", suite.Row{"id": 1, "v": "new", schema.Position: 0}).Deliver(t)
	p.Expect(t, "t", []string{"id", "v"}, "1 new", "2 theirs")
}

func TestTheTurnOfANewerBargeIsRefused(t *testing.T) {
	p := newPlace(t)
	p.Exec(t, `CREATE VIEW raw____dlt_turn_7 AS SELECT '{"version": 2}' AS plan`)
	mustFail(t, p.Parcel().Try(t.Context()), fault.Refused, "newer barge")
}

func TestAnswersThatAreNoResult(t *testing.T) {
	t.Parallel()
	read := func(handle http.HandlerFunc) error {
		config := serve(t, "clickhouse://127.0.0.1?secure=0&send_receive_timeout=1", handle)
		d, err := config.Open(t.Context(), new(suite.Host), "raw")
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		return d.(destinations.SQL).Exec(t.Context(), "SELECT 1")
	}
	mustFail(t, read(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-ClickHouse-Exception-Code", "497")
		fmt.Fprint(w, "Not enough privileges")
	}), fault.Refused, "privileges")
	mustFail(t, read(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}), fault.Refused, "307")
	mustFail(t, read(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}), silence.ErrSilent, "send_receive_timeout")
	for name, handle := range map[string]http.HandlerFunc{
		"busy": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"cut":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "n\nInt64\n1") },
	} {
		if err := read(handle); err == nil || errors.Is(err, fault.Refused) {
			t.Errorf("%s: got %v, want an error that may pass", name, err)
		}
	}
}
