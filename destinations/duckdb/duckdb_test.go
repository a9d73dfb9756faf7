//go:build cgo

package duckdb_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/duckdb"
	"github.com/bargehq/barge/destinations/internal/suite"
	"github.com/bargehq/barge/internal/codec/sqlquote"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// target names the file as the suite names its dataset, which only three-part names can tell apart.
var target = suite.Target{
	New: func(t *testing.T) destinations.Config {
		return &duckdb.Config{Credentials: filepath.Join(t.TempDir(), "it's new", "raw.duckdb")}
	},
	Rows: suite.QueryRows(sqlquote.Name),
}

func TestSuite(t *testing.T) {
	t.Parallel()
	suite.Run(t, target)
}

func TestSQL(t *testing.T) { suite.RunSQL(t, target) }

func pathOf(p *suite.Place) string { return p.Config.(*duckdb.Config).Credentials }

func row(t *testing.T, p *suite.Place, id int) *suite.Parcel {
	return p.Parcel(suite.Table("t", schema.Append)).Add(t, "t", suite.Row{"id": id})
}

func expectError(t *testing.T, err error, class fault.Class, words string) {
	t.Helper()
	if err == nil || fault.Of(err) != class || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a %v with %q", err, class, words)
	}
}

func TestTypesAreThoseOfDlt(t *testing.T) {
	p := suite.NewPlace(t, target)
	table := &schema.Table{Name: "t"}
	var want []string
	for typ, c := range map[string]schema.Column{
		"TINYINT":                  {Type: schema.Bigint, Precision: new(8)},
		"INTEGER":                  {Type: schema.Bigint, Precision: new(17)},
		"HUGEINT":                  {Type: schema.Bigint, Precision: new(128)},
		"VARCHAR":                  {Type: schema.Text, Precision: new(5)},
		"DECIMAL(38,9)":            {Type: schema.Decimal},
		"DECIMAL(38,0)":            {Type: schema.Wei},
		"JSON":                     {Type: schema.JSON},
		"TIMESTAMP WITH TIME ZONE": {Type: schema.Timestamp, Precision: new(3)},
		"TIMESTAMP":                {Type: schema.Timestamp, Timezone: new(false)},
		"TIMESTAMP_S":              {Type: schema.Timestamp, Timezone: new(false), Precision: new(0)},
		"TIMESTAMP_NS":             {Type: schema.Timestamp, Timezone: new(false), Precision: new(7)},
	} {
		c.Name = typ
		table.Columns, want = append(table.Columns, &c), append(want, typ)
	}
	p.Parcel(table).Deliver(t)
	for i, column := range p.Query(t, "DESCRIBE t") {
		if column["column_type"] != want[i] {
			t.Errorf("got %v, want %s", column["column_type"], want[i])
		}
	}

	wide := suite.Table("wide", schema.Append, &schema.Column{Name: "n", Type: schema.Decimal, Precision: new(39)})
	expectError(t, p.Parcel(wide).Try(t.Context()), fault.Config, "at most 38 digits")
}

// DuckDB writes a table of more than one row group, 122,880 rows, in another way.
func TestLongTablesKeepTheirOrderAndLeaveTheSettingsAlone(t *testing.T) {
	t.Run("held", func(t *testing.T) { checkOrder(t, 5, "other") })
	t.Run("sorted", func(t *testing.T) { checkOrder(t, 17, "other") })
	t.Run("with a column like DuckDB's own", func(t *testing.T) { checkOrder(t, 17, "file_index") })
}

