package stages

import (
	"cmp"
	"context"
	"errors"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/load"
)

func (t *task) load(ctx context.Context) error {
	if t.options.Trial {
		return nil
	}
	normalized, err := chunk.ReadResult(ctx, t.recent, t.job.Input)
	if err != nil {
		return err
	}
	file, err := at(normalized.Files, t.job.Index, t.job.Input)
	if err != nil {
		return err
	}
	merged, err := t.readSchema(ctx, t.job.Schema)
	if err != nil {
		return err
	}
	destination, err := t.openDestination(ctx)
	if err != nil {
		return err
	}
	defer destination.Close()
	err = load.Stage(ctx, destination, t.identity(), merged, file)
	if err == nil || tryIsLost(err) { // Commit finds a lost try too, and asks for another
		return nil
	}
	return cmp.Or(chunk.FindLostFile(ctx, t.config.Store, t.job.Input, file), err)
}

func (t *task) write(ctx context.Context) error {
	destination, err := t.openDestination(ctx)
	if err != nil {
		return err
	}
	defer destination.Close()
	divider, ok := destination.(destinations.Divider)
	if !ok {
		return nil // the commit does what its tasks have left
	}
	return divider.Work(ctx, t.identity(), t.job.Input, t.job.Index)
}

func (t *task) commit(ctx context.Context) (*jobs.Committed, error) {
	run, err := t.readFinished(ctx)
	if err != nil {
		return nil, err
	}
	destination, err := t.openDestination(ctx)
	if err != nil {
		return nil, err
	}
	defer destination.Close()
	run.Divides = t.job.Divides
	summary, err := load.Commit(ctx, destination, t.identity(), t.recent, run)
	if tasks, ok := errors.AsType[*destinations.TasksError](err); ok {
		return &jobs.Committed{Tasks: &jobs.Tasks{Name: tasks.Name, Count: tasks.Count}}, nil
	}
	if err != nil {
		return nil, err
	}
	for i, warning := range summary.Warnings {
		summary.Warnings[i] = t.config.Secrets.Redact(warning)
	}
	key, err := t.objects.PutJSON(ctx, "summary", summary)
	return &jobs.Committed{Summary: key}, err
}

func (t *task) readFinished(ctx context.Context) (run plan.Finished, err error) {
	var dataset *plan.Dataset
	if run.Plan, err = t.readPlan(ctx); err != nil {
		return run, err
	}
	err = together.Do(
		func() (err error) { dataset, err = t.readDataset(ctx); return err },
		func() (err error) { run.Merged, err = t.readSchema(ctx, t.job.Schema); return err },
		func() (err error) {
			run.Manifest, err = objects.Read[jobs.Manifest](ctx, t.config.Store, t.job.Input, jobs.Version)
			return err
		},
	)
	if err != nil {
		return run, err
	}
	run.Stored = dataset.Stored
	if t.script != nil {
		err = t.finishScript(ctx, &run)
	}
	return run, err
}

// abort returns nil unless the load has committed.
func (t *task) abort(ctx context.Context) (*jobs.Committed, error) {
	if t.options.Trial {
		return nil, nil
	}
	destination, err := t.openDestination(ctx)
	if err != nil {
		return nil, err
	}
	defer destination.Close()
	if committed, err := destination.Abort(ctx, t.identity()); !committed || err != nil {
		return nil, err
	}
	return &jobs.Committed{}, nil
}
