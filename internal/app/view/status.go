package view

import (
	"fmt"
	"strings"

	"github.com/bargehq/barge/internal/report"
)

// Status says where a run stands, in words that set a drop, a backfill, a cancel
// and a failed hook apart from other runs of the same report.Status.
func Status(run report.Run) string {
	status := string(run.Status)
	switch isLoaded := run.Status == report.Loaded; {
	case run.Status == report.Failed && run.WasCanceled():
		status = "canceled"
	case isLoaded && run.WasCanceled():
		status = "loaded, hook canceled"
	case isLoaded && run.Error != nil && run.Error.Class == report.Interrupted:
		status = "loaded, interrupted"
	case isLoaded && run.Error != nil:
		status = "loaded, hook failed"
	case isLoaded && run.Kind == report.KindDrop:
		return "dropped"
	case isLoaded && run.Kind == report.KindMaintain:
		return "maintained"
	case run.Status == report.Planned:
		return status
	}
	return status + when(run.Kind != "", " ("+string(run.Kind)+")")
}

// datasetName names where a run loads, or is empty if that was not recorded.
func datasetName(d report.Dataset) string {
	if d.Destination == "" {
		return ""
	}
	return fmt.Sprintf("%s in %s (%s)", d.Name, d.Destination, d.Location)
}

// remark is what a list has room to say about a run.
func remark(run report.Run) string {
	switch {
	case run.Error != nil:
		return run.Error.Message
	case run.Waiting != "":
		return run.Waiting
	case run.Setback != nil:
		return "trying again after: " + run.Setback.Error
	case run.Kind == report.KindDrop:
		return Some(run.Dropped)
	default:
		return backfill(run.Backfill)
	}
}

func backfill(r *report.Range) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("from %s to %s", strings.Trim(string(r.From), `"`), strings.Trim(string(r.To), `"`))
}

func setback(s *report.Setback) string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf("%s has failed %d of %d times%s: %s", s.Job, s.Failures, s.Limit,
		when(!s.NextTry.IsZero(), ", and is due again at "+instant(s.NextTry)), s.Error)
}
