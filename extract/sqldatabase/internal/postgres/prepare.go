package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bargehq/barge/extract/sqldatabase/internal/database"
	"github.com/bargehq/barge/internal/codec/sqlquote"
	"github.com/bargehq/barge/internal/sleep"
)

// patience is how long barge waits for the application's transactions to end.
const patience = 5 * time.Minute

func (s *session) Prepare(ctx context.Context, feed database.Feed) (ready database.Readiness, err error) {
	found, err := s.setup(ctx, feed)
	if err != nil {
		return ready, err
	}
	tables, err := s.check(ctx, feed, found)
	if err != nil {
		return ready, err
	}
	oldest, hasMarks, err := floor(feed)
	if err != nil {
		return ready, err
	}
	if hasMarks && feed.Trial && found.Slot != nil && found.Slot.Confirmed > oldest && s.isInUse(ctx, feed) {
		feed.Warn(busyWarning)
		return database.Readiness{NoLog: true}, nil
	}
	if hasMarks {
		if err := found.Slot.checkHas(feed.Slot, oldest); err != nil {
			return ready, err
		}
		ready.RetainedBytes = found.Slot.RetainedBytes
	}
	if feed.Trial {
		return s.tryOut(ctx, tables, ready)
	}
	if tables, err = s.publish(ctx, feed, found, tables); err != nil {
		return ready, err
	}
	switch {
	case !hasMarks:
		ready.MadeSlot, err = s.openSlot(ctx, feed, found)
	case oldest > found.Slot.Confirmed: // the last run did not get to it
		if err = s.Confirm(ctx, feed); errors.Is(err, errSlotBusy) {
			err = nil
		}
	}
	if err != nil {
		return ready, err
	}
	return s.planCopies(ctx, tables, ready)
}

// check returns the feed's tables if nothing is missing.
func (s *session) check(ctx context.Context, feed database.Feed, found setup) ([]*table, error) {
	needs := found.serverNeeds(feed)
	if found.Version < minVersion {
		return nil, needs.Err()
	}
	tables, err := s.catalog(ctx, feed)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if err := s.tableNeeds(ctx, &needs, found.User, t); err != nil {
			return nil, err
		}
	}
	s.publicationNeeds(&needs, feed, found, tables)
	if err := needs.Err(); err != nil {
		return nil, err
	}
	hasMark := func(t *table) bool { return t.Mark != nil }
	if found.Publication == nil && (len(feed.Parked) > 0 || slices.ContainsFunc(tables, hasMark)) {
		return nil, database.ErrGap(fmt.Sprintf("the publication %q is gone", feed.Publication))
	}
	return tables, nil
}

// tryOut plans a trial, in which the copies that a run would make stand in for their tables' log.
func (s *session) tryOut(ctx context.Context, tables []*table, ready database.Readiness) (database.Readiness, error) {
	ready.Copies = map[string]string{}
	for _, t := range tables {
		stale, err := s.stalenessOf(ctx, t)
		if err != nil {
			return ready, err
		}
		if t.Mark == nil || stale.NeedsCopy(t.Mode) {
			ready.Copies[t.Name] = stale.Why
		}
	}
	reader, err := s.connectReader(ctx)
	if err == nil {
		reader.close()
	}
	return ready, err
}

func (s *session) stalenessOf(ctx context.Context, t *table) (database.Staleness, error) {
	if t.Mark == nil {
		return database.Staleness{}, nil
	}
	m, err := readMark(t.Mark)
	if err != nil {
		return database.Staleness{}, err
	}
	return s.staleness(ctx, t, m.Shape)
}

// publish makes the publication list the tables, and no others if it is barge's. It returns them as they are then.
func (s *session) publish(ctx context.Context, feed database.Feed, found setup, tables []*table) ([]*table, error) {
	var statements []string
	name := s.Quote(feed.Publication)
	if found.ownsPublication(feed) && len(feed.Parked) == 0 {
		unused := slices.Clone(found.Publication.Tables)
		for _, t := range tables {
			wanted := t.publishedAs()
			unused = slices.DeleteFunc(unused, func(listed string) bool { return slices.Contains(wanted, listed) })
		}
		if len(unused) > 0 {
			statements = append(statements, "ALTER PUBLICATION "+name+" DROP TABLE "+strings.Join(unused, ", "))
		}
	}
	if statement := s.publishSQL(feed, found, tables); statement != "" {
		statements = append(statements, statement)
	}
	if found.Publication == nil {
		statements = append(statements, "COMMENT ON PUBLICATION "+name+" IS "+sqlquote.Text(ownMark(feed)))
	}
	if len(statements) == 0 {
		return tables, nil
	}
	if err := s.alter(ctx, strings.Join(statements, "; ")); err != nil {
		return nil, fmt.Errorf("publish the tables: %w", err)
	}
	return s.catalog(ctx, feed)
}

// alter changes a publication. While it waits for its locks, reads and writes go on.
func (s *session) alter(ctx context.Context, statements string) error {
	options := pgx.TxOptions{BeginQuery: "BEGIN READ WRITE; SET LOCAL lock_timeout = '30s'"}
	return s.classify(pgx.BeginTxFunc(ctx, s.conn, options, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, statements)
		return err
	}))
}

