package stages

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

func (t *task) discover(ctx context.Context) (*jobs.Discovered, error) {
	dataset, err := t.readDataset(ctx)
	if err != nil {
		return nil, err
	}
	if t.options.DropOnly {
		p, start, err := t.planner().Decide(dataset, plan.Inventory{})
		if err != nil {
			return nil, err
		}
		if p.DroppedAtSource, err = t.dropAtSource(ctx, dataset); err != nil {
			return nil, err
		}
		return t.publish(ctx, p, start)
	}
	source, err := t.openSource(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if limited, ok := source.(extract.Limited); ok && !t.job.Admitted {
		if server, most := limited.Limit(); most > 0 {
			return &jobs.Discovered{Limit: &jobs.Limit{Server: server, Jobs: most}}, nil
		}
	}
	if t.job.Plan != "" {
		return t.rediscover(ctx, dataset)
	}

	resources, allSteps, err := t.planner().List(ctx, source, dataset.Capabilities)
	if err != nil {
		return nil, err
	}
	if t.job.Survey {
		return resources.Survey(), nil
	}
	planner, err := t.decider(ctx)
	if err != nil {
		return nil, err
	}
	p, start, err := planner.Decide(dataset, resources)
	if err != nil {
		return nil, err
	}
	run := p.DescribeFully(allSteps, start)
	if t.chunksMayGrow() {
		run.MaxChunkSize = chunk.MaxSize
	}
	if p.Partitions, err = t.listPartitions(ctx, source, run); err != nil {
		return nil, err
	}
	discovered, err := t.publish(ctx, p, start)
	if err != nil {
		return nil, err
	}
	noteLog(source, discovered)
	return discovered, nil
}

// chunksMayGrow holds in a bucket, where each object costs requests, unless a size was asked for.
func (t *task) chunksMayGrow() bool {
	_, isLocal := t.config.Store.LocalPath("")
	return !isLocal && t.options.ChunkSize == 0 && !t.options.Trial
}

// rediscover plans another try, which keeps the partitions of the try before.
func (t *task) rediscover(ctx context.Context, dataset *plan.Dataset) (*jobs.Discovered, error) {
	before, err := t.readPlan(ctx)
	if err != nil {
		return nil, err
	}
	planner, err := t.decider(ctx)
	if err != nil {
		return nil, err
	}
	p, start, err := planner.DecideAgain(dataset, before)
	if err != nil {
		return nil, err
	}
	return t.publish(ctx, p, start)
}

func (t *task) listPartitions(ctx context.Context, source extract.Source, run extract.Run) ([]jobs.Partitions, error) {
	partitions, err := source.Partitions(ctx, run)
	if err != nil {
		return nil, err
	}
	if len(partitions) > chunk.MaxPartitions {
		return nil, errTooManyPartitions()
	}
	return chunk.StartPartitions(ctx, t.objects, partitions)
}

func errTooManyPartitions() error {
	return fault.Config.Errorf("the source has more than %d partitions; load it in several runs", chunk.MaxPartitions)
}

func (t *task) publish(ctx context.Context, p *plan.Plan, start *schema.Schema) (_ *jobs.Discovered, err error) {
	fingerprint := sha256.New()
	if err := json.NewEncoder(fingerprint).Encode([]any{t.job.LoadID, p.Capabilities, p.NamingSpec, start}); err != nil {
		return nil, err
	}
	discovered := &jobs.Discovered{
		Fingerprint: hex.EncodeToString(fingerprint.Sum(nil)),
		FoldsCase:   p.Capabilities.FoldsCase,
		Resources:   p.Loaded(),
		Partitions:  p.Partitions,
	}
	if p.SchemaKey, err = t.objects.StartJSON(ctx, "schema", start); err != nil {
		return nil, err
	}
	discovered.Schema = p.SchemaKey
	discovered.Plan, err = t.objects.PutJSON(ctx, "plan", p.Decisions)
	return discovered, err
}
