package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/bargehq/barge/internal/control/run"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/normalize"
	"github.com/bargehq/barge/schema"
)

// value is a field of a record. One that is strict is an error in a column of another type.
type value struct {
	name   string
	kind   schema.DataType
	strict bool
}

type modelPartition struct {
	name      string
	resumable bool
	chunks    [][]value
	spawns    []*modelPartition
}

// model is a source, a destination, and the stages between them, for one run.
type model struct {
	random     *rand.Rand
	partitions []*modelPartition
	limit      *jobs.Limit
	can        jobs.Prepared
	objects    map[string]any

	try, conflicts int
	aborted        bool
	staged         map[string]bool
	commits        int
	// loaded is what the commit made visible, in the form that sequential returns.
	loaded string
	broken []string
}

func newModel(random *rand.Rand) *model {
	m := &model{random: random, objects: map[string]any{}, conflicts: random.IntN(5) / 3}
	for i := range random.IntN(4) {
		m.partitions = append(m.partitions, m.newPartition(fmt.Sprint(i), 2))
	}
	if random.IntN(3) == 0 {
		m.limit = &jobs.Limit{Server: "db", Jobs: 2}
	}
	m.can = jobs.Prepared{
		LoadID: "1", Dataset: "dataset", DirectBytes: random.Int64N(3) * 10, MaxParallel: 2 * random.IntN(2),
		TableSequential: random.IntN(4) == 0, StagesVisibly: random.IntN(4) == 0, StageWaits: random.IntN(2) == 0,
	}
	return m
}

func (m *model) newPartition(name string, depth int) *modelPartition {
	p := &modelPartition{name: name, resumable: m.random.IntN(2) == 0}
	kinds := []schema.DataType{schema.Text, schema.Bigint, schema.Bool}
	for range m.random.IntN(5) {
		var chunk []value
		for range m.random.IntN(3) {
			chunk = append(chunk, value{fmt.Sprint("c", m.random.IntN(5)), kinds[m.random.IntN(3)], m.random.IntN(40) == 0})
		}
		p.chunks = append(p.chunks, chunk)
	}
	for i := range depth * m.random.IntN(3) / 2 {
		p.spawns = append(p.spawns, m.newPartition(fmt.Sprint(name, ".", i), depth-1))
	}
	return p
}

func startSchema() *schema.Schema { return &schema.Schema{Tables: []*schema.Table{{Name: "t"}}} }

// place says which column each value goes to, given the columns so far.
func place(chunk []value, known []*schema.Column) (placed string, added []*schema.Column, failed bool) {
	for _, v := range chunk {
		table := schema.Table{Columns: slices.Concat(known, added)}
		target := &schema.Column{Name: v.name, Type: v.kind}
		if c := table.Column(v.name); c != nil && c.Type != v.kind {
			if v.strict {
				return placed, added, true
			}
			target = &schema.Column{Name: v.name + "__v_" + string(v.kind), Type: v.kind, Variant: true}
		}
		if table.Column(target.Name) == nil {
			added = append(added, target)
		}
		placed += target.Name + " "
	}
	return placed, added, false
}

func describe(chunks []string, columns []*schema.Column) string {
	for _, c := range columns {
		chunks = append(chunks, c.Name+" "+string(c.Type))
	}
	return strings.Join(chunks, "\n")
}

// sequential reads the source front to back. It returns what that loads, or the chunk that fails.
func (m *model) sequential() (loaded, failedAt string) {
	var chunks []string
	var columns []*schema.Column
	all := slices.Clone(m.partitions)
	for number := 0; number < len(all); number++ {
		p := all[number]
		for i, chunk := range p.chunks {
			placed, added, failed := place(chunk, columns)
			if failed {
				return "", fmt.Sprint(p.name, "/", i)
			}
			columns = append(columns, added...)
			chunks = append(chunks, fmt.Sprintf("%s/%d as %d.%d: %s", p.name, i, number, i, placed))
		}
		all = append(all, p.spawns...)
	}
	return describe(chunks, columns), ""
}

func (m *model) put(object any) string {
	key := fmt.Sprint(len(m.objects))
	m.objects[key] = object
	return key
}

func (m *model) store(objects []run.Object) {
	for _, object := range objects {
		if s, ok := object.Value.(*schema.Schema); ok {
			object.Value = s.Clone()
		}
		m.objects[object.Key] = object.Value
	}
}

// resolve is the coordinator's reading of the object that an event names.
func (m *model) resolve(entry jobs.Entry) run.Input {
	in := run.Input{Entry: entry}
	switch event := entry.Event; {
	case event == nil:
	case event.Discovered != nil && event.Discovered.Schema != "":
		in.Schema = startSchema()
	case event.Normalized != nil && event.Normalized.Proposal != "":
		in.Proposal = m.objects[event.Normalized.Proposal].(*normalize.Proposal)
	case event.Committed != nil && event.Committed.Summary != "":
		in.Summary = &report.Summary{}
	}
	return in
}

