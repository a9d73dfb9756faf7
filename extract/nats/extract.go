package nats

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
)

// maxPieceSize is the bytes of messages that go to the sink together.
const maxPieceSize = 256 << 10

func (s *source) Extract(ctx context.Context, run extract.Run, part extract.Partition, checkpoint json.RawMessage, sink extract.Sink) error {
	if checkpoint == nil {
		checkpoint = part.Spec
	}
	r := &reader{sink: sink, maxMessages: s.config.MaxMessages, pieceSize: min(run.ChunkSize, maxPieceSize)}
	if err := json.Unmarshal(checkpoint, &r.span); err != nil {
		return fmt.Errorf("read the partition: %w", err)
	}
	if err := r.From.checkVersion(); err != nil {
		return err
	}
	stream, err := s.stream(ctx)
	if err != nil {
		return err
	}
	if err := r.read(ctx, stream); err != nil {
		return fmt.Errorf("stream %q: %w", s.config.Stream, err)
	}
	if r.Missing > 0 {
		s.warnf(r.Resource, "%d messages were removed before they were loaded", r.Missing)
	}
	if r.Empty > 0 {
		s.warnf(r.Resource, "%d messages have no body, and so no row", r.Empty)
	}
	state, err := json.Marshal(r.From)
	if err != nil {
		return err
	}
	return sink.SetState(state, "resources", r.Resource, stateKey)
}

// reader moves a span's From towards its To.
type reader struct {
	span
	sink                   extract.Sink
	maxMessages, pieceSize int64

	// lines holds messages with consecutive sequences, so that errors can name
	// a message by its line.
	lines []byte
	first uint64
}

func (r *reader) read(ctx context.Context, stream stream) error {
	if err := r.checkSame(stream.CachedInfo()); err != nil {
		return err
	}
	more, err := r.hasMore(ctx, stream)
	if err == nil && more {
		err = r.consumeAll(ctx, stream)
	}
	if err != nil {
		return err
	}
	if !r.full() && r.From.Sequence < r.To.Sequence {
		r.skipTo(r.To.Sequence)
		r.From = r.To
	}
	info, err := stream.Info(ctx)
	if err != nil {
		return err
	}
	return r.checkSame(info)
}

func (r *reader) checkSame(info *jetstream.StreamInfo) error {
	if !info.Created.Equal(r.To.Created) {
		return fault.Data.Errorf("it was deleted and made again during the run; run again")
	}
	if info.State.LastSeq < r.To.Sequence {
		return fmt.Errorf("the server has messages up to %d, and had %d when the run began", info.State.LastSeq, r.To.Sequence)
	}
	return nil
}

func (r *reader) full() bool { return r.maxMessages > 0 && r.Read >= r.maxMessages }

// hasMore asks the server whether a message of the span is left.
func (r *reader) hasMore(ctx context.Context, stream stream) (bool, error) {
	if r.full() || r.From.Sequence >= r.To.Sequence {
		return false, nil
	}
	next, err := stream.firstFrom(ctx, r.From.Sequence+1, r.Subject)
	return next != nil && next.Sequence <= r.To.Sequence, err
}

// consumeAll makes another consumer if the server removes one that was of use.
func (r *reader) consumeAll(ctx context.Context, stream stream) error {
	for {
		before := r.Read
		err := r.consume(ctx, stream)
		if !errors.Is(err, jetstream.ErrConsumerNotFound) || r.Read == before {
			return err
		}
	}
}

func (r *reader) consume(ctx context.Context, stream stream) error {
	feed, err := stream.feed(ctx, r.Subject, r.From.Sequence+1)
	if err != nil {
		return err
	}
	defer feed.close(ctx)
	hasMore := func() (bool, error) { return r.hasMore(ctx, stream) }
	for more := true; more; {
		message, err := feed.next(ctx, hasMore)
		if err != nil {
			return err
		}
		if message == nil {
			break
		}
		more, err = r.take(ctx, stream, message)
		if err != nil {
			return err
		}
	}
	return r.flush()
}

// take adds a message, and reports whether to wait for another.
func (r *reader) take(ctx context.Context, stream stream, message jetstream.Msg) (more bool, err error) {
	meta, err := message.Metadata()
	if err != nil || meta.Sequence.Stream > r.To.Sequence {
		return false, err
	}
	if err := r.add(meta.Sequence.Stream, meta.Timestamp, bytes.TrimSpace(message.Data())); err != nil {
		return false, err
	}
	if meta.NumPending == 0 { // only an estimate
		return r.hasMore(ctx, stream)
	}
	return !r.full() && r.From.Sequence < r.To.Sequence, nil
}

func (r *reader) add(sequence uint64, stored time.Time, body []byte) error {
	if sequence != r.From.Sequence+1 {
		if err := r.flush(); err != nil {
			return err
		}
		r.skipTo(sequence - 1)
	}
	r.From.Sequence, r.From.Time = sequence, stored.UTC()
	r.Read++
	if len(body) == 0 {
		r.Empty++
		return r.flush()
	}
	if len(r.lines) == 0 {
		r.first = sequence
	}
	body = oneLine(body)
	r.lines = append(append(r.lines, body...), '\n')
	if int64(len(r.lines)) >= r.pieceSize || bytes.IndexByte(body, '\n') >= 0 {
		return r.flush()
	}
	return nil
}

// oneLine undoes the indentation of a JSON value. Anything else is left to be
// read, or rejected, line by line.
func oneLine(body []byte) []byte {
	var compact bytes.Buffer
	if bytes.IndexByte(body, '\n') < 0 || json.Compact(&compact, body) != nil {
		return body
	}
	return compact.Bytes()
}

// skipTo counts the sequences that were not delivered. Under a subject filter
// they cannot be told from those of other subjects.
func (r *reader) skipTo(sequence uint64) {
	if r.Subject == allSubjects {
		r.Missing += sequence - r.From.Sequence
	}
}

func (r *reader) flush() error {
	if len(r.lines) == 0 {
		return nil
	}
	origin := extract.Origin{Name: "stream " + r.From.Stream, Line: int64(r.first)}
	if err := r.sink.Write(r.Resource, extract.Piece{JSON: r.lines, Lines: true, Origin: origin}); err != nil {
		return err
	}
	r.lines = r.lines[:0]
	checkpoint, err := json.Marshal(r.span)
	if err != nil {
		return err
	}
	return r.sink.Checkpoint(checkpoint)
}
