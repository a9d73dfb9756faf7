package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how long a silent receiver keeps a message from others.
	ackWait = 10 * time.Second
	// fetchWait bounds a pull, which a dead server would never answer.
	fetchWait = 4 * time.Second
)

func jobSubject(poolToken, run string) string { return "barge.job." + poolToken + "." + run }

// bundle is a message of the queue: a job, and any that are to follow it in its slot.
type bundle struct {
	Job
	Then []Job `json:"then,omitempty"`
}

// Send queues a job for a pool without waiting for a receipt. A job that is
// lost on the way is never claimed, and the scheduler sends it again.
func (s *Streams) Send(pool string, job Job) error { return s.SendBundle(pool, job, nil) }

// SendBundle is Send for a job and others of its run, which share its slot and its
// writes to the log. The claim does not keep a second worker from those others.
// A bundle that is too large for one message goes as several.
func (s *Streams) SendBundle(pool string, job Job, then []Job) error {
	job.Version = Version
	data, err := json.Marshal(bundle{job, then})
	if err != nil {
		return err
	}
	err = s.js.Conn().Publish(jobSubject(token(pool), job.Run), data)
	if errors.Is(err, nats.ErrMaxPayload) && len(then) > 0 {
		half := len(then) / 2
		return errors.Join(s.SendBundle(pool, job, then[:half]), s.SendBundle(pool, then[half], then[half+1:]))
	}
	return err
}

// ClearQueue removes every queued job, for a coordinator that will send its own.
func (s *Streams) ClearQueue(ctx context.Context) error {
	return s.purge(ctx, queueStream, jobSubject("*", "*"))
}

// Queue is one worker's end of a pool's jobs.
type Queue struct {
	streams  *Streams
	consumer jetstream.Consumer
	worker   string
}

// Join opens a pool's queue.
func (s *Streams) Join(ctx context.Context, pool, worker string) (*Queue, error) {
	consumer, err := s.js.CreateOrUpdateConsumer(ctx, queueStream, jetstream.ConsumerConfig{
		Durable:       "pool-" + token(pool),
		FilterSubject: jobSubject(token(pool), "*"),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
		MaxAckPending: -1,
		MaxWaiting:    1 << 14,
	})
	if err != nil {
		return nil, fmt.Errorf("join pool %q: %w", pool, err)
	}
	return &Queue{s, consumer, worker}, nil
}

// Delivery is a job that one worker has claimed. No other will run that attempt, but one may run the rest of its bundle.
type Delivery struct {
	Job     Job
	bundle  *bundle
	streams *Streams
	msg     jetstream.Msg
}

// Jobs returns Job, and the rest of its bundle.
func (d *Delivery) Jobs() []Job { return append([]Job{d.Job}, d.bundle.Then...) }

// Take waits for one job and claims it. It drops second deliveries.
func (q *Queue) Take(ctx context.Context) (*Delivery, error) {
	for {
		msg, err := fetch(ctx, q.consumer)
		if err != nil {
			return nil, err
		}
		var b bundle
		if err := decode(msg.Data(), &b, Version); errors.Is(err, errNewer) {
			return nil, errors.Join(err, msg.NakWithDelay(time.Second))
		} else if err != nil {
			return nil, errors.Join(err, msg.Term())
		}
		// A claim that is cut short may still be stored, with nobody to do the job.
		won, err := q.streams.claim(context.WithoutCancel(ctx), b, q.worker)
		if err != nil {
			return nil, errors.Join(err, msg.NakWithDelay(time.Second))
		}
		if won {
			return &Delivery{b.Job, &b, q.streams, msg}, nil
		}
		if err := msg.Ack(); err != nil {
			return nil, err
		}
	}
}

// KeepAlive puts off a second delivery.
func (d *Delivery) KeepAlive() error { return d.msg.InProgress() }

// Finish reports the attempt's last event, and only then acks the job.
func (d *Delivery) Finish(ctx context.Context, last Event) error {
	if err := d.streams.Report(ctx, last); err != nil {
		return err
	}
	if err := d.msg.Ack(); !errors.Is(err, jetstream.ErrMsgAlreadyAckd) { // a bundle may end in parts
		return err
	}
	return nil
}

// fetch pulls exactly one message: any more would wait behind a busy receiver.
func fetch(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	for ctx.Err() == nil {
		wait, cancel := context.WithTimeout(ctx, fetchWait)
		msg, err := consumer.Next(jetstream.FetchContext(wait))
		cancel()
		// On a busy machine the wait may end here before the server says that it has.
		if !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded) {
			return msg, err
		}
	}
	return nil, ctx.Err()
}
