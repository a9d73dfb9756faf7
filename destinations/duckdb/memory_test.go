//go:build cgo

package duckdb

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/schema"
)

func TestOnlyAwkwardLoadsAreSlowedToSaveMemory(t *testing.T) {
	for _, tt := range []struct {
		name                     string
		tables, columns, attempt int
		rows, rowBytes           int64
		want                     string
	}{
		{"an ordinary load", 6, 15, 1, 200_000, 150, "held"},
		{"a long table", 1, 15, 1, 1_000_000, 20, "sorted"},
		{"one too long for memory", 1, 15, 1, 10_000_000, 3, "default"},
		{"many small tables", 2000, 5, 1, 10, 100, "held"},
		{"many dense tables", 50, 20, 1, 100_000, 200, "default"},
		{"an outsize record", 1, 4, 1, 5_000_000, 50, "in turn"},
		{"one sparse table", 1, 1000, 1, 100_000, 300, "default"},
		{"many sparse tables", 20, 1000, 1, 8000, 200, "limited"},
		{"those after a failed commit", 20, 1000, 2, 8000, 200, "limited"},
		{"those after two", 20, 1000, 3, 8000, 200, "default"},
	} {
		change := destinations.Change{Schema: &schema.Schema{}}
		for i := range tt.tables {
			table := &schema.Table{Name: fmt.Sprint("t", i), Columns: make([]*schema.Column, tt.columns)}
			change.Schema.Tables = append(change.Schema.Tables, table)
			change.Files = append(change.Files, destinations.File{Table: table.Name, Rows: tt.rows, Size: tt.rows * tt.rowBytes})
		}
		got := "default"
		if tuned := tuneFor(destinations.Load{Attempt: tt.attempt}, change, true); tuned == holdRows {
			got = "held"
		} else if tuned == sortRows {
			got = "sorted"
		} else if tuned == readInTurn {
			got = "in turn"
		} else if tuned.saves {
			got = "limited"
		}
		if got != tt.want {
			t.Errorf("%s: %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestATuningLastsForOneTransaction(t *testing.T) {
	s := &session{path: filepath.Join(t.TempDir(), "d.duckdb"), dataset: "raw"}
	defer s.close()
	settings := func() string {
		rows, err := s.Rows(t.Context(), "SELECT name, value FROM duckdb_settings() ORDER BY name")
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(rows)
	}
	if err := s.connect(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, s.tuning = range []tuning{holdRows, sortRows, readInTurn, spillBeyond(minLimit)} {
		before, during := settings(), ""
		err := s.Transact(t.Context(), destinations.Load{}, 0, func() error { during = settings(); return nil })
		if after := settings(); err != nil || during == before || after != before {
			t.Errorf("%s: the settings went from\n%s through\n%s to\n%s: %v", s.tuning.set, before, during, after, err)
		}
	}
}
