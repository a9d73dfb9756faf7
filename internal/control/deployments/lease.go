package deployments

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/sleep"
)

const (
	leaseKey = "lease"
	// renewals is how often a lease is renewed, or looked at, within its term.
	renewals = 6
)

// Lease makes one coordinator the active one. It saves work and no more: runs
// stay correct while two believe that they hold it.
//
// It compares no clocks. A standby takes it after seeing it unchanged for a term.
type Lease struct {
	bucket   jetstream.KeyValue
	holder   string
	term     time.Duration
	revision uint64
}

// Lease returns a coordinator's handle on the lease.
func (r *Registry) Lease(holder string, term time.Duration) *Lease {
	return &Lease{bucket: r.state, holder: holder, term: term}
}

// Acquire waits until the lease is this holder's.
func (l *Lease) Acquire(ctx context.Context) error {
	var seen uint64
	for since := time.Now(); ; {
		holder, revision, err := l.read(ctx)
		if err != nil {
			return fmt.Errorf("read the lease: %w", err)
		}
		if revision != seen {
			seen, since = revision, time.Now()
		}
		if holder == "" || holder == l.holder || time.Since(since) > l.term {
			if err := l.write(ctx, l.holder, revision); !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
				return err
			}
		}
		if err := sleep.For(ctx, l.term/renewals); err != nil {
			return err
		}
	}
}

// Hold renews the lease until ctx ends or the lease is lost.
func (l *Lease) Hold(ctx context.Context) error {
	for renewed := time.Now(); ; {
		if err := sleep.For(ctx, l.term/renewals); err != nil {
			return err
		}
		switch err := l.write(ctx, l.holder, l.revision); {
		case err == nil:
			renewed = time.Now()
		case errors.Is(err, jetstream.ErrKeyRevisionMismatch) || time.Since(renewed) > l.term:
			return fmt.Errorf("lost the lease: %w", err)
		}
	}
}

// Release lets a standby take over at once.
func (l *Lease) Release(ctx context.Context) error { return l.write(ctx, "", l.revision) }

func (l *Lease) read(ctx context.Context) (holder string, revision uint64, err error) {
	entry, err := l.bucket.Get(ctx, leaseKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", 0, nil
	}
	if err != nil {
		return "", 0, err
	}
	return string(entry.Value()), entry.Revision(), nil
}

// write outlives ctx, since a write cut short would leave the revision unknown.
func (l *Lease) write(ctx context.Context, holder string, over uint64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(l.term/2, time.Second))
	defer cancel()
	revision, err := l.bucket.Update(ctx, leaseKey, []byte(holder), over)
	if err == nil {
		l.revision = revision
	}
	return err
}
