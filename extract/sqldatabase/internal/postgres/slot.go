package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bargehq/barge/extract/sqldatabase/internal/database"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	plugin = "pgoutput"
	// readerName is the application_name of barge's replication connections.
	readerName = "barge-cdc"

	// A reader that has hung up lets go of its slot within slotGrace. One that
	// holds it for longer belongs to a job that has been given up.
	slotGrace   = time.Second
	slotTimeout = 15 * time.Second
	slotPoll    = 10 * time.Millisecond

	// worthReleasing is the retained log for which Confirm reads it once more.
	worthReleasing = 1 << 30
)

// busyWarning is for a trial, which leaves the slot to a run.
const busyWarning = "a run is reading the log, so its changes are left out"

var errSlotBusy = errors.New("another connection is reading the slot")

type slot struct {
	Database, Plugin string
	IsLost           bool
	// Confirmed is 0 while the slot is being made.
	Confirmed, Current pglogrepl.LSN
	RetainedBytes      int64
}

const slotSQL = `
SELECT json_build_object(
	'Database', database, 'Plugin', plugin, 'IsLost', to_jsonb(s) ->> 'wal_status' = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
	'Confirmed', confirmed_flush_lsn - '0/0', 'Current', at - '0/0', 'RetainedBytes', at - restart_lsn)
FROM pg_replication_slots s, LATERAL (SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END) AS now(at)
WHERE slot_name = $1`

// slot returns nil if there is none.
func (s *session) slot(ctx context.Context, name string) (found *slot, err error) {
	err = s.conn.QueryRow(ctx, "SELECT ("+slotSQL+")", name).Scan(&found)
	return found, s.classify(err)
}

// checkHas refuses a slot that cannot give all changes from a place on.
func (found *slot) checkHas(name string, from pglogrepl.LSN) error {
	switch {
	case found == nil:
		return database.ErrGap(fmt.Sprintf("the replication slot %q is gone", name))
	case found.IsLost:
		return database.ErrGap(fmt.Sprintf("the server has given up the replication slot %q, as it does past max_slot_wal_keep_size", name))
	case found.Confirmed == 0 || found.Confirmed > from:
		return database.ErrGap(fmt.Sprintf("the replication slot %q is past the dataset's position %s: it was made anew, "+
			"another pipeline reads it and needs a cdc.slot of its own, or the dataset was restored", name, from))
	case found.Current < from:
		return database.ErrGap(fmt.Sprintf("the server's log ends before the dataset's position %s: the server was restored or replaced", from))
	}
	return nil
}

// isInUse reports whether a run reads the slot within a moment, as one that follows the log does.
func (s *session) isInUse(ctx context.Context, feed database.Feed) bool {
	for began := time.Now(); time.Since(began) < 2*slotGrace && sleep.For(ctx, slotPoll) == nil; {
		var isActive bool
		err := s.conn.QueryRow(ctx, "SELECT active FROM pg_replication_slots WHERE slot_name = $1", feed.Slot).Scan(&isActive)
		if err != nil || isActive {
			return err == nil
		}
	}
	return false
}

// withSlot tries something that takes the slot, until that is free.
func (s *session) withSlot(ctx context.Context, feed database.Feed, mayEvict bool, take func() error) error {
	const inUse = "55006"
	const evictSQL = `SELECT pg_terminate_backend(pid) FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
		WHERE slot_name = $1 AND application_name = $2 AND usename = current_user`
	for began := time.Now(); ; {
		err := take()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != inUse {
			return err
		}
		waited := time.Since(began)
		if waited > slotTimeout || waited > slotGrace && !mayEvict {
			return fmt.Errorf("%w %q; stop that one, or set cdc.slot to another name", errSlotBusy, feed.Slot)
		}
		if waited > slotGrace {
			if _, err := s.conn.Exec(ctx, evictSQL, feed.Slot, readerName); err != nil {
				return s.classify(err)
			}
		}
		if err := sleep.For(ctx, max(slotPoll, waited/8)); err != nil {
			return err
		}
	}
}

func (s *session) Confirm(ctx context.Context, feed database.Feed) error {
	to, found, err := floor(feed)
	if err != nil || !found {
		return err
	}
	if err := s.advance(ctx, feed, to, "confirmed_flush_lsn < $2::pg_lsn"); err != nil {
		return err
	}
	// A pass frees only the log before the position that was confirmed when it began.
	return s.advance(ctx, feed, to, fmt.Sprintf("confirmed_flush_lsn = $2::pg_lsn AND $2::pg_lsn - restart_lsn > %d", worthReleasing))
}

func (s *session) advance(ctx context.Context, feed database.Feed, to pglogrepl.LSN, condition string) error {
	statement := "SELECT pg_replication_slot_advance(slot_name, $2::pg_lsn) FROM pg_replication_slots WHERE slot_name = $1 AND " + condition
	return s.withSlot(ctx, feed, false, func() error {
		return s.transact(ctx, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, statement, feed.Slot, to.String())
			return err
		})
	})
}

func (s *session) dropSlot(ctx context.Context, feed database.Feed) error {
	return s.withSlot(ctx, feed, true, func() error {
		_, err := s.conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", feed.Slot)
		return s.classify(err)
	})
}

func (s *session) Drop(ctx context.Context, feed database.Feed) (dropped []string, err error) {
	found, err := s.setup(ctx, feed)
	if err != nil {
		return nil, fmt.Errorf("the replication slot %q: %w", feed.Slot, err)
	}
	switch {
	case found.Slot == nil || found.Slot.Database != found.Database:
	case !feed.OwnsSlot:
		feed.Warn(fmt.Sprintf("barge did not make the replication slot %q, so it stays and keeps the log; "+
			"if nothing else reads it, run SELECT pg_drop_replication_slot('%[1]s')", feed.Slot))
	default:
		if !feed.Trial {
			if err := s.dropSlot(ctx, feed); err != nil {
				return nil, fmt.Errorf("the replication slot %q: %w", feed.Slot, err)
			}
		}
		dropped = append(dropped, "replication slot "+feed.Slot)
	}
	if !found.ownsPublication(feed) {
		return dropped, nil
	}
	if !feed.Trial {
		if err := s.alter(ctx, "DROP PUBLICATION "+s.Quote(feed.Publication)); err != nil {
			return dropped, fmt.Errorf("the publication %q: %w", feed.Publication, err)
		}
	}
	return append(dropped, "publication "+feed.Publication), nil
}
