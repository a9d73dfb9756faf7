package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/schema"
)

// An index pays once a table is past minPages, and has more than pagesPerRecord
// for each record that is merged into it. Until then a scan is cheaper.
const (
	minPages       = 1024
	pagesPerRecord = 4
)

// raiseWorkMemory lets a transaction hash the keys of a batch without spilling.
const raiseWorkMemory = "SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('64MB')"

// Expose copies a batch to a temporary table unless it is staged, and tells
// the server's planner about the columns that a merge joins it by.
func (s *session) Expose(ctx context.Context, b *sqlplan.Batch) (err error) {
	if b.From == "" {
		if b.From, err = s.copyToTemporary(ctx, "batch", b, b.Columns); err != nil {
			return err
		}
	}
	keys := []string{schema.Position}
	for _, name := range b.Columns {
		if c := b.Table.Column(name); c.PrimaryKey || c.MergeKey || c.RowVersion {
			keys = append(keys, name)
		}
	}
	statements := []string{raiseWorkMemory, "ANALYZE " + b.From + " (" + s.plan.List(keys) + ")"}
	if b.Table.Parent != "" {
		// The planner may expect one winner, and look up the children of each.
		statements = append(statements, "CREATE INDEX ON "+b.From+" ("+s.plan.Quote(schema.Position)+")")
	}
	return s.Run(ctx, statements...)
}

// ExposeKeys spares the rest of each row the way through a temporary table.
func (s *session) ExposeKeys(ctx context.Context, b *sqlplan.Batch, columns []string) (string, error) {
	table, err := s.copyToTemporary(ctx, "keys", b, columns)
	if err != nil {
		return "", err
	}
	return table, s.Run(ctx, raiseWorkMemory, "ANALYZE "+table+" ("+s.plan.List(columns)+")")
}

// copyToTemporary makes a table of some columns of a batch, and its positions.
func (s *session) copyToTemporary(ctx context.Context, purpose string, b *sqlplan.Batch, names []string) (table string, err error) {
	table = temporary(purpose, b)
	columns := make([]*schema.Column, len(names))
	for i, name := range names {
		columns[i] = b.Table.Column(name)
	}
	if err := s.Run(ctx, "CREATE TEMPORARY TABLE "+table+" ("+strings.Join(s.looseColumns(columns, true), ", ")+") ON COMMIT DROP"); err != nil {
		return "", err
	}
	return table, s.copy(ctx, table, append(slices.Clone(names), schema.Position), b.Files)
}

// Tune builds the indexes that pay for this merge. If there are none it rules
// out nested loops, which a wrong estimate would make quadratic.
func (s *session) Tune(ctx context.Context, m *sqlplan.Merge, root *sqlplan.Batch) error {
	loops := false
	for _, lookup := range m.Lookups() {
		indexed, err := s.index(ctx, lookup, max(minPages, pagesPerRecord*root.Rows()))
		if err != nil {
			return err
		}
		loops = loops || indexed
	}
	statements := []string{fmt.Sprint("SET LOCAL enable_nestloop = ", loops)}
	if query := m.Matches(); query != "" {
		m.Matched = temporary("matched", root)
		statements = append(statements, "CREATE TEMPORARY TABLE "+m.Matched+" ON COMMIT DROP AS "+query, "ANALYZE "+m.Matched)
	}
	return s.Run(ctx, statements...)
}

func temporary(purpose string, b *sqlplan.Batch) string {
	return "pg_temp." + purpose + "_" + digest(16, b.Table.Name)
}

// index reports whether a table of more than so many pages has, or now gets, an index for a lookup.
func (s *session) index(ctx context.Context, lookup sqlplan.Lookup, pages int64) (bool, error) {
	table := s.plan.Table(lookup.Table)
	names := make([]string, len(lookup.Columns))
	for i, name := range lookup.Columns {
		names[i] = literal(name)
	}
	rows, err := s.Rows(ctx, fmt.Sprintf(`
		SELECT pg_has_role(c.relowner, 'USAGE'), EXISTS (
			SELECT FROM pg_index AS i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL
				AND (i.indkey::int2[])[0:%d] @> ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attname IN (%s)))
		FROM pg_class AS c WHERE c.oid = %s::regclass AND pg_relation_size(c.oid) / current_setting('block_size')::int > %d`,
		len(names)-1, strings.Join(names, ", "), literal(table), pages))
	if err != nil || len(rows) == 0 {
		return false, err
	}
	owned, _ := rows[0][0].(bool)
	exists, _ := rows[0][1].(bool)
	if exists || !owned || !s.indexes {
		return exists, nil
	}
	columns := " (" + s.plan.List(lookup.Columns) + ")"
	return true, s.Run(ctx, "CREATE INDEX ON "+table+columns, "ANALYZE "+table+columns)
}
