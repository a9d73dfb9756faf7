package run

import (
	"fmt"
	"slices"

	"github.com/bargehq/barge/jobs"
)

// Folder is where in the store runs keep their objects, each under Prefix.
const Folder = "runs/"

// Prefix starts the keys of a run's objects.
func Prefix(run string) string { return Folder + run + "/" }

// RequestKey names the request that the run now has: each Release brings another.
func (r *Run) RequestKey() string { return Prefix(r.ID) + r.requestName() + ".json" }

func (r *Run) requestName() string {
	if r.releases == 0 {
		return "request"
	}
	return fmt.Sprintf("request-released%d", r.releases)
}

// manifestName starts the name of the object that is stored before a Commit is sent.
const manifestName = "manifest-"

// ManifestPrefix starts the keys of a run's manifests. A run without one has sent no Commit.
func ManifestPrefix(run string) string { return Prefix(run) + manifestName }

// Object is something that a coordinator must store before it sends a job.
// What a key holds follows from the log, so it need be stored only once.
type Object struct {
	Key string
	// Value is to be stored as JSON, before the next Apply.
	Value any
}

// Variant is an Object's Value that stands for the run's request, changed thus.
type Variant struct {
	// Of is the key of the request.
	Of string
	// Hooks, if set, replace the request's.
	Hooks *jobs.Hooks
	// Trial is set for a survey.
	Trial bool
	// Resource is the only one to select, but for those Along with it.
	Resource string
	Along    []string
}

// Job spells out an outstanding attempt that no worker has claimed.
func (r *Run) Job(a *Attempt) (jobs.Job, []Object) {
	l := r.load()
	b := jobBuilder{load: l, job: jobs.Job{ID: a.ID, LoadID: l.id, Suspect: a.Losses >= suspectAfter && a.ID.TakesSlot()}}
	b.job.TakesOutput, b.job.Abreast = true, a.Abreast
	b.request()
	if a.ID.Stage == jobs.Prepare {
		b.job.Asked, b.job.Renamed = l.asked, l.renaming
		return b.job, b.objects
	}
	b.job.Dataset, b.job.Plan = l.prepared.Dataset, l.plan.Plan
	switch a.ID.Stage {
	case jobs.Discover:
		b.job.Admitted, b.job.Survey = a.Limit.Jobs > 0, l.survey
	case jobs.Extract:
		p := l.source.partitions[a.ID.Partition]
		b.job.Input, b.job.Ref, b.job.Resume = p.key, p.ref, p.checkpoint
		b.job.Admitted, b.job.Schema = a.Limit.Jobs > 0, l.plan.Schema
	case jobs.Normalize:
		b.normalize(l.chunk(a.ID))
	case jobs.Load:
		b.job.Input = l.chunk(a.ID).result.Result
		b.schema()
	case jobs.Write:
		b.job.Input = l.tasks.name
	case jobs.Commit:
		b.job.Divides = !l.committed && l.tasks.rounds < maxRounds
		b.manifest()
		b.schema()
	case jobs.Confirm:
		b.manifest()
	case jobs.Hook:
		b.job.Input = l.summaryKey
		b.schema()
	}
	return b.job, b.objects
}

type jobBuilder struct {
	*load
	job     jobs.Job
	objects []Object
}

func (b *jobBuilder) object(value any, format string, args ...any) string {
	key := Prefix(b.run.ID) + fmt.Sprintf(format, args...)
	b.objects = append(b.objects, Object{key, value})
	return key
}

func (b *jobBuilder) request() {
	key, name := b.run.RequestKey(), b.run.requestName()
	switch {
	case b.job.Stage == jobs.Hook && b.run.hooks != nil:
		b.job.Request = b.object(Variant{Of: key, Hooks: b.run.hooks}, "%s-hooks%d.json", name, b.run.hookSets)
	case b.survey:
		b.job.Request = b.object(Variant{Of: key, Trial: true}, "%s-survey.json", name)
	case b.resource != "":
		variant := Variant{Of: key, Resource: b.resource, Along: b.run.along[b.resource]}
		b.job.Request = b.object(variant, "%s-%d.json", name, slices.Index(b.run.resources, b.resource))
	default:
		b.job.Request = key
	}
}

func (b *jobBuilder) normalize(c *chunk) {
	b.job.Input, b.job.Ref, b.job.Sketch = c.input.Key, c.input.Ref, b.merge.sketches(c)
	switch {
	case c.formerSchema != "":
		b.job.Schema = c.formerSchema
	case c.guess != nil:
		b.job.Schema = b.object(c.guess.schema, "guess-%d-%d.json", b.planTry, c.guess.number)
	default:
		b.schemaAt(b.merge.shared)
	}
}

func (b *jobBuilder) schema() { b.schemaAt(snapshot{b.merge.schema, b.merge.changes}) }

func (b *jobBuilder) schemaAt(s snapshot) {
	b.job.Schema = b.plan.Schema
	if s.changes > 0 {
		b.job.Schema = b.object(s.schema, "merged-%d-%d.json", b.planTry, s.changes)
	}
}

func (b *jobBuilder) manifest() {
	manifest := jobs.Manifest{Version: jobs.Version, Results: []string{}, Staged: b.staging.begun}
	for _, p := range b.source.partitions {
		for _, c := range p.chunks {
			manifest.Results = append(manifest.Results, c.result.Result)
		}
		manifest.Notes = append(manifest.Notes, p.notes...)
	}
	b.job.Input = b.object(manifest, manifestName+"%d.json", b.planTry)
}
