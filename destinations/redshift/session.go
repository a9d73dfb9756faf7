package redshift

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/sqlload"
	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/schema"
)

const (
	// lockTable has no rows, and no other use: LOCK keeps readers out too.
	lockTable = "_dlt_lock"
	lockWait  = 10 * time.Minute
	// maxRaces is how often a transaction is begun before its job fails, and is tried again.
	maxRaces = 8
)

// session is a job's connection to a dataset.
type session struct {
	conn
	host destinations.Host
	plan sqlplan.Planner
	// dataset is as the catalog has it.
	dataset string
	// bucket is nil if the pipeline has no staging.
	bucket *bucket

	// ingested names the rows of each table of the load that is being committed.
	ingested    map[string]string
	temporaries []string
	shortTexts  []shortText
	// settled are the tries whose files can go once the transaction commits.
	settled []destinations.Load
}

func (s *session) Planner() sqlplan.Planner { return s.plan }

func (s *session) Tables(ctx context.Context) ([]*schema.Table, error) {
	rows, err := s.Rows(ctx, "SELECT c.table_name, c.column_name, c.data_type, c.is_nullable, "+
		"c.numeric_precision, c.numeric_scale, c.character_maximum_length "+
		"FROM INFORMATION_SCHEMA.COLUMNS AS c JOIN INFORMATION_SCHEMA.TABLES AS t ON t.table_schema = c.table_schema AND t.table_name = c.table_name "+
		"WHERE t.table_type = 'BASE TABLE' AND c.table_schema = "+literal(s.dataset)+" ORDER BY c.table_name, c.ordinal_position")
	for i, row := range rows {
		rows[i] = []any{row[0], row[1], fmt.Sprintf("%v,%v,%v,%v", row[2], row[4], row[5], row[6]), row[3] == "NO"}
	}
	return sqlplan.Describe(rows, describe), err
}

// exists asks the catalog, since the information schema shows only the schemas that the user owns.
func (s *session) exists(ctx context.Context) (bool, error) {
	rows, err := s.Rows(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+literal(s.dataset))
	return len(rows) > 0, err
}

// enter makes the dataset the default schema, if it exists.
func (s *session) enter(ctx context.Context) error {
	if exists, err := s.exists(ctx); !exists {
		return err
	}
	return s.Run(ctx, "SET search_path TO "+s.plan.Dataset+", public")
}

// ensureDataset makes the schema and barge's own tables in it. The receipts come
// last, and so tell that all is there.
func (s *session) ensureDataset(ctx context.Context) error {
	receipts, err := s.plan.CreateReceipts()
	if err != nil {
		return err
	}
	return untilAlone(ctx, func() error {
		found, err := s.Rows(ctx, "SELECT 1 FROM pg_tables WHERE schemaname = "+literal(s.dataset)+" AND tablename = "+literal(sqlplan.ReceiptsTable))
		if len(found) > 0 || err != nil {
			return err
		}
		exists, err := s.exists(ctx)
		if err == nil && !exists {
			err = s.Run(ctx, "CREATE SCHEMA "+s.plan.Dataset)
		}
		if err != nil {
			return err
		}
		return s.Run(ctx, "CREATE TABLE IF NOT EXISTS "+s.plan.Table(lockTable)+" (n bigint)", receipts)
	})
}

func (s *session) Transact(ctx context.Context, _ destinations.Load, _ sqlload.Call, do func() error) error {
	if err := s.ensureDataset(ctx); err != nil {
		return err
	}
	err := untilAlone(ctx, func() error {
		s.settled = nil
		err := s.lock(ctx)
		if err == nil {
			err = do()
		}
		if err != nil {
			s.rollback(ctx)
			return err
		}
		return s.Run(ctx, "COMMIT")
	})
	if err != nil {
		return err
	}
	for _, try := range s.settled {
		s.clear(ctx, try)
	}
	return nil
}

// lock begins a transaction. That takes its snapshot at the first query and not
// at a LOCK, so it sees all that the lock's earlier holders did: see
// https://docs.aws.amazon.com/redshift/latest/dg/c_serial_isolation.html.
func (s *session) lock(ctx context.Context) error {
	err := s.Run(ctx, "BEGIN", fmt.Sprint("SET LOCAL statement_timeout TO ", lockWait.Milliseconds()),
		"LOCK "+s.plan.Table(lockTable), "SET LOCAL statement_timeout TO 0")
	if hasCode(err, queryCanceled) {
		return fmt.Errorf("waiting for another load into %q: %w; if its worker is gone, find its pid in svv_transactions "+
			"and end it with pg_terminate_backend", s.dataset, err)
	}
	return err
}

// untilAlone tries again while other transactions get in the way.
func untilAlone(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = 50*time.Millisecond, 2
	for tries := 1; ; tries++ {
		err := try()
		if !errors.Is(err, errRace) || tries == maxRaces {
			return err
		}
		if err := sleep.For(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

// CreateStaging has nothing to do: a folder exists once it has a file.
func (*session) CreateStaging(context.Context, destinations.Load) error { return nil }

func (s *session) DropStaging(_ context.Context, load destinations.Load) error {
	s.settled = append(s.settled, load)
	return nil
}

func (s *session) Staged(context.Context, destinations.Load, []destinations.File) (map[string]string, error) {
	return s.ingested, nil
}

func (s *session) Expose(_ context.Context, b *sqlplan.Batch) error {
	b.From = s.ingested[b.Table.Name]
	return nil
}

func (s *session) Append(ctx context.Context, b *sqlplan.Batch) error {
	b.From = s.ingested[b.Table.Name]
	return s.Run(ctx, s.plan.Append(b))
}
