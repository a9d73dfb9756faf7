package stages

import (
	"context"
	"time"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/jobs"
)

// askEvery is the pause between two questions to a source that has nothing new.
const askEvery = 200 * time.Millisecond

func (t *task) look(ctx context.Context) (*jobs.Prepared, error) {
	dataset, err := t.inspectDataset(ctx)
	if err != nil {
		return nil, err
	}
	key, err := t.objects.PutJSON(ctx, "dataset", dataset)
	return &jobs.Prepared{Dataset: key}, err
}

// inspectDataset reads the dataset without beginning a load.
func (t *task) inspectDataset(ctx context.Context) (plan.Dataset, error) {
	destination, can, err := t.Runner.openDestination(ctx, t.pipeline, t.host)
	if err != nil {
		return plan.Dataset{}, err
	}
	defer destination.Close()
	stored, err := destination.Read(ctx, t.pipeline.Name, t.pipeline.Source.Name)
	return plan.Dataset{Version: plan.Version, Capabilities: can, Stored: stored}, err
}

// watch returns once the source has something that the dataset lacks.
func (t *task) watch(ctx context.Context) error {
	source, err := t.openSource(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	followable, ok := source.(extract.Followable)
	if !ok {
		return fault.Config.Errorf("a %s source cannot tell when it has something new, so it cannot be followed; run it on a schedule", t.pipeline.Source.Type)
	}
	run, err := t.describeWatch(ctx, source)
	if err != nil {
		return err
	}
	for {
		hasNew, err := followable.HasNew(ctx, run)
		if hasNew || err != nil {
			return err
		}
		if sleep.For(ctx, askEvery) != nil {
			return context.Cause(ctx)
		}
	}
}

func (t *task) describeWatch(ctx context.Context, source extract.Source) (run extract.Run, err error) {
	dataset, err := t.readDataset(ctx)
	if err != nil {
		return run, err
	}
	planner := t.planner()
	planner.Warn = func(string) {} // Discover says it again, if a load follows
	resources, allSteps, err := planner.List(ctx, source, dataset.Capabilities)
	if err != nil {
		return run, err
	}
	for _, r := range resources.Resources {
		if r.Loads && r.FullCopy() {
			return run, fault.Config.Errorf("resource %q is read whole in each run, as replace and the cdc strategy need, so it cannot be followed; "+
				"use append or another merge, or leave it to a pipeline with a schedule", r.Name)
		}
	}
	p, _, err := planner.Decide(dataset, resources)
	if err != nil {
		return run, err
	}
	return p.Describe(allSteps), nil
}
