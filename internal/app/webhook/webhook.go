// Package webhook posts the reports of failed runs to a URL. See docs/monitoring.md.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	version = 1
	// A post is tried maxTries times, with a pause that doubles from firstPause.
	maxTries   = 6
	firstPause = time.Second
	postWait   = 10 * time.Second
	// maxQueued bounds the posts that wait for a slow receiver, and closeWait how long they delay an exit.
	maxQueued = 1000
	closeWait = 5 * time.Second
	// maxQuoted is how many characters of an error the text has.
	maxQuoted = 500
)

// IsURL reports whether an address can be posted to.
func IsURL(address string) bool {
	parsed, err := url.Parse(strings.TrimSpace(address))
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// Sender is a coordinator's Observer.
type Sender struct {
	url    string
	log    *slog.Logger
	client http.Client
	lost   prometheus.Counter

	queue  chan report.Run
	giveUp context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// failing holds the followed pipelines whose last batch has failed.
	failing map[string]bool
}

// Start returns a Sender, which must be closed once no run can end.
func Start(address string, log *slog.Logger, registry prometheus.Registerer) *Sender {
	s := &Sender{url: strings.TrimSpace(address), log: log, queue: make(chan report.Run, maxQueued), done: make(chan struct{}), failing: map[string]bool{}}
	// A redirect would turn the post into a GET, whose success says nothing.
	s.client = http.Client{Timeout: postWait, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s.lost = promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "barge_webhook_failures_total", Help: "Failed runs of which the webhook could not be told.",
	})
	ctx, giveUp := context.WithCancel(context.Background())
	s.giveUp = giveUp
	go func() {
		defer close(s.done)
		for failed := range s.queue {
			if err := s.deliver(ctx, failed); err != nil {
				s.lose(failed, err)
			}
		}
	}()
	return s
}

// Close waits briefly for the posts that are left.
func (s *Sender) Close() {
	defer s.giveUp()
	defer time.AfterFunc(closeWait, s.giveUp).Stop()
	close(s.queue)
	<-s.done
}

// AttemptEnded does nothing: the job may yet succeed.
func (*Sender) AttemptEnded(run.Attempt) {}

// Recall does nothing: an earlier coordinator has told of the run.
func (*Sender) Recall(report.Run) {}

// RunEnded queues a post if the run has failed.
func (s *Sender) RunEnded(r report.Run) {
	if !s.isNews(r) {
		return
	}
	select {
	case s.queue <- r:
	default:
		s.lose(r, errors.New("too many posts are waiting"))
	}
}

// isNews takes only the first of a followed pipeline's failures in a row, as those come every minute.
func (s *Sender) isNews(r report.Run) bool {
	if !report.IsBatch(r.ID) {
		return r.NeedsAttention()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wasFailing := s.failing[r.Pipeline]
	if r.NeedsAttention() {
		s.failing[r.Pipeline] = true
	} else if r.Status == report.Loaded {
		delete(s.failing, r.Pipeline)
	}
	return r.NeedsAttention() && !wasFailing
}

func (s *Sender) lose(r report.Run, why error) {
	s.lost.Inc()
	s.log.Error("the webhook was not told of a failed run", "run", r.ID, "pipeline", r.Pipeline, "error", why)
}

func (s *Sender) deliver(ctx context.Context, r report.Run) error {
	body, err := json.Marshal(struct {
		Version int        `json:"v"`
		Text    string     `json:"text"`
		Run     report.Run `json:"run"`
	}{version, describe(r), r})
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		mayPass, err := s.post(ctx, body)
		if err == nil || !mayPass || try == maxTries || sleep.For(ctx, firstPause<<(try-1)) != nil {
			return err
		}
	}
}

func (s *Sender) post(ctx context.Context, body []byte) (mayPass bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return false, errors.Unwrap(err) // a url.Error quotes the URL, which is often a secret
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return true, errors.Unwrap(err)
	}
	defer response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return false, nil
	}
	mayPass = status/100 == 5 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return mayPass, fmt.Errorf("it answered %d %s", status, http.StatusText(status))
}

// asText keeps Slack from reading a mention or a link into an error, which may quote a source's data.
var asText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func describe(r report.Run) string {
	what := "failed"
	switch r.Status {
	case report.Loaded:
		what = "loaded, but a hook failed"
	case report.Unknown:
		what = "may or may not have loaded"
	}
	text := fmt.Sprintf("barge: run %s of %s %s", r.ID, r.Pipeline, what)
	if r.Error != nil {
		text += fmt.Sprintf(": %.*s", maxQuoted, r.Error.Message)
	}
	return asText.Replace(text)
}
