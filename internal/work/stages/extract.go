package stages

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/record/steps"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/work/capacity"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/jobs"
)

func (t *task) extract(ctx context.Context) (*jobs.Extracted, error) {
	var (
		p          *plan.Plan
		part       extract.Partition
		checkpoint json.RawMessage
	)
	err := together.Do(
		func() (err error) { p, err = t.readPlan(ctx); return err },
		func() (err error) { part, checkpoint, err = t.readPartition(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	largest := 0
	defer func() {
		if largest > chunk.MaxSize {
			capacity.ReturnMemory() // normalizing the record needs several times its size
		}
	}()
	source, err := t.openSource(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	allSteps, err := p.Steps(ctx, source)
	if err != nil {
		return nil, err
	}

	resources := binder{t.planner(), p, allSteps}
	sink := chunk.NewSink(ctx, chunk.Config{
		Objects:   t.objects,
		Size:      p.ChunkSize(),
		First:     t.job.Chunk,
		Partition: t.job.Partition,
		Resumable: part.Resumable,
		Tolerant:  t.pipeline.MaxRejectedRows > 0,
		Sample:    t.sample(p),
		Listed:    resources.listed,
		Bind:      resources.declared,
		Announce:  func(e jobs.Extracted) error { return t.announce(jobs.Event{Extracted: &e}) },
	})
	err = source.Extract(ctx, p.Describe(allSteps), part, checkpoint, watchedSink{sink, t.config.Secrets.Redact, &largest})
	sampled, stopped := sink.Sampled()
	if err != nil && !stopped {
		return nil, err
	}
	if sampled {
		t.host.Warn(fmt.Sprintf("%sabout %d bytes of each resource in each partition", report.SamplePrefix, p.SampleBytes()))
	}
	last, err := sink.Finish()
	return &last, err
}

// watchedSink masks secrets in the origins of pieces, which are stored: a URL may
// have one in its host or path. It also notes the size of the largest piece.
type watchedSink struct {
	*chunk.Sink
	redact  func(string) string
	largest *int
}

func (s watchedSink) Write(resource string, piece extract.Piece) error {
	*s.largest = max(*s.largest, len(piece.JSON))
	piece.Origin.Name = s.redact(piece.Origin.Name)
	return s.Sink.Write(resource, piece)
}

func (t *task) readPartition(ctx context.Context) (part extract.Partition, checkpoint json.RawMessage, err error) {
	if t.job.Partition >= chunk.MaxPartitions {
		return part, nil, errTooManyPartitions()
	}
	list, err := cached(ctx, t, &t.partitions, t.job.Input, chunk.Version)
	if err != nil {
		return part, nil, err
	}
	part, err = at(list.Partitions, t.job.Ref, t.job.Input)
	if err != nil || t.job.Resume == "" {
		return part, nil, err
	}
	resume, err := objects.Read[chunk.Checkpoint](ctx, t.config.Store, t.job.Resume, chunk.Version)
	if err != nil {
		return part, nil, err
	}
	return part, resume.At, nil
}

func (t *task) sample(p *plan.Plan) chunk.Sample {
	sample := chunk.Sample{Bytes: p.SampleBytes()}
	isOnlyPartition := len(p.Partitions) == 1 && p.Partitions[0].Count == 1 && t.job.Partition == 0
	if isOnlyPartition {
		sample.Awaited = p.Loaded()
	}
	return sample
}

// binder tells a sink how the run treats each resource.
type binder struct {
	planner plan.Planner
	plan    *plan.Plan
	steps   *plan.Steps
}

func (b binder) listed(name string) (chunk.Resource, bool) {
	r, ok := b.plan.Listed(name)
	return chunk.Resource{
		Owner:     chunk.Owner{Name: name},
		Selected:  r.Loads,
		Steps:     b.steps.Of(name),
		Cursor:    b.plan.ListedCursor(name),
		FeedsOnly: r.FeedsOnly(),
	}, ok
}

// declared binds new hints. A listed resource keeps its selection, and its steps
// too, so that no source can undo a mask.
func (b binder) declared(r extract.Resource) (chunk.Resource, error) {
	listed, isListed := b.plan.Listed(r.Name)
	if isListed {
		r.Selected = listed.Selected
	}
	admitted, err := b.planner.Admit(r, b.plan.Capabilities)
	if err != nil {
		return chunk.Resource{}, err
	}
	bound := chunk.Resource{
		Owner:     chunk.Owner{Name: r.Name, Declared: &admitted.Hints},
		Selected:  admitted.Loads,
		Steps:     b.steps.Of(r.Name),
		FeedsOnly: admitted.FeedsOnly(),
	}
	if !isListed {
		if bound.Steps, err = steps.Compile(r); err != nil {
			return bound, err
		}
	}
	bound.Cursor, err = b.plan.CursorOf(bound.Owner)
	return bound, err
}
