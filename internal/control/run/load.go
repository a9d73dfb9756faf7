package run

import (
	"fmt"
	"time"

	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// load takes one package from Prepare to Commit or Abort, in as many tries as it needs.
type load struct {
	run   *Run
	board *board
	// resource is set in a part of a decomposed run.
	resource string
	survey   bool

	id         string
	status     report.Status
	failure    *report.Error
	summary    report.Summary
	summaryKey string
	conflicts  int
	hadDamage  bool

	// asked is when the try began, and renaming says that it has yet to begin under its id.
	asked    time.Time
	renaming bool

	prepared jobs.Prepared
	limit    jobs.Limit
	plan     jobs.Discovered
	planTry  int // the try that made the plan
	confirms bool
	backlog  *jobs.Backlog
	source   source
	merge    merge
	staging  staging
	tasks    tasks

	// sealed says that the plan's package is complete and a Commit was offered.
	sealed bool
	// inDoubt says that a Commit may have succeeded, and committed that one did.
	inDoubt, committed bool
}

func (r *Run) newLoad(resource string) *load {
	return &load{run: r, board: r.board, resource: resource, status: report.Queued}
}

func (l *load) over() bool { return l.status != report.Queued && l.status != report.Running }

// trial reports whether the load leaves the destination alone.
func (l *load) trial() bool { return l.survey || l.run.Terms.Trial }

func (l *load) prepare() {
	l.status, l.asked, l.renaming = report.Running, l.board.now, false
	if l.run.Terms.Maintain {
		l.offerAtDestination(jobs.Maintain)
		return
	}
	l.offerAtDestination(jobs.Prepare)
}

func (l *load) retry() {
	l.failure, l.conflicts = nil, 0
	l.prepare()
}

func (l *load) offerAtDestination(stage jobs.Stage) {
	l.board.offer(Attempt{ID: jobs.ID{Stage: stage}, Place: AtDestination})
}

func (l *load) discover() {
	l.board.offer(Attempt{ID: jobs.ID{Stage: jobs.Discover}, Place: AtSource, Limit: l.limit})
}

// accept folds an outstanding attempt's event, or says what is wrong with it.
func (l *load) accept(a *Attempt, in Input) (problem string) {
	event, stage := in.Event, a.ID.Stage
	switch {
	case stage == jobs.Extract:
		return l.extracted(a, event)
	case !event.Done:
	case stage == jobs.Look && event.Prepared != nil:
		l.board.end(a, report.Succeeded)
		l.looked(event.Prepared.Dataset)
	case stage == jobs.Watch:
		l.board.end(a, report.Succeeded)
		l.prepare()
	case stage == jobs.Prepare && event.Prepared != nil:
		l.run.done(a)
		l.begun(*event.Prepared)
	case stage == jobs.Discover && event.Discovered != nil:
		l.run.done(a)
		l.discovered(a, in)
	case stage == jobs.Normalize && event.Normalized != nil:
		l.run.done(a)
		l.normalized(a, *event.Normalized, in.Proposal)
	case stage == jobs.Load:
		l.run.done(a)
		l.staged(a)
	case stage == jobs.Write:
		l.run.done(a)
		l.taskDone()
	case stage == jobs.Commit && event.Committed != nil && event.Committed.Tasks != nil:
		l.run.done(a)
		l.divide(*event.Committed.Tasks)
	case stage == jobs.Commit:
		l.run.done(a)
		l.commitDone(in)
	case stage == jobs.Maintain && in.Summary != nil:
		l.run.done(a)
		l.summary = *in.Summary
		l.finish(report.Loaded, nil)
	case stage == jobs.Abort:
		l.run.done(a)
		l.aborted(event.Committed != nil)
	default:
		return "the worker reported no result"
	}
	return ""
}

func (l *load) begun(prepared jobs.Prepared) {
	l.id, l.inDoubt, l.renaming = prepared.LoadID, false, prepared.Rename
	switch {
	case prepared.Committed:
		l.recap()
	case prepared.Rename:
		l.offerAtDestination(jobs.Prepare)
	default:
		l.prepared, l.sealed = prepared, false
		l.discover()
	}
}

func (l *load) discovered(a *Attempt, in Input) {
	plan := *in.Event.Discovered
	if plan.Limit != nil && plan.Limit.Jobs > 0 {
		l.limit = *plan.Limit
	}
	switch {
	case plan.Plan == "" && a.Limit != l.limit:
		l.discover()
	case l.survey:
		l.run.decompose(plan.Resources, plan.Along)
		l.finish(report.Planned, nil)
	case in.Schema == nil:
		l.fail(&report.Error{Message: "the worker reported no schema", Stage: string(jobs.Discover)})
	default:
		first := l.plan.Plan == ""
		holds := plan.Fingerprint != "" && plan.Fingerprint == l.plan.Fingerprint
		l.plan, l.planTry = plan, l.board.try
		if first {
			l.confirms, l.backlog = plan.Confirms, plan.Backlog
			l.source.add(plan.Partitions)
		}
		l.restartStaging(holds)
		l.restartMerge(in.Schema, holds)
		l.restartExtraction()
	}
}

// proceed merges what it can, and commits once nothing else is left.
func (l *load) proceed() {
	l.mergeAhead()
	if l.failure != nil {
		return
	}
	l.forecastAhead()
	l.admit()
	merged := l.merge.head.partition == len(l.source.partitions)
	l.stage(merged)
	if merged && l.staging.idle() {
		l.sealed, l.inDoubt = true, !l.trial()
		l.offerAtDestination(jobs.Commit)
	}
}

func (l *load) commitDone(in Input) {
	if in.Summary != nil {
		l.summary, l.summaryKey = *in.Summary, in.Event.Committed.Summary
	}
	if l.trial() {
		l.finish(report.Planned, nil)
		return
	}
	l.finish(report.Loaded, nil)
	if l.confirms && l.run.stopped == nil {
		l.board.offer(Attempt{ID: jobs.ID{Stage: jobs.Confirm}, Place: AtSource, Limit: l.limit})
	}
}

// recap follows the news that the load has committed. Commit then finds its
// receipt, and only says what was loaded.
func (l *load) recap() {
	l.committed, l.failure = true, nil
	if l.sealed {
		l.offerAtDestination(jobs.Commit)
	} else {
		l.endWithoutSummary()
	}
}

func (l *load) endWithoutSummary() {
	l.run.warnings.add(fmt.Sprintf("load %s is committed, but its row counts could not be read", l.id))
	l.finish(report.Loaded, nil)
}

// again offers the next attempt at work that has failed.
func (l *load) again(a *Attempt, failures int, cause *report.Error) {
	if a.ID.Stage == jobs.Extract {
		l.extractAgain(a, failures, cause)
		return
	}
	l.board.offer(Attempt{ID: a.ID, Place: a.Place, Limit: a.Limit, Failures: failures, Losses: a.Losses, Retry: true})
}

// conflict starts another try, because the dataset changed under this one.
func (l *load) conflict(cause *report.Error) {
	l.conflicts++
	if l.conflicts >= l.run.Terms.Attempts || l.committed {
		l.giveUp(cause)
		return
	}
	l.board.nextTry()
	l.prepare()
}

// giveUp follows a job's last failure.
func (l *load) giveUp(cause *report.Error) {
	switch {
	case l.committed:
		l.endWithoutSummary()
	case l.failure != nil:
		l.run.warnings.add("the load could not be aborted, which the next run will do: " + cause.Message)
		l.abandon()
	default:
		l.fail(cause)
	}
}

// fail withdraws the load's jobs and has the destination abort it.
func (l *load) fail(cause *report.Error) {
	if l.failure != nil || l.committed {
		return
	}
	l.failure = cause
	l.board.withdrawAll()
	if l.id == "" || l.trial() {
		l.finish(report.Failed, cause)
		return
	}
	l.offerAtDestination(jobs.Abort)
}

func (l *load) aborted(tooLate bool) {
	if tooLate {
		l.recap()
		return
	}
	l.inDoubt = false
	l.finish(report.Failed, l.failure)
}

// abandon ends a failing load without the destination's word.
func (l *load) abandon() {
	l.board.withdrawAll()
	switch {
	case l.over():
	case l.committed:
		l.endWithoutSummary()
	case l.inDoubt:
		l.finish(report.Unknown, l.failure)
	default:
		l.finish(report.Failed, l.failure)
	}
}

func (l *load) finish(status report.Status, failure *report.Error) {
	l.status, l.failure = status, failure
}
