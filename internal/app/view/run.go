package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
)

// Runs lists runs, one a line.
func Runs(w io.Writer, runs []report.Run) {
	if len(runs) == 0 {
		fmt.Fprintln(w, "No runs yet.")
		return
	}
	g := grid{right: map[int]bool{4: true, 5: true}}
	g.add("RUN", "PIPELINE", "STATUS", "STARTED", "TIME", "ROWS", "")
	for _, run := range runs {
		rows := when(run.Kind != report.KindDrop && run.Kind != report.KindMaintain, humanize.Comma(totalRows(run)))
		g.add(run.ID, run.Pipeline, Status(run), instant(run.Started), elapsed(run.Started, run.Ended), rows, shorten(remark(run), 60))
	}
	g.write(w)
}

// Run describes one run in full.
func Run(w io.Writer, run report.Run, timeline report.Timeline) {
	var head grid
	for _, row := range [][]string{
		{"Run", run.ID}, {"Pipeline", run.Pipeline}, {"Script", run.Script}, {"Trigger", strings.TrimSpace(run.Trigger + " " + run.TriggerID)},
		{"Status", Status(run)}, {"Waiting", run.Waiting}, {"Setback", setback(run.Setback)},
		{"Dataset", datasetName(run.Dataset)}, {"Backfill", backfill(run.Backfill)}, {"Load", run.LoadID},
		{"Started", instant(run.Started)}, {"Took", elapsed(run.Started, run.Ended)},
		{"Records", join(humanize.Comma(recordsRead(run))+" read", leftOut(run.Summary))},
	} {
		if row[1] != "" {
			head.add(row...)
		}
	}
	if run.SchemaVersion > 0 {
		head.add("Schema", "version "+strconv.Itoa(run.SchemaVersion))
	}
	head.write(w)
	writeStages(w, run.Stages)
	if len(run.Rows)+len(run.Dropped) > 0 {
		fmt.Fprintln(w, "\nTables")
		writeTables(w, run.Summary)
	}
	writeRecords(w, report.Summary{Cursors: run.Cursors})
	writeParts(w, run)
	writeSetbacks(w, timeline)
	writeList(w, "Warnings", run.Warnings)
	if run.Output != "" {
		fmt.Fprintf(w, "\nOutput\n  %s\n", strings.ReplaceAll(Message(run.Output), "\n", "\n  "))
	}
	if e := run.Error; e != nil {
		fmt.Fprintf(w, "\nError%s\n  %s\n%s\n", Line(where(e)), Message(e.Message), NextStep(run))
	}
}

// recordsRead goes by the stages in a run that has no summary, as it has not committed.
func recordsRead(run report.Run) int64 {
	for _, stage := range run.Stages {
		if stage.Name == "normalize" {
			return cmp.Or(run.Records, stage.Rows)
		}
	}
	return run.Records
}

func writeParts(w io.Writer, run report.Run) {
	if len(run.Parts) == 0 {
		return
	}
	g := grid{indent: "  "}
	for _, part := range run.Parts {
		problem := ""
		if part.Error != nil {
			problem = part.Error.Message
		}
		g.add(part.Resource, string(part.Status), part.LoadID, problem)
	}
	fmt.Fprintln(w, "\n"+cmp.Or(when(run.Script != "", "Loads"), "Resources"))
	g.write(w)
}

// writeSetbacks lists the attempts that failed or were lost with their worker.
func writeSetbacks(w io.Writer, timeline report.Timeline) {
	g := grid{indent: "  "}
	for _, a := range timeline.Attempts {
		if a.Outcome == report.Errored || a.Outcome == report.Lost {
			g.add(a.Job, "attempt "+strconv.Itoa(a.Number), "on "+a.Worker, string(a.Outcome), shorten(a.Error, 80))
		}
	}
	if len(g.rows) > 0 {
		fmt.Fprintln(w, "\nAttempts that failed")
		g.write(w)
	}
}

func writeStages(w io.Writer, stages []report.Stage) {
	if len(stages) == 0 {
		return
	}
	g := grid{indent: "  ", right: map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true}}
	for _, stage := range stages {
		cells := stageCells(stage, stage.Ended)
		g.add(append([]string{stage.Name, cells[0], Count(stage.Attempts, "attempt")}, cells[1:]...)...)
	}
	fmt.Fprintln(w, "\nStages")
	g.write(w)
}

func where(e *report.Error) string {
	place := cmp.Or(e.Job, e.Stage)
	if place == "" {
		return ""
	}
	if e.Attempts > 1 {
		place += ", after " + Count(e.Attempts, "attempt")
	}
	return " in " + place
}

// NextStep says where a run with an error left the destination, and how to go on.
func NextStep(run report.Run) string {
	switch {
	case run.Status == report.Idle:
		return "It had not begun to load."
	case run.Script != "":
		return "The loads that the script had committed stay. Its next run starts it from the top."
	case len(run.Parts) > 0 && run.Status == report.Failed:
		return "Only the resources that failed were not committed. Mend the cause and run them again, with --resources."
	case run.Status == report.Loaded && run.Error.NeedsNewRun:
		return "The load is committed. The hooks that are left cannot be retried, and run after the next load."
	case run.Status == report.Loaded && run.Trigger != "":
		return "The load is committed. Once the cause is mended, barge retry runs the hooks that are left. " +
			"If a hook itself is wrong, deploy the mended pipeline and retry with --deployed-hooks."
	case run.Status == report.Loaded:
		return "The load is committed. Once the cause is mended, barge retry runs the hooks that are left, as they were written when the run began."
	case run.Status == report.Unknown:
		return "The destination could not say whether the load is committed. barge retry finds out, and loads nothing twice."
	case run.Error.NeedsNewRun:
		return "The load was not committed. Start a new run, which reads the source again."
	case strings.Contains(run.Error.Message, fault.ErrStoreFull.Error()):
		return "The load was not committed. Make room and run again. A fleet removes what failed runs have finished when its store is full; " +
			"until then, barge retry can go on from it."
	case slices.Contains([]fault.Class{fault.Config, fault.Data, fault.Contract}, fault.Class(run.Error.Class)):
		return "The load was not committed. Mend the cause and run again."
	case fault.Class(run.Error.Class) == fault.Refused:
		return "The load was not committed. Mend the cause, then run again or, for a pipeline file, let barge retry go on from what was finished."
	}
	return "The load was not committed. Run again or, for a pipeline file, let barge retry go on from what was finished."
}
