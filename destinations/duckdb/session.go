//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/sqlload"
	"github.com/bargehq/barge/destinations/internal/sqlplan"
	"github.com/bargehq/barge/internal/codec/columnar"
	"github.com/bargehq/barge/internal/codec/sqlquote"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/capacity"
	"github.com/bargehq/barge/schema"
)

// writers holds a lock, a channel of capacity one, for each file. It is global
// because the driver gives the whole process one instance of a file, in which
// two transactions could both insert a key that neither sees.
var writers sync.Map

// session is a connection to the file, made on first use.
type session struct {
	path    string
	dataset string
	store   blobstore.Store

	db   *sql.DB
	conn *sql.Conn
	// catalog is DuckDB's name for the file. A dataset may have the same one.
	catalog string
	// downloads is the folder for files fetched from a bucket, if there are any.
	downloads string
	// tuning is for the next transaction.
	tuning tuning
	// moreOptions are for the next connection.
	moreOptions string
	// viewed are the folders whose files ViewLake has made views of.
	viewed []string
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// connect creates the file if it does not exist.
func (s *session) connect(ctx context.Context) error {
	if s.conn != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o750); err != nil {
		return fault.Refused.Errorf("cannot create %s: %w", s.path, err)
	}
	connector, err := s.open(ctx)
	if err != nil {
		return err
	}
	s.db = sql.OpenDB(connector)
	if s.conn, err = s.db.Conn(ctx); err == nil {
		err = s.conn.QueryRowContext(ctx, "SET TimeZone = 'UTC'; SELECT current_database()").Scan(&s.catalog)
	}
	if err != nil {
		return errors.Join(err, s.close())
	}
	return nil
}

func (s *session) close() (err error) {
	if s.conn != nil {
		err = s.conn.Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	if s.downloads != "" {
		err = errors.Join(err, os.RemoveAll(s.downloads))
	}
	s.conn, s.db, s.downloads = nil, nil, ""
	return err
}

func (s *session) Planner() sqlplan.Planner {
	dataset := sqlquote.Name(s.dataset)
	if s.catalog != "" {
		dataset = sqlquote.Name(s.catalog) + "." + dataset
	}
	return sqlplan.Planner{Dialect: dialect(), Dataset: dataset}
}

func (s *session) Run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return classify(err)
		}
	}
	return nil
}

func (s *session) Rows(ctx context.Context, query string) (all [][]any, err error) {
	_, err = s.scan(ctx, query, func(_ []*sql.ColumnType, row []any) error {
		all = append(all, row)
		return nil
	})
	return all, err
}

// scan calls yield with each row of a query, and returns the query's columns.
func (s *session) scan(ctx context.Context, query string, yield func([]*sql.ColumnType, []any) error) ([]*sql.ColumnType, error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	into := make([]any, len(columns))
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		if err := yield(columns, row); err != nil {
			return nil, err
		}
	}
	return columns, classify(rows.Err())
}

func (s *session) Transact(ctx context.Context, _ destinations.Load, _ sqlload.Call, do func() error) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if s.tuning != (tuning{}) {
		// The settings are the file's, so they are changed only under its lock.
		defer func() { _ = s.Run(context.WithoutCancel(ctx), s.tuning.reset) }() // they change no result
		if err := s.Run(ctx, s.tuning.set); err != nil {
			return err
		}
	}
	err = s.Run(ctx, "BEGIN", "CREATE SCHEMA IF NOT EXISTS "+s.Planner().Dataset)
	if err == nil {
		err = do()
	}
	if err != nil {
		// It fails only if no transaction began.
		_ = s.Run(context.WithoutCancel(ctx), "ROLLBACK")
		return err
	}
	if s.tuning.saves {
		capacity.ReturnMemory() // COMMIT copies the rows, which takes the most
	}
	return s.Run(context.WithoutCancel(ctx), "COMMIT")
}

func (s *session) lock(ctx context.Context) (unlock func(), err error) {
	file, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return nil, err
	}
	value, _ := writers.LoadOrStore(file, make(chan struct{}, 1))
	writer, _ := value.(chan struct{})
	select {
	case writer <- struct{}{}:
		return func() { <-writer }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Expose names all of a table's files at once, so that DuckDB reads them on all cores.
func (s *session) Expose(ctx context.Context, b *sqlplan.Batch) error {
	paths := make([]string, len(b.Files))
	for i, file := range b.Files {
		path, err := s.fetch(ctx, file)
		if err != nil {
			return err
		}
		paths[i] = path
	}
	b.From = "read_parquet(" + pathList(paths) + ", union_by_name = true, hive_partitioning = false)"
	return nil
}

func (s *session) fetch(ctx context.Context, file destinations.File) (path string, err error) {
	if _, local := s.store.LocalPath(file.Key); !local && s.downloads == "" {
		if s.downloads, err = os.MkdirTemp("", "barge-duckdb-"); err != nil {
			return "", err
		}
	}
	return columnar.Fetch(ctx, s.store, file, s.downloads)
}

func (s *session) Append(ctx context.Context, b *sqlplan.Batch) error {
	if b.From == "" {
		if err := s.Expose(ctx, b); err != nil {
			return err
		}
	}
	statement := s.Planner().Append(b) // it ends in a SELECT from the files, as s
	if s.tuning.sorts && b.Rows() >= minSortedRows && !slices.ContainsFunc(b.Table.Columns, hidesFileOrder) {
		statement += " ORDER BY s.file_index, s.file_row_number"
	}
	return s.Run(ctx, statement)
}

// hidesFileOrder reports whether a column has the name of one by which read_parquet numbers its rows.
func hidesFileOrder(c *schema.Column) bool {
	return strings.EqualFold(c.Name, "file_index") || strings.EqualFold(c.Name, "file_row_number")
}

var wildcards = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// pathList makes a list of exactly these files for DuckDB, which takes each path for a pattern.
func pathList(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = sqlquote.Text(wildcards.Replace(path))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
