package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A run's log is the subjects barge.log.RUN.KIND[.REST]. Workers write claims
// and events; the other kinds are orders.
const (
	claimKind = "claim"
	eventKind = "event"
	openKind  = "open"
	orderKind = "order"
	// markRun holds the marks by which a reader learns that it has caught up.
	markRun = "_"
)

func logSubject(run, rest string) string { return "barge.log." + run + "." + rest }

// Order appends to a run's log. Opening a run that has a log does nothing.
func (s *Streams) Order(ctx context.Context, run string, order Order) error {
	order.Version = Version
	if order.Guessing {
		order.Version = guessingVersion
	}
	if order.Open == nil {
		return s.append(ctx, logSubject(run, orderKind), order)
	}
	err := s.append(ctx, logSubject(run, openKind), order, jetstream.WithExpectLastSequencePerSubject(0))
	if taken(err) {
		return nil
	}
	return err
}

// HasLog reports whether a run is open or kept.
func (s *Streams) HasLog(ctx context.Context, run string) (bool, error) {
	stream, err := s.js.Stream(ctx, logStream)
	if err == nil {
		_, err = stream.GetLastMsgForSubject(ctx, logSubject(run, openKind))
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Report appends an event to its run's log. A repeated event does no harm.
func (s *Streams) Report(ctx context.Context, event Event) error {
	event.Version = Version
	return s.append(ctx, logSubject(event.Job.Run, eventKind), event)
}

// claim appends the first events of a bundle's attempts. Only one caller can for the leading one.
func (s *Streams) claim(ctx context.Context, b bundle, worker string) (won bool, err error) {
	id, work := b.ID, b.Work()
	name := fmt.Sprintf("%s.%d-%s-%d-%d-%d-%d", claimKind, id.Try, id.Stage, work.Partition, work.Chunk, work.Index, id.Attempt)
	event := Event{Version: Version, Job: id, Worker: worker, Claim: true}
	for _, job := range b.Then {
		event.Then = append(event.Then, Event{Job: job.ID, Worker: worker, Claim: true})
	}
	err = s.append(ctx, logSubject(id.Run, name), event, jetstream.WithExpectLastSequencePerSubject(0))
	if taken(err) {
		return false, nil
	}
	return err == nil, err
}

func (s *Streams) append(ctx context.Context, subject string, message any, options ...jetstream.PublishOpt) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = s.js.Publish(ctx, subject, data, options...)
	}
	if err != nil {
		return fmt.Errorf("publish to %s: %w", subject, err)
	}
	return nil
}

// Tail yields the log from its start until ctx ends or a callback fails. It
// calls caughtUp once it has yielded all that was there when it began.
func (s *Streams) Tail(ctx context.Context, yield func(Entry) error, caughtUp func() error) error {
	mark, err := s.js.Publish(ctx, logSubject(markRun, "mark"), nil)
	if err != nil {
		return fmt.Errorf("mark the log: %w", err)
	}
	messages, err := s.follow(ctx)
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer context.AfterFunc(ctx, messages.Stop)()
	defer messages.Stop()

	for behind := true; ; {
		entry, err := nextEntry(messages)
		if err != nil {
			return fmt.Errorf("read the log: %w", errors.Join(ctx.Err(), err))
		}
		if err := yieldParts(entry, yield); err != nil {
			return err
		}
		if behind && entry.Position >= mark.Sequence {
			behind = false
			if err := errors.Join(caughtUp(), s.purge(ctx, logStream, logSubject(markRun, ">"))); err != nil {
				return err
			}
		}
	}
}

// yieldParts yields an order, or each event of a bundle.
func yieldParts(entry Entry, yield func(Entry) error) error {
	if entry.Order != nil {
		return yield(entry)
	}
	if entry.Event == nil {
		return nil
	}
	then := entry.Event.Then
	entry.Event.Then = nil
	err := yield(entry)
	for i := 0; err == nil && i < len(then); i++ {
		entry.Event = &then[i]
		err = yield(entry)
	}
	return err
}

func (s *Streams) follow(ctx context.Context) (jetstream.MessagesContext, error) {
	consumer, err := s.js.OrderedConsumer(ctx, logStream, jetstream.OrderedConsumerConfig{
		InactiveThreshold: 30 * time.Second,
		MaxResetAttempts:  3,
	})
	if err != nil {
		return nil, err
	}
	return consumer.Messages(jetstream.PullExpiry(5*time.Second), jetstream.PullHeartbeat(time.Second))
}

// nextEntry leaves Event and Order nil for a message that is neither, so that
// stray bytes cannot stop every coordinator for good. A newer version must.
func nextEntry(messages jetstream.MessagesContext) (Entry, error) {
	msg, err := messages.Next()
	if err != nil {
		return Entry{}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return Entry{}, err
	}
	run, rest, _ := strings.Cut(strings.TrimPrefix(msg.Subject(), "barge.log."), ".")
	kind, _, _ := strings.Cut(rest, ".")
	entry := Entry{Position: meta.Sequence.Stream, Time: meta.Timestamp.UTC(), Run: run}
	switch kind {
	case claimKind, eventKind:
		err = decode(msg.Data(), &entry.Event, Version)
	case openKind, orderKind:
		err = decode(msg.Data(), &entry.Order, guessingVersion)
	}
	if errors.Is(err, errNewer) {
		return Entry{}, fmt.Errorf("run %s: %w", run, err)
	}
	if err != nil {
		entry.Event, entry.Order = nil, nil
	}
	return entry, nil
}
