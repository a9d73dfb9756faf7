package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bargehq/barge/internal/control/client"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/sleep"
)

// withFleet lends use a client of the fleet that a command cannot do without.
func withFleet(ctx context.Context, config client.Config, otherwise string, use func(*client.Client) error) error {
	if config.URL == "" {
		return usagef("--nats is missing; %s", otherwise)
	}
	c, err := client.Connect(ctx, config)
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}

type deployment struct {
	Pipeline string `json:"pipeline"`
	Subject  string `json:"subject"`
	pipeline.Triggers
}

func (a *app) deployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploy FILE... | SCRIPT.py... [-- ARGS]",
		Short: "Register pipelines or dlt scripts, and their triggers, with a fleet",
		Long: `Register pipelines with a fleet, in place of earlier ones of the same name. Each then
runs by its triggers, and on a message to barge.trigger.<pipeline_name>.
Files whose names start with _ are skipped. If one file is invalid, none is deployed.

A dlt script gets its triggers from flags. Workers run it from its folder, which they
need at the same path; no file is sent to the fleet.`,
		Example: `  barge deploy cms/*.yaml --nats nats://127.0.0.1:4222
  barge deploy crm.py --schedule "30 2 * * *" --nats nats://127.0.0.1:4222`,
		Args:              takes(1, -1),
		ValidArgsFunction: completePipelineFile,
	}
	var fleet client.Config
	fleet.AddFlags(cmd.Flags())
	scripts := scriptDeploymentFlags(cmd)
	cmd.PreRunE = checkScriptFlags
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		templates, err := a.loadDeployments(cmd, args, *scripts)
		if err != nil {
			return err
		}
		for _, template := range templates {
			if err := template.CheckForDeploy(); err != nil {
				return usageError{err}
			}
		}
		return withFleet(ctx, fleet, "give the URL of the fleet to deploy to", func(c *client.Client) error {
			return a.deploy(ctx, c, templates)
		})
	})
	return cmd
}

func (a *app) deploy(ctx context.Context, c *client.Client, templates []pipeline.Template) error {
	var done []deployment
	for _, template := range templates {
		if err := c.Deploy(ctx, template); err != nil {
			return fmt.Errorf("deploy %s: %w", template.Name(), err)
		}
		d := deployment{template.Name(), "barge.trigger." + template.Name(), template.Triggers()}
		done = append(done, d)
		if !a.json {
			fmt.Fprintln(a.stdout, d)
		}
	}
	return a.print(object{"deployed": done}, func(io.Writer) {})
}

func (d deployment) String() string {
	when := []string{"on " + d.Subject}
	if d.Schedule != "" {
		when = append(when, fmt.Sprintf("at %q %s", d.Schedule, cmp.Or(d.Timezone, "UTC")))
	}
	if d.Follow {
		when = append(when, "whenever its source has something new")
	}
	if d.After != "" {
		when = append(when, "after "+d.After)
	}
	return fmt.Sprintf("Deployed %s: it runs %s", d.Pipeline, strings.Join(when, ", "))
}

func (a *app) undeployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undeploy PIPELINE|FILE",
		Short: "Remove a pipeline and its triggers from a fleet",
		Long:  "Remove a deployed pipeline and its triggers. Its open runs go on, and its tables stay.",
		Args:  takes(1, 1),
	}
	var fleet client.Config
	fleet.AddFlags(cmd.Flags())
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		name, err := a.pipelineName(args[0], nil)
		if err != nil {
			return err
		}
		return withFleet(ctx, fleet, "give the URL of the fleet", func(c *client.Client) error {
			if err := c.Undeploy(ctx, name); err != nil {
				return err
			}
			return a.print(object{"undeployed": name}, func(w io.Writer) { fmt.Fprintln(w, "Undeployed", name) })
		})
	})
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel RUN|PIPELINE|FILE",
		Short: "Cancel a run on a fleet",
		Long: `Cancel a run, or every queued and running run of a pipeline, and wait for the outcome.
A run that has committed stays loaded, and the command then exits with 1.`,
		Example: "  barge cancel shop --nats nats://127.0.0.1:4222",
		Args:    takes(1, 1),
	}
	params := paramFlag(cmd)
	var fleet client.Config
	fleet.AddFlags(cmd.Flags())
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		return withFleet(ctx, fleet, "to cancel a run on this machine, press Ctrl-C where it runs", func(c *client.Client) error {
			ended, err := a.cancel(ctx, c, args[0], params)
			if err != nil {
				return err
			}
			return a.tellCanceled(ended)
		})
	})
	return cmd
}

// batchChase is how long a cancel goes after micro-batches that commit before it reaches them.
const batchChase = 5 * time.Second

// cancel takes the newest run first, so that none starts as the one before it ends.
func (a *app) cancel(ctx context.Context, c *client.Client, which string, params map[string]string) ([]report.Run, error) {
	for deadline := time.Now().Add(batchChase); ; {
		runs, err := c.Runs(ctx, "")
		if err == nil {
			runs, err = a.selectRuns(runs, which, params)
		}
		if err != nil {
			return nil, err
		}
		var ids []string
		for _, run := range runs {
			if !run.Over() {
				ids = append(ids, run.ID)
			}
		}
		ended, err := c.CancelAll(ctx, ids)
		if err != nil {
			return nil, err
		}
		isFollowed := len(runs) > 1 && report.IsBatch(runs[0].ID) && !runs[0].WasCanceled()
		wasMissed := isFollowed && !slices.ContainsFunc(ended, report.Run.WasCanceled)
		switch {
		case wasMissed && time.Now().Before(deadline):
			_ = sleep.For(ctx, batchChase/50) // the next read fails if ctx has ended
		case len(ids) == 0:
			return nil, fmt.Errorf("%s has no queued or running run; see barge runs", which)
		default:
			return ended, nil
		}
	}
}

func (a *app) tellCanceled(ended []report.Run) error {
	isStopped := func(run report.Run) bool { return run.Status == report.Failed || run.Status == report.Idle }
	runs := []report.Run{}
	for _, run := range ended {
		runs = append(runs, complete(run))
	}
	err := a.print(object{"runs": runs}, func(w io.Writer) {
		for _, run := range runs {
			outcome := string(run.Status)
			if isStopped(run) {
				outcome = "canceled"
			}
			fmt.Fprintf(w, "Run %s of %s: %s\n", run.ID, run.Pipeline, outcome)
			if run.Trigger == "follow" {
				fmt.Fprintf(w, "The fleet goes on following %s until it is undeployed, or deployed without triggers.follow.\n", run.Pipeline)
			}
		}
	})
	if err == nil && slices.ContainsFunc(runs, func(run report.Run) bool { return !isStopped(run) }) {
		return errReported
	}
	return err
}
