package coordinator_test

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/worker"
	"github.com/bargehq/barge/jobs"
)

// proposer gives every chunk a proposal.
type proposer struct{ *script }

func (p proposer) Do(ctx context.Context, job jobs.Job, announce func(jobs.Event) error) jobs.Event {
	event := p.script.Do(ctx, job, announce)
	if job.Stage == jobs.Normalize {
		event.Normalized.Proposal = must(objects.NewWriter(p.store, job.ID).PutJSON(context.WithoutCancel(ctx), "proposal", proposal.Proposal{}))
	}
	return event
}

// gatedStore holds the reads of proposals until it is opened.
type gatedStore struct {
	blobstore.Store
	reads atomic.Int32
	gate  chan struct{}
}

func (s *gatedStore) Open(ctx context.Context, key string, span blobstore.Span) (io.ReadCloser, error) {
	if strings.HasSuffix(key, ".proposal.json") {
		s.reads.Add(1)
		select {
		case <-s.gate:
		case <-ctx.Done():
		}
	}
	return s.Store.Open(ctx, key, span)
}

func TestProposalsAreReadSeveralAtATimeAndEachOnce(t *testing.T) {
	const chunks, atOnce = 100, 32
	t.Parallel()
	f := emptyFleet(t, &server.Options{})
	store := &gatedStore{Store: f.store, gate: make(chan struct{})}
	f.store, f.script.chunks, f.config.Lease = store, chunks, patience
	f.startCoordinator()
	f.startWorker(worker.Config{Slots: 30, Runner: proposer{f.script}})
	id := f.submit(pipeline.Pipeline{})
	f.until("the reads have begun", func() bool { return store.reads.Load() >= atOnce && f.script.count(jobs.Normalize) > 50 })
	if reads := store.reads.Load(); reads != atOnce {
		t.Errorf("%d proposals are being read", reads)
	}
	close(store.gate)
	f.await(id, report.Loaded)
	if reads, done := int(store.reads.Load()), f.script.count(jobs.Normalize); reads > done {
		t.Errorf("%d proposals took %d reads", done, reads)
	}
}
