package stages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/columnar"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/cursor"
	"github.com/bargehq/barge/internal/record/steps"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/internal/work/capacity"
	"github.com/bargehq/barge/internal/work/chunk"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/internal/work/plan"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/internal/work/writeback"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/normalize"
	"github.com/bargehq/barge/schema"
)

// normalization is one chunk on its way to files.
type normalization struct {
	*task
	plan       *plan.Plan
	namer      plan.Namer
	normalizer *normalize.Normalizer
	applier    steps.Applier
	resources  map[chunk.Owner]normalize.Resource
	filters    []*cursor.Filter
	files      []destinations.File
	// buffer holds each file in turn. Taken anew for each, several could grow as large.
	buffer *bytes.Buffer
}

func (t *task) normalize(ctx context.Context) (*jobs.Normalized, error) {
	var (
		p      *plan.Plan
		merged *schema.Schema
	)
	err := together.Do(
		func() (err error) { p, err = t.readPlan(ctx); return err },
		func() (err error) { merged, err = t.readSchema(ctx, t.job.Schema); return err },
	)
	if err != nil {
		return nil, err
	}
	namer, err := p.NewNamer()
	if err != nil {
		return nil, err
	}
	job := normalize.Job{
		Pipeline:     t.pipeline.Name,
		LoadID:       t.job.LoadID,
		Partition:    t.job.Partition,
		Chunk:        t.job.Chunk,
		Merged:       merged,
		Capabilities: p.Capabilities,
		MaxRejected:  t.pipeline.MaxRejectedRows,
		Trial:        t.options.Trial,
		Adopted:      t.script != nil,
		KeepTags:     p.KeepTags,
		Runs:         true,
		Sketch:       t.job.Sketch,
	}
	if job.Start, err = t.readSchema(ctx, p.SchemaKey); err != nil {
		return nil, err
	}
	job.Naming = namer.For(job.Start)

	n := &normalization{task: t, plan: p, namer: namer, resources: map[chunk.Owner]normalize.Resource{}}
	n.normalizer = normalize.New(job, func(table string, batch arrow.RecordBatch) error { return n.put(ctx, table, batch) })
	defer n.returnMemory()
	defer n.normalizer.Close()
	n.buffer = objects.Buffer()
	defer objects.Recycle(n.buffer)
	if err := n.read(ctx); err != nil && !errors.Is(err, normalize.ErrStopped) {
		return nil, err
	}
	outcome, err := n.normalizer.Finish()
	if err != nil {
		return nil, err
	}
	return n.report(ctx, outcome)
}

// returnMemory gives back to the system what a job with an outsize record has
// taken. The pools would keep it, beside all that the commit then needs.
func (n *normalization) returnMemory() {
	var size int64
	for _, file := range n.files {
		size += file.Size
	}
	if size > 3*chunk.MaxSize {
		capacity.ReturnMemory()
	}
}

func (n *normalization) read(ctx context.Context) error {
	if chunk.InPlace(n.job.Input) {
		return n.readInPlace(ctx)
	}
	return chunk.Read(ctx, n.config.Store, n.job.Input, n.add)
}