// checkOrder loads files in which id rises and another column falls.
func checkOrder(t *testing.T, files int, falling string) {
	const rowsEach = 30_000
	p := suite.NewPlace(t, target)
	row(t, p, 0).Deliver(t)
	other, err := p.Config.Open(t.Context(), p.Host, p.Dataset)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	ask := func(query string) (answer string) {
		err := other.(destinations.SQL).Query(t.Context(), query, func(_ []string, row []any) error { answer = fmt.Sprint(row); return nil })
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	const settings = "SELECT current_setting('enable_optimistic_write'), current_setting('checkpoint_threshold')"
	before := ask(settings) // it keeps the file open from here on

	load := p.Parcel(suite.Table("t", schema.Replace, &schema.Column{Name: falling, Type: schema.Bigint}))
	for file := range files {
		rows := make([]suite.Row, rowsEach)
		for i := range rows {
			rows[i] = suite.Row{"id": 1 + file*rowsEach + i, falling: -file}
		}
		load.Add(t, "t", rows...)
	}
	load.Deliver(t)
	got := ask("SELECT count(*), bool_and(id = place) FROM (SELECT id, row_number() OVER (ORDER BY rowid) AS place FROM t)")
	if want := fmt.Sprint([]any{files * rowsEach, true}); got != want {
		t.Errorf("the rows, and whether they are in order: got %s, want %s", got, want)
	}
	if after := ask(settings); after != before {
		t.Errorf("the settings went from %s to %s", before, after)
	}
}

func TestOnlyALoadCreatesTheFile(t *testing.T) {
	p := suite.NewPlace(t, target)
	p.Read(t)
	err := p.Job(t.Context(), func(d destinations.Destination) error {
		if err := d.(destinations.Prober).Probe(t.Context()); err != nil {
			t.Error(err)
		}
		return d.(destinations.SQL).Query(t.Context(), "SELECT 1", nil)
	})
	expectError(t, err, fault.Config, "does not exist")
	if left, _ := os.ReadDir(filepath.Dir(filepath.Dir(pathOf(p)))); len(left) > 0 {
		t.Errorf("%v was created", left)
	}
}

func TestAQueryNeedsNoDataset(t *testing.T) {
	p := suite.NewPlace(t, target)
	p.Dataset = "shop"
	row(t, p, 1).Deliver(t)
	p.Dataset = ""
	rows := p.Query(t, `SELECT id, current_setting('autoinstall_known_extensions') AS downloads, [1.5] AS list, MAP {1: 2} AS map,
		'00000000-0000-0000-0000-000000000001'::UUID AS uuid FROM shop.t -- a comment`)
	if got := fmt.Sprint(rows); got != "[map[downloads:false id:1 list:[1.5] map:map[1:2] uuid:00000000-0000-0000-0000-000000000001]]" {
		t.Error(got)
	}
}

// guarded is a worker that may run no program.
type guarded struct{ *suite.Host }

func (guarded) Command(context.Context, []string) (*exec.Cmd, error) {
	return nil, fault.Config.Errorf("start it with --allow-exec")
}

func TestAScriptCountsAsAProgram(t *testing.T) {
	p := suite.NewPlace(t, target)
	row(t, p, 1).Deliver(t)
	d, err := p.Config.Open(t.Context(), guarded{p.Host}, p.Dataset)
	if err != nil {
		t.Fatal(err)
	}
	expectError(t, d.(destinations.SQL).Exec(t.Context(), "DELETE FROM t"), fault.Config, "--allow-exec")
	d.Close()
	p.Expect(t, "t", []string{"id"}, "1")
}

// bucket is a store whose objects have no path on this machine.
type bucket struct{ blobstore.Store }

func (bucket) LocalPath(string) (string, bool) { return "", false }

func TestFilesAreReadWhereverTheStoreIs(t *testing.T) {
	p := suite.NewPlace(t, target)
	odd, err := folder.Open(filepath.Join(t.TempDir(), "id=7", "a [b]*?'"))
	if err != nil {
		t.Fatal(err)
	}
	downloads := t.TempDir()
	t.Setenv("TMPDIR", downloads)
	for id, store := range []blobstore.Store{odd, bucket{odd}} {
		p.Host.Objects = store
		row(t, p, id).Deliver(t)
	}
	p.Expect(t, "t", []string{"id"}, "0", "1")
	if left, _ := os.ReadDir(downloads); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAnotherKindOfFileIsRefused(t *testing.T) {
	p := suite.NewPlace(t, target)
	p.Config = &duckdb.Config{Credentials: filepath.Join(t.TempDir(), "notes.duckdb")}
	if err := os.WriteFile(pathOf(p), []byte("some notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectError(t, row(t, p, 1).Try(t.Context()), fault.Refused, "notes.duckdb")
}

func TestConfigNamesAFile(t *testing.T) {
	for credentials, valid := range map[string]bool{
		"shop.duckdb": true, "duckdb:///shop.duckdb": true, "${secret:a.b}": true,
		"": false, ":memory:": false, "md:shop": false, "s3://bucket/shop.duckdb": false,
	} {
		if err := (&duckdb.Config{Credentials: credentials}).Validate(); (err == nil) != valid {
			t.Errorf("Validate(%q) = %v", credentials, err)
		}
	}
}

// holdVariable makes the test below, in a child process, hold a file until its input ends.
const holdVariable = "BARGE_TEST_HOLD_FILE"

func TestAHeldFileIsRefusedUnlessAnotherWorkerMayHoldIt(t *testing.T) {
	if path := os.Getenv(holdVariable); path != "" {
		p := suite.NewPlace(t, target)
		p.Config = &duckdb.Config{Credentials: path}
		p.Job(t.Context(), func(d destinations.Destination) error {
			fmt.Println(d.(destinations.Prober).Probe(t.Context()))
			_, err := io.Copy(io.Discard, os.Stdin)
			return err
		})
		return
	}
	t.Parallel() // it mostly waits
	self, shell := os.Args[0], filepath.Join(filepath.Dir(os.Args[0]), "a shell")
	if err := os.Link(self, shell); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.Remove(shell) })
	run := "-test.run=^" + t.Name() + "$"

	for program, class := range map[string]fault.Class{shell: fault.Refused, self: ""} {
		t.Run(filepath.Base(program), func(t *testing.T) {
			t.Parallel()
			p := suite.NewPlace(t, target)
			row(t, p, 1).Deliver(t)

			holder := exec.CommandContext(t.Context(), program, run)
			holder.Env = append(os.Environ(), holdVariable+"="+pathOf(p))
			input, _ := holder.StdinPipe()
			output, _ := holder.StdoutPipe()
			if err := holder.Start(); err != nil {
				t.Fatal(err)
			}
			defer holder.Wait()
			defer input.Close()
			if line, _ := bufio.NewReader(output).ReadString('\n'); line != "<nil>\n" {
				t.Fatalf("the file was not let go after the load: %s", line)
			}
			expectError(t, row(t, p, 2).Try(t.Context()), class, "locked by another process")

			input.Close()
			row(t, p, 3).Deliver(t)
			p.Expect(t, "t", []string{"id"}, "1", "3")
		})
	}
}