// do returns the events of a job, the last of which the caller marks as done.
func (m *model) do(job jobs.Job) []jobs.Event {
	var event jobs.Event
	switch job.Stage {
	case jobs.Look:
		event.Prepared = &jobs.Prepared{Dataset: "dataset"}
	case jobs.Prepare:
		event.Prepared = m.prepare(job)
	case jobs.Discover:
		event.Discovered = m.discover(job)
	case jobs.Extract:
		return m.extract(job)
	case jobs.Normalize:
		event.Normalized = m.normalize(job)
	case jobs.Load:
		m.stage(job)
	case jobs.Commit:
		event.Committed, event.Failure = m.commit(job)
	case jobs.Abort:
		if m.aborted = m.aborted || job.Try == m.try; m.commits > 0 {
			event.Committed = &jobs.Committed{}
		}
	case jobs.Hook:
		m.check(m.commits > 0, "a hook ran before the commit")
	}
	return []jobs.Event{event}
}

func (m *model) check(holds bool, otherwise string) {
	if !holds {
		m.broken = append(m.broken, otherwise)
	}
}

func (m *model) prepare(job jobs.Job) *jobs.Prepared {
	if job.Try > m.try || m.staged == nil {
		m.try, m.aborted = job.Try, false
		if m.staged == nil || !m.can.StagesVisibly {
			m.staged = map[string]bool{}
		}
	}
	prepared := m.can
	prepared.Committed = m.commits > 0
	return &prepared
}

func (m *model) discover(job jobs.Job) *jobs.Discovered {
	if m.limit != nil && !job.Admitted {
		return &jobs.Discovered{Limit: m.limit}
	}
	return &jobs.Discovered{
		Plan: "plan", Schema: m.put(startSchema()), Fingerprint: fmt.Sprint(job.Try / 2), Partitions: m.list(m.partitions),
	}
}

func (m *model) list(partitions []*modelPartition) (rows []jobs.Partitions) {
	for _, p := range partitions {
		rows = append(rows, jobs.Partitions{Key: m.put(p), Count: 1, Resumable: p.resumable})
	}
	return rows
}

type storedChunk struct {
	partition *modelPartition
	index     int
	by        jobs.ID
}

func (m *model) extract(job jobs.Job) (events []jobs.Event) {
	p, from := m.objects[job.Input].(*modelPartition), 0
	if job.Resume != "" {
		from = m.objects[job.Resume].(int)
	}
	for i := from; i <= len(p.chunks); i++ {
		news := &jobs.Extracted{First: job.Chunk + i - from, Seq: i - from}
		if i < len(p.chunks) {
			news.Chunks = []jobs.Chunk{{Key: m.put(storedChunk{p, i, job.ID}), InPlace: i%2 == 0}}
		}
		if i < len(p.chunks) && p.resumable {
			news.Checkpoint = m.put(i + 1)
		}
		if i == 0 {
			news.Spawned = m.list(p.spawns)
		}
		events = append(events, jobs.Event{Extracted: news})
	}
	return events
}

type storedResult struct {
	storedChunk
	line  string
	files int
}

func (m *model) normalize(job jobs.Job) *jobs.Normalized {
	chunk := m.objects[job.Input].(storedChunk)
	name := fmt.Sprint(chunk.partition.name, "/", chunk.index)
	placed, added, failed := place(chunk.partition.chunks[chunk.index], m.columns(job))
	result := &jobs.Normalized{Files: []jobs.File{{Table: 1, Size: 1}, {Table: 2, Size: 1}}[:chunk.index%3]}
	result.Result = m.put(storedResult{chunk, fmt.Sprintf("%s as %d.%d: %s", name, job.Partition, job.Chunk, placed), len(result.Files)})
	if len(added) > 0 || failed {
		proposal := &normalize.Proposal{MaxColumns: 100, Changes: []normalize.Change{{Table: &schema.Table{Name: "t", Columns: added}}}}
		if failed {
			proposal.Fault = &normalize.Fault{Class: string(fault.Data), Message: name}
		}
		result.Proposal = m.put(proposal)
	}
	if isNewWorker := m.random.IntN(4) > 0; job.Sketch && isNewWorker {
		return &jobs.Normalized{Proposal: result.Proposal, Sketch: true}
	}
	return result
}

func (m *model) columns(job jobs.Job) []*schema.Column {
	return m.objects[job.Schema].(*schema.Schema).Table("t").Columns
}

func (m *model) stage(job jobs.Job) {
	if job.Try == m.try {
		m.staged[fmt.Sprint(job.Input, "#", job.Index)] = true
	}
}

func (m *model) commit(job jobs.Job) (*jobs.Committed, *jobs.Failure) {
	switch {
	case m.commits > 0:
	case m.aborted || job.Try != m.try:
		return nil, &jobs.Failure{Class: string(fault.Refused), Message: "aborted"}
	case m.conflicts > 0:
		m.conflicts--
		return nil, &jobs.Failure{NewTry: true, Message: "conflict"}
	default:
		m.commits++
		m.loaded = describe(m.read(m.objects[job.Input].(jobs.Manifest)), m.columns(job))
	}
	return &jobs.Committed{Summary: "summary"}, nil
}

func (m *model) read(manifest jobs.Manifest) (lines []string) {
	extractedBy := map[*modelPartition]jobs.ID{}
	for _, key := range manifest.Results {
		result := m.objects[key].(storedResult)
		by, seen := extractedBy[result.partition]
		m.check(!seen || by == result.by || result.partition.resumable, "a partition that cannot resume mixes two attempts")
		extractedBy[result.partition] = result.by
		for i := range result.files {
			m.check(!manifest.Staged || m.staged[fmt.Sprint(key, "#", i)], "a file was not staged")
		}
		lines = append(lines, result.line)
	}
	return lines
}
