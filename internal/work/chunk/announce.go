package chunk

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/jobs"
)

const (
	// References and spawned partitions come fast, so they are announced in
	// batches: of batchSize, or what has come within batchDelay.
	batchSize  = 256
	batchDelay = 50 * time.Millisecond
	// saveDelay is how much of a slow source's work may wait for a chunk to fill.
	saveDelay = 5 * time.Second
	// maxHeld is how many chunks may wait for a checkpoint before they grow, so
	// that one event can still announce them all.
	maxHeld = 2000
)

// limit is the size at which the open chunk is stored. A resumable partition
// gets the chance to end it at a checkpoint first.
func (s *Sink) limit() int64 {
	switch {
	case len(s.chunks) >= maxHeld:
		return MaxSize
	case s.config.Resumable:
		return min(s.config.Size*3/2, MaxSize)
	}
	return s.config.Size
}

func (s *Sink) storeIfFull() error {
	if s.open.size < s.limit() {
		return nil
	}
	if err := s.store(); err != nil {
		return err
	}
	return s.offer()
}

// store ends the open chunk, if there is one.
func (s *Sink) store() error {
	if s.open.isEmpty() {
		return nil
	}
	defer s.open.reset()
	if err := seal(s.open.buffer, s.open.index); err != nil {
		return err
	}
	key, err := s.config.Objects.Put(s.ctx, storedSuffix, s.open.buffer.Bytes())
	s.chunks = append(s.chunks, jobs.Chunk{Key: key, Size: s.open.size})
	return err
}

// isDue reports whether what waits is worth an event.
func (s *Sink) isDue() bool {
	cheap := len(s.refs) + len(s.spawned)
	return len(s.chunks) > len(s.refs) || cheap >= batchSize || cheap > 0 && time.Since(s.announced) >= batchDelay
}

// offer announces what is due, in a partition that has no checkpoints to wait for.
func (s *Sink) offer() error {
	if s.config.Resumable || !s.isDue() {
		return s.ctx.Err()
	}
	event, err := s.event()
	if err != nil {
		return err
	}
	return s.config.Announce(event)
}

// Checkpoint says that an attempt given at would yield exactly what follows.
func (s *Sink) Checkpoint(at json.RawMessage) error {
	if !s.config.Resumable || !s.isDue() && s.open.size < s.config.Size && time.Since(s.announced) < saveDelay {
		return s.ctx.Err()
	}
	event, err := s.Finish()
	if err != nil {
		return err
	}
	if event.Checkpoint, err = s.config.Objects.PutJSON(s.ctx, "checkpoint", Checkpoint{Version, at}); err != nil {
		return err
	}
	return s.config.Announce(event)
}

// Finish stores all that is left, and returns it for the attempt's last event.
func (s *Sink) Finish() (jobs.Extracted, error) {
	if err := s.store(); err != nil {
		return jobs.Extracted{}, err
	}
	event, err := s.event()
	if notes := s.takeNotes(); err == nil && !notes.isEmpty() {
		event.Notes, err = s.config.Objects.PutJSON(s.ctx, "notes", notes)
	}
	return event, err
}

func (s *Sink) event() (event jobs.Extracted, err error) {
	event = jobs.Extracted{First: s.next, Seq: s.seq, Chunks: s.chunks}
	s.next += len(s.chunks)
	if s.next > maxChunks {
		return event, fault.Config.Errorf("a partition has more than %d chunks; raise --chunk-size", maxChunks)
	}
	if err := s.storeRefs(); err != nil {
		return event, err
	}
	event.Spawned, err = StartPartitions(s.ctx, s.config.Objects, s.spawned)
	s.chunks, s.refs, s.spawned = nil, nil, nil
	s.seq++
	s.announced = time.Now()
	return event, cmp.Or(err, s.config.Objects.Wait())
}

// storeRefs gives the waiting chunks that stay in the source their key.
func (s *Sink) storeRefs() error {
	if len(s.refs) == 0 {
		return nil
	}
	key, err := s.config.Objects.PutJSON(s.ctx, refsKind, Refs{Version, s.refs})
	for i := range s.chunks {
		if s.chunks[i].InPlace {
			s.chunks[i].Key = key
		}
	}
	return err
}

func (s *Sink) takeNotes() *Notes {
	notes := &Notes{Version: Version, State: s.state.take(), Declared: s.declared, Filtered: s.applier.Filtered, Truncated: s.truncated}
	s.declared, s.applier.Filtered, s.truncated = nil, 0, map[string]Place{}
	for _, name := range slices.Sorted(maps.Keys(s.resources)) {
		if r := s.resources[name]; r.FeedsOnly && r.sifter != nil {
			if part := r.sifter.Part(); part != nil {
				notes.Cursors = append(notes.Cursors, *part)
			}
		}
	}
	return notes
}
