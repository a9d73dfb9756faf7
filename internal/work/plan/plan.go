// Package plan decides what a run does before it reads a record: which resources
// load, from which state, and into which schema.
package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/record/cursor"
	"github.com/bargehq/barge/internal/record/names"
	"github.com/bargehq/barge/internal/record/state"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/handoff"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

// Version is the version of a stored Decisions and Dataset.
const Version = 1

// Decisions is the stored part of a Plan.
type Decisions struct {
	Version      int                       `json:"v"`
	Capabilities destinations.Capabilities `json:"capabilities"`
	NamingSpec   schema.NamingSpec         `json:"naming"`
	Inventory
	Partitions []jobs.Partitions `json:"partitions"`
	// SchemaKey is the key of the schema at the run's start.
	SchemaKey string `json:"schema"`
	// State is the source's state at the run's start, less what the run resets.
	State json.RawMessage `json:"state"`
	// Drop and Truncate are the tables of a refresh.
	Drop     []string `json:"drop,omitempty"`
	Truncate []string `json:"truncate,omitempty"`
	// DroppedAtSource names what a drop has removed from the source's server.
	DroppedAtSource []string `json:"dropped_at_source,omitempty"`
	// Retype names the columns of replaced tables that take another type.
	Retype map[string][]string `json:"retype,omitempty"`
	// FinalHead says that the plan is for a script's whole package. KeepTags is its head's.
	FinalHead bool `json:"final_head,omitempty"`
	KeepTags  bool `json:"keep_tags,omitempty"`
}

// Plan is Decisions made ready for use. The jobs of a worker share it.
type Plan struct {
	Decisions
	Pipeline pipeline.Pipeline
	Options  pipeline.Options
	Naming   *schema.Naming
	// ColumnsBefore, in a plan that has just been decided, names each resource's columns before its hints were applied.
	ColumnsBefore map[string][]string
	// Unreflected names those of them that have no SourceType, in the tables that keep their rows.
	Unreflected map[string][]string
	// Retyped names the resources of Retype.
	Retyped []string

	answers names.Answers // nil unless the convention is recorded
	state   state.Tree
	listed  map[string]Resource
	cursors map[string]*cursor.Cursor // of listed resources

	mu sync.Mutex
	// declaredCursors is keyed by a resource's name and hints.
	declaredCursors map[string]*cursor.Cursor
	steps           objects.Cache[Steps]
}

// Open makes a Plan of what was decided for the planner's run.
func (pl Planner) Open(decided Decisions) (p *Plan, err error) {
	p = &Plan{
		Decisions:       decided,
		Pipeline:        pl.Pipeline,
		Options:         pl.Options,
		listed:          map[string]Resource{},
		cursors:         map[string]*cursor.Cursor{},
		declaredCursors: map[string]*cursor.Cursor{},
	}
	if err := p.openNaming(pl.Conventions); err != nil {
		return nil, err
	}
	if p.state, err = state.ParseTree(decided.State); err != nil {
		return nil, err
	}
	for _, r := range decided.Resources {
		p.listed[r.Name] = r
		if p.cursors[r.Name], err = p.openCursor(r.Name, r.Hints); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Listed returns a resource, if the source had it before it was read.
func (p *Plan) Listed(name string) (Resource, bool) {
	r, ok := p.listed[name]
	return r, ok
}

// HintsOf returns the hints that apply to an owner's records.
func (p *Plan) HintsOf(owner chunk.Owner) schema.Hints {
	if owner.Declared != nil {
		return *owner.Declared
	}
	return p.listed[owner.Name].Hints
}

// ListedCursor returns nil unless a listed resource has a cursor.
func (p *Plan) ListedCursor(name string) *cursor.Cursor { return p.cursors[name] }

// CursorOf returns nil if the resource has no cursor.
func (p *Plan) CursorOf(owner chunk.Owner) (*cursor.Cursor, error) {
	if owner.Declared == nil {
		return p.ListedCursor(owner.Name), nil
	}
	if owner.Declared.Incremental == nil {
		return nil, nil
	}
	key, err := json.Marshal(owner)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.declaredCursors[string(key)] == nil {
		p.declaredCursors[string(key)], err = p.openCursor(owner.Name, *owner.Declared)
	}
	return p.declaredCursors[string(key)], err
}

func (p *Plan) openCursor(resource string, hints schema.Hints) (*cursor.Cursor, error) {
	if hints.Incremental == nil {
		return nil, nil
	}
	stored := p.state.Get(state.CursorPath(resource, hints.Incremental.CursorPath)...)
	return cursor.Open(resource, hints, stored)
}

// Describe returns what the source is told of the run.
func (p *Plan) Describe(steps *Steps) extract.Run {
	run := extract.Run{
		Pipeline:  p.Pipeline.Name,
		Source:    p.Pipeline.Source.Name,
		Dataset:   p.Pipeline.Dataset,
		ChunkSize: p.ChunkSize(),
		Resources: make([]extract.Resource, 0, len(p.Resources)),
		Picked:    p.Options.Resources,
		Ranges:    map[string]extract.Range{},
		Backfill:  extract.Range{Start: p.Options.InitialValue, End: p.Options.EndValue},
		Naming:    p.NamingSpec.Base,
		State:     p.State,
		Trial:     p.Options.Trial,
	}
	for _, r := range p.Resources {
		if r.Loads {
			r.ProcessingSteps = steps.given[r.Name]
			run.Resources = append(run.Resources, r.Resource)
		}
		if cursor := p.cursors[r.Name]; cursor != nil {
			run.Ranges[r.Name] = cursor.Range()
		}
	}
	return run
}

// DescribeFully adds what the source is told of the dataset when it lists its partitions.
func (p *Plan) DescribeFully(steps *Steps, start *schema.Schema) extract.Run {
	run := p.Describe(steps)
	run.TextColumns, run.Tables = p.TextColumns(start), p.loadedTables(start)
	run.Columns, run.Unreflected, run.Retyped = p.ColumnsBefore, p.Unreflected, p.Retyped
	return run
}

// ChunkSize is the size in bytes that chunks aim at.
func (p *Plan) ChunkSize() int64 {
	asked := cmp.Or(max(p.Options.ChunkSize, 0), pipeline.DefaultChunkSize)
	sample := cmp.Or(p.SampleBytes(), chunk.MaxSize)
	return min(asked, sample, chunk.MaxSize)
}

// SampleBytes is 0 if the run reads everything.
func (p *Plan) SampleBytes() int64 {
	if !p.Options.Trial {
		return 0
	}
	return max(p.Options.SampleBytes, 0)
}

// Finished is a plan that has been carried out, up to its commit.
type Finished struct {
	*Plan
	// Stored is what the dataset held when the try began.
	Stored destinations.Stored
	// Merged is the schema with the proposals of all chunks.
	Merged   *schema.Schema
	Manifest *jobs.Manifest
	// Divides says that the commit may hand out tasks.
	Divides bool
	// The rest is set in a script's run. Adopted is the schema that it began with,
	// and Announce tells it of the final one.
	Adopted  *schema.Schema
	Script   *handoff.End
	Announce func(ctx context.Context, schema []byte) error
}