// openSlot gives a feed without marks a slot that works.
func (s *session) openSlot(ctx context.Context, feed database.Feed, found setup) (made bool, err error) {
	isUsable := found.Slot != nil && !found.Slot.IsLost && found.Slot.Confirmed != 0
	if isUsable {
		// The server cannot decode a transaction that began before the publication.
		return false, s.awaitWriters(ctx, nil)
	}
	if found.Slot != nil {
		if err := s.dropSlot(ctx, feed); err != nil {
			return false, err
		}
	}
	err = s.transact(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, fmt.Sprint("SET LOCAL statement_timeout = ", patience.Milliseconds())); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "SELECT pg_create_logical_replication_slot($1, $2)", feed.Slot, plugin)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("make the replication slot %q, which waits for all open transactions to end: %w", feed.Slot, err)
	}
	feed.Warn(fmt.Sprintf("made the replication slot %q; the server keeps its log until this pipeline has loaded it, "+
		"so run it regularly, or remove the slot with barge drop --drop-all", feed.Slot))
	return found.Slot == nil, nil
}

// planCopies gives new marks to the tables that start afresh.
func (s *session) planCopies(ctx context.Context, tables []*table, ready database.Readiness) (database.Readiness, error) {
	ready.Marks, ready.Copies = map[string]json.RawMessage{}, map[string]string{}
	var afresh []*table
	var copied []int64
	for _, t := range tables {
		stale, err := s.stalenessOf(ctx, t)
		if err != nil {
			return ready, err
		}
		if t.Mark != nil && !stale.NeedsCopy(t.Mode) {
			continue
		}
		for _, m := range t.Members {
			copied = append(copied, int64(m.OID))
		}
		if t.Mark == nil || stale.Empties(t.Mode) {
			afresh = append(afresh, t)
		}
		// A history is copied in the replay's snapshot, or it would have some changes twice.
		if t.Mark == nil && t.Mode != database.History || stale.Empties(t.Mode) {
			ready.Copies[t.Name] = stale.Why
		}
	}
	if afresh == nil && copied == nil {
		return ready, nil
	}
	start, err := s.startOfCopies(ctx, append(copied, 0))
	if err != nil {
		return ready, err
	}
	for _, t := range afresh {
		m := mark{position: position{From: start, To: start}, Shape: t.shape(), Uncopied: t.Mode == database.History}
		if ready.Marks[t.Name], err = json.Marshal(m); err != nil {
			return ready, err
		}
	}
	return ready, nil
}

// startOfCopies returns a place in the log. Of what changes some relations, all
// that commits before it is visible now, and all after it is published.
func (s *session) startOfCopies(ctx context.Context, relations []int64) (pglogrepl.LSN, error) {
	if err := s.awaitWriters(ctx, relations); err != nil {
		return 0, err
	}
	start, err := flush(ctx, s.conn.PgConn())
	if err != nil {
		return 0, s.classify(err)
	}
	return start, s.awaitWriters(ctx, relations)
}

const writersSQL = `
SELECT array_agg(DISTINCT virtualtransaction), coalesce(min(pid), 0) FROM pg_locks
WHERE locktype = 'relation' AND granted AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND coalesce(relation::int8 = ANY ($1::int8[]), true) AND coalesce(virtualtransaction = ANY ($2::text[]), true)`

// awaitWriters waits for the transactions that are writing to some relations, or with nil to any. It holds up none.
func (s *session) awaitWriters(ctx context.Context, relations []int64) error {
	var writers []string
	for began := time.Now(); ; {
		var pid int
		if err := s.conn.QueryRow(ctx, writersSQL, relations, writers).Scan(&writers, &pid); err != nil {
			return s.classify(err)
		}
		if len(writers) == 0 {
			return nil
		}
		waited := time.Since(began)
		if waited > patience {
			return fmt.Errorf("the copy waits for a transaction that has been writing for over %v; end it: it is in the server's process %d, or if that is 0 in pg_prepared_xacts", patience, pid)
		}
		if err := sleep.For(ctx, min(max(slotPoll, waited/8), time.Second)); err != nil {
			return err
		}
	}
}

// A commit that does not wait for the disk is visible before the log can be read up to it. An empty message, committed, flushes it.
const flushSQL = `BEGIN READ WRITE; SET LOCAL synchronous_commit = local;
SELECT CASE WHEN written > flushed THEN pg_logical_emit_message(true, 'barge', '') ELSE written END
FROM pg_current_wal_flush_lsn() AS flushed, pg_current_wal_insert_lsn() AS written; COMMIT`

// flush returns a place on disk that is past every commit so far.
func flush(ctx context.Context, conn *pgconn.PgConn) (pglogrepl.LSN, error) {
	results, err := conn.Exec(ctx, flushSQL).ReadAll()
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(string(results[2].Rows[0][0]))
}

func (s *session) Flush(ctx context.Context) error {
	_, err := flush(ctx, s.conn.PgConn())
	return s.classify(err)
}
