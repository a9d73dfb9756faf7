package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bargehq/barge/internal/app/view"
	"github.com/bargehq/barge/internal/control/client"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
)

// following is the flags of barge run that ask for micro-batches.
type following struct {
	on       bool
	interval pipeline.Duration
}

func followFlags(cmd *cobra.Command) *following {
	f := new(following)
	cmd.Flags().BoolVar(&f.on, "follow", false, "load micro-batches as the source changes, until stopped")
	cmd.Flags().Var(&parsed{"", func(text string) error { return f.interval.UnmarshalJSON([]byte(text)) }},
		"interval", "with --follow, start batches at least this `DURATION` apart (default: triggers.interval, or "+pipeline.DefaultInterval.String()+")")
	return f
}

func (f *following) check(files []string, s *site, options pipeline.Options) error {
	switch {
	case !f.on && f.interval > 0:
		return usagef("--interval needs --follow")
	case !f.on:
		return nil
	case len(files) > 1:
		return usagef("--follow takes one file; to follow several, deploy them with triggers: {follow: true}")
	case s.detach:
		return usagef("--follow ends with its command; to leave a pipeline to the fleet, deploy it with triggers: {follow: true}")
	case options.Backfill():
		return usagef("a backfill has an end, so it cannot go with --follow")
	}
	return nil
}

// pace gives a pipeline the interval of the command line, if that has one.
func (f *following) pace(t target) target {
	t.Triggers.Interval = cmp.Or(f.interval, t.Triggers.Interval)
	return t
}

// runBatches submits one micro-batch after another, until it is stopped. The
// coordinator paces them, and backs off after a failure.
func (a *app) runBatches(ctx context.Context, s *site, t target, options pipeline.Options) error {
	if t.Maintain {
		return usagef("a pipeline with maintain: true reads no source to follow; leave out --follow")
	}
	if t.Script != nil {
		return usagef("%s is a script, which cannot be followed; leave out --follow", t.Name)
	}
	// The engine outlives Ctrl-C, to abort the load.
	c, disconnect, err := a.connect(context.WithoutCancel(ctx), s, t)
	if err != nil {
		return err
	}
	defer func() {
		if err := disconnect(); err != nil {
			a.warn(err)
		}
	}()
	fmt.Fprintf(a.stderr, "Following %s. Press Ctrl-C to stop.\n", t.Name)
	var last report.Run
	for hasLoaded := false; ctx.Err() == nil; {
		options.Batch = options.Refresh == "" // a refresh does not wait for news
		run, err := a.runBatch(ctx, c, pipeline.NewRequest(t.Pipeline, t.params, options))
		if err != nil {
			return err
		}
		run = t.reword(run)
		isHopeless := run.HasFailed() && (options.Refresh != "" || !hasLoaded && fault.Class(run.Error.Class) == fault.Config)
		switch {
		case ctx.Err() != nil && run.WasCanceled() && run.Status != report.Unknown:
			return nil
		case isHopeless || run.WasCanceled():
			return a.endBatches(run)
		}
		if err := a.tellBatch(run, last); err != nil {
			return err
		}
		if run.Status == report.Failed && len(run.Stages) == 0 { // a refused batch takes no time
			_ = sleep.For(ctx, time.Second) // the loop sees that ctx has ended
		}
		options.Refresh, last, hasLoaded = "", run, hasLoaded || run.Status == report.Loaded
	}
	return nil
}

func (a *app) runBatch(ctx context.Context, c *client.Client, request pipeline.Request) (report.Run, error) {
	name := request.Pipeline.Name
	id, err := c.Submit(context.WithoutCancel(ctx), request)
	if err != nil && id == "" {
		return report.Run{}, err
	}
	if err != nil { // if it has arrived after all, the next batch takes its turn after it
		return lostRun(name, id, err), nil
	}
	progress := view.NewProgress(a.stderr, a.terminalWidth(a.stderr))
	progress.ForBatch()
	run, err := a.follow(ctx, c, id, progress)
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return run, fmt.Errorf("lost sight of run %s: %w", id, err)
	}
	if err != nil {
		return lostRun(name, id, err), nil
	}
	return run, nil
}

// endBatches reports the batch at which following stops.
func (a *app) endBatches(run report.Run) error {
	a.tell(run)
	if a.json {
		if err := a.printLine(run); err != nil {
			return err
		}
	}
	return errReported
}

// tellBatch gives a batch one line. It leaves out the warnings that the one before had too.
func (a *app) tellBatch(run, before report.Run) error {
	if run.Status == report.Idle {
		return nil
	}
	news := run
	news.Warnings = slices.DeleteFunc(slices.Clone(run.Warnings), func(line string) bool { return slices.Contains(before.Warnings, line) })
	a.tellWarnings(news)
	if run.Error != nil {
		fmt.Fprintf(a.stderr, "barge: %s: %s\nThe next batch follows after a pause.\n", run.Pipeline, view.Message(run.Error.Message))
	}
	switch {
	case a.json:
		return a.printLine(run)
	case run.Status == report.Loaded:
		view.Batch(a.stdout, run)
	}
	return nil
}

func (a *app) printLine(run report.Run) error {
	a.printedJSON = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(complete(run))
}
