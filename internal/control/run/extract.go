package run

import (
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/jobs"
)

// source is the partitions of a load, in source order.
type source struct {
	partitions []*partition
	// spawner is the first partition that is still being extracted. What later
	// ones spawn waits for a number, so that timing cannot change the order.
	spawner int
	done    int
}

type partition struct {
	number    int
	key       string
	ref       int
	resumable bool
	once      bool
	// held says that it is not offered until all before it are done.
	held bool

	chunks     []*chunk
	spawned    []jobs.Partitions // not yet numbered
	notes      []string
	checkpoint string
	// events counts those accepted of the outstanding attempt.
	events int
	done   bool
	// consumed says that a partition that can be read only once was offered.
	consumed bool
}

// final reports whether what the partition has announced so far will stand.
func (p *partition) final() bool { return p.done || p.resumable || p.once }

// finalChunk returns the chunk at a position, which it moves past the ends of
// partitions. It returns nil if no chunk that will stand is there yet.
func (s *source) finalChunk(at *position) *chunk {
	for at.partition < len(s.partitions) {
		p := s.partitions[at.partition]
		if p.final() && at.chunk < len(p.chunks) {
			return p.chunks[at.chunk]
		}
		if !p.done {
			break
		}
		*at = position{partition: at.partition + 1}
	}
	return nil
}

func (s *source) add(rows []jobs.Partitions) {
	for _, row := range rows {
		for i := range row.Count {
			s.partitions = append(s.partitions, &partition{
				number: len(s.partitions), key: row.Key, ref: row.First + i,
				resumable: row.Resumable, once: row.Once, held: row.Waits,
			})
		}
	}
}

// restartExtraction offers every partition that is not done, at the start of a try.
func (l *load) restartExtraction() {
	for _, p := range l.source.partitions {
		if p.done || p.held {
			continue
		}
		if p.consumed {
			l.fail(&report.Error{
				Message:     "the input can be read only once, and the run did not reach its end; start a new run",
				NeedsNewRun: true,
				Stage:       string(jobs.Extract),
			})
			return
		}
		l.extract(p, Attempt{})
	}
	l.release()
	l.proceed()
}

// extract offers an attempt that starts from what is final of a partition.
func (l *load) extract(p *partition, a Attempt) {
	if !p.final() {
		for _, c := range p.chunks {
			l.discard(c)
		}
		p.chunks, p.spawned, p.notes, p.checkpoint = nil, nil, nil, ""
	}
	p.events, p.consumed = 0, p.once
	a.ID = jobs.ID{Stage: jobs.Extract, Partition: p.number, Chunk: len(p.chunks)}
	a.Place, a.Limit = AtSource, l.limit
	l.board.offer(a)
}

func (l *load) extractAgain(a *Attempt, failures int, cause *report.Error) {
	p := l.source.partitions[a.ID.Partition]
	if p.once {
		l.fail(cause)
		return
	}
	l.extract(p, Attempt{Failures: failures, Losses: a.Losses, Retry: true})
	l.admit()
}

func (l *load) extracted(a *Attempt, event *jobs.Event) (problem string) {
	p := l.source.partitions[a.ID.Partition]
	if news := event.Extracted; news != nil {
		if news.Seq < p.events {
			return ""
		}
		if news.Seq > p.events || news.First != len(p.chunks) {
			return "an event of the job went missing"
		}
		l.announced(p, news)
		if p.resumable {
			a.Failures, a.Losses = 0, 0
		}
	}
	if event.Done {
		p.done = true
		l.source.done++
		l.run.done(a)
	}
	l.numberSpawned()
	l.proceed()
	return ""
}

func (l *load) announced(p *partition, news *jobs.Extracted) {
	p.events++
	for _, input := range news.Chunks {
		c := &chunk{position: position{p.number, len(p.chunks)}, input: input}
		p.chunks = append(p.chunks, c)
		l.enqueue(c)
	}
	p.spawned = append(p.spawned, news.Spawned...)
	if news.Notes != "" {
		p.notes = append(p.notes, news.Notes)
	}
	if news.Checkpoint != "" {
		p.checkpoint = news.Checkpoint
	}
}

func (l *load) numberSpawned() {
	s := &l.source
	known := len(s.partitions)
	for ; s.spawner < len(s.partitions); s.spawner++ {
		p := s.partitions[s.spawner]
		if p.final() {
			s.add(p.spawned)
			p.spawned = nil
		}
		if !p.done {
			break
		}
	}
	for _, p := range s.partitions[known:] {
		if !p.held {
			l.extract(p, Attempt{})
		}
	}
	l.release()
}

// release offers the first partition that is not done, if it has waited for that.
func (l *load) release() {
	s := &l.source
	if s.spawner < len(s.partitions) && s.partitions[s.spawner].held {
		s.partitions[s.spawner].held = false
		l.extract(s.partitions[s.spawner], Attempt{})
	}
}