func (n *normalization) readInPlace(ctx context.Context) error {
	list, err := cached(ctx, n.task, &n.refs, n.job.Input, chunk.Version)
	if err != nil {
		return err
	}
	ref, err := at(list.Refs, n.job.Ref, n.job.Input)
	if err != nil {
		return err
	}
	source, err := n.openSource(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	reader, ok := source.(extract.InPlace)
	if !ok {
		return fault.Config.Errorf("the %s source calls Sink.Ref, but has no Read method", n.pipeline.Source.Type)
	}
	allSteps, err := n.plan.Steps(ctx, source)
	if err != nil {
		return err
	}
	n.applier.Tolerant = n.pipeline.MaxRejectedRows > 0
	add := func(piece extract.Piece) error { return n.add(ref.Owner, piece) }
	return reader.Read(ctx, ref.Ref, func(piece extract.Piece) error {
		piece.Origin.Name = n.config.Secrets.Redact(piece.Origin.Name)
		return n.applier.Apply(allSteps.Of(ref.Owner.Name), piece, add)
	})
}

func (n *normalization) add(owner chunk.Owner, piece extract.Piece) error {
	resource, known := n.resources[owner]
	if !known {
		resource = normalize.Resource{Name: owner.Name, Hints: n.plan.HintsOf(owner), Declared: owner.Declared != nil}
		own, err := n.plan.CursorOf(owner)
		if err != nil {
			return err
		}
		if own != nil {
			resource.Filter = own.Filter()
			n.filters = append(n.filters, resource.Filter)
		}
		n.resources[owner] = resource
	}
	if err := n.namer.Learn(piece.Names); err != nil {
		return err
	}
	return n.normalizer.Add(resource, piece)
}

// put stores a batch as the chunk's next file. A trial only counts it.
func (n *normalization) put(ctx context.Context, table string, batch arrow.RecordBatch) (err error) {
	if n.job.Sketch {
		return nil
	}
	can := n.normalizer.Capabilities(table)
	file := destinations.File{
		ID:     chunk.FileID(n.job.Partition, n.job.Chunk, len(n.files)),
		Table:  table,
		Format: can.Format,
		Rows:   batch.NumRows(),
		Packed: can.Packs,
	}
	for _, field := range batch.Schema().Fields() {
		file.Columns = append(file.Columns, field.Name)
	}
	if !n.options.Trial {
		buffer := n.buffer
		buffer.Reset()
		if err := n.encode(buffer, batch, file); err != nil {
			return fmt.Errorf("table %q: %w", table, err)
		}
		file.Size, file.CRC32C = int64(buffer.Len()), columnar.Checksum(buffer.Bytes())
		if file.Key, err = n.objects.Start(ctx, suffixOf(file.Format), buffer.Bytes()); err != nil {
			return err
		}
		// A lake on this disk keeps this very file, and its commit waits until that is synced.
		if path, local := n.config.Store.LocalPath(file.Key); local && isFinal(file) {
			writeback.Start(path)
		}
	}
	n.files = append(n.files, file)
	return nil
}

func (n *normalization) encode(buffer *bytes.Buffer, batch arrow.RecordBatch, file destinations.File) error {
	if isFinal(file) {
		return columnar.WriteFinal(buffer, batch)
	}
	_, isLocal := n.config.Store.LocalPath("")
	return columnar.Write(buffer, batch, file.Format, !isLocal)
}

// isFinal reports whether the destination keeps a file as it is.
func isFinal(file destinations.File) bool {
	return file.Format == destinations.LakeParquet && !file.Packed
}

func suffixOf(format destinations.Format) string {
	if format == destinations.Arrow {
		return "arrow"
	}
	return "parquet"
}

// excerpt masks the secrets in a part of a rejection, and then cuts it.
func (n *normalization) excerpt(text string) string {
	const maxExcerpt = 500
	return report.Cut(n.config.Secrets.Redact(text), maxExcerpt)
}

func (n *normalization) report(ctx context.Context, outcome normalize.Result) (_ *jobs.Normalized, err error) {
	chunkResult := chunk.Result{
		Version:         chunk.Version,
		Records:         outcome.Records + n.applier.Filtered,
		Filtered:        outcome.Filtered + n.applier.Filtered,
		Rejected:        outcome.Rejected,
		DiscardedRows:   outcome.DiscardedRows,
		DiscardedValues: outcome.DiscardedValues,
		Warnings:        outcome.Warnings,
		Resources:       outcome.Resources,
	}
	for _, variant := range outcome.Variants {
		// A secret is masked before the example is cut, which could leave a part of it.
		variant.Example = report.Shorten(n.config.Secrets.Redact(variant.Example))
		chunkResult.Variants = append(chunkResult.Variants, variant)
	}
	canMask := len(outcome.Rejections) == 0 || n.knowsSourceSecrets()
	for _, r := range outcome.Rejections {
		if !canMask {
			r.Reason, r.Record = "see _dlt_rejected; this worker lacks the source's secrets, and so cannot mask them", ""
		}
		r.Source, r.Reason, r.Record = n.excerpt(r.Source), n.excerpt(r.Reason), n.excerpt(r.Record)
		chunkResult.Rejections = append(chunkResult.Rejections, r)
	}
	event := &jobs.Normalized{Records: chunkResult.Records, Rejected: outcome.Rejected}
	if proposal := outcome.Proposal; proposal != nil {
		if proposal.Fault != nil {
			proposal.Fault.Message = n.config.Secrets.Redact(proposal.Fault.Message)
			n.files, n.filters = nil, nil
		}
		if event.Proposal, err = n.objects.StartJSON(ctx, "proposal", proposal); err != nil {
			return nil, err
		}
	}
	if n.job.Sketch {
		return &jobs.Normalized{Proposal: event.Proposal, Sketch: true}, nil
	}
	for _, filter := range n.filters {
		if part := filter.Part(); part != nil {
			chunkResult.Cursors = append(chunkResult.Cursors, *part)
		}
	}
	chunkResult.Files = n.files
	for _, file := range n.files {
		event.Files = append(event.Files, jobs.File{Table: crc32.ChecksumIEEE([]byte(file.Table)), Rows: file.Rows, Size: file.Size, Packed: file.Packed})
	}
	if n.plan.Capabilities.StagesVisibly {
		event.Schema = n.job.Schema
	}
	event.Result, err = n.objects.PutJSON(ctx, "result", chunkResult)
	return event, err
}
