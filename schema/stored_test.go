package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

func readJSON(t *testing.T, path string, into any) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err = firstError(err, json.Unmarshal(data, into)); err != nil {
		t.Fatal(err)
	}
	return data
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func naming(t *testing.T, spec NamingSpec, maxLength int) *Naming {
	t.Helper()
	n, err := NewNaming(spec, nil, maxLength)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func TestSchemaOfDltKeepsItsContentAndHash(t *testing.T) {
	var s Schema
	stored := readJSON(t, "testdata/stored_by_dlt.json", &s)
	version, hash := s.Version, s.Hash
	s.Seal()
	if s.Version != version || s.Hash != hash {
		t.Errorf("sealed as version %d, %s; dlt stored %d, %s", s.Version, s.Hash, version, hash)
	}
	if got, want := canonical(raw(&s)), canonical(stored); string(got) != string(want) {
		t.Errorf("wrote\n%s\nwant\n%s", got, want)
	}
}

func TestSchemaOfDltIsUnderstood(t *testing.T) {
	var s Schema
	readJSON(t, "testdata/stored_by_dlt.json", &s)
	a, b := s.Table("a"), s.Table("b")
	for fact, holds := range map[string]bool{
		"source settings": s.MaxNesting() == 5 && s.Contract().DataType == Evolve && s.DetectsTimestamps(),
		"table settings":  *a.MaxNesting == 3 && a.SeenData && a.Resource == "A" && a.Contract == Contract{Columns: Evolve},
		"strategies":      a.Strategy == DeleteInsert && b.Strategy == SCD2 && b.Boundary == "2020-01-01",
		"keys":            a.Column("id").PrimaryKey && a.Column("id").NotNull && a.Column("u").Cursor && !a.Column("u").NotNull,
		"history":         b.Column("_dlt_valid_to").ActiveRecord == "9999-12-31" && b.Column(ID).RowVersion,
		"nesting":         len(s.Family("a")) == 3 && s.RootOf(s.Table("a__l__m")) == a,
		"root keys":       s.PropagatesRootKey("a") && !s.PropagatesRootKey("b"),
	} {
		if !holds {
			t.Errorf("misread: %s", fact)
		}
	}
}

func TestSealCountsChanges(t *testing.T) {
	s := New("s", "")
	var hashes []string
	for i := range 13 {
		s.ensure(fmt.Sprint("t", i))
		s.Seal()
		s.Seal()
		hashes = append(hashes, s.Hash)
		s = parse[*Schema](t, string(raw(s)))
	}
	if s.Version != 13 || len(s.previous) != maxPrevious || s.previous[0] != hashes[11] || s.previous[9] != hashes[2] {
		t.Errorf("version %d follows %v, want 13 following the last ten of %v", s.Version, s.previous, hashes)
	}
}

func TestHashCoversTheOrderOfColumns(t *testing.T) {
	s := New("s", "")
	before := s.contentHash()
	columns := s.Table(LoadsTable).Columns
	columns[0], columns[1] = columns[1], columns[0]
	if s.contentHash() == before {
		t.Error("the hash did not change")
	}
}

func TestOtherEnginesAreRefused(t *testing.T) {
	wantError(t, json.Unmarshal([]byte(`{"engine_version": 12, "tables": []}`), new(Schema)), "version 12", "upgrade barge")
	wantError(t, json.Unmarshal([]byte(`{"engine_version": 9}`), new(Schema)), "version 9", "current dlt")
}

func TestStoredSettingsShapeNewColumns(t *testing.T) {
	s := parse[*Schema](t, `{"engine_version": 11, "x-mine": [1], "settings": {
		"default_hints": {"not_null": ["id"], "cluster": ["re:_key$"]},
		"preferred_types": {"re:^price": "decimal", "re:.*": "text"}}}`)
	if !s.NewColumn("id", Text).NotNull || s.NewColumn("idea", Text).NotNull || s.NewColumn("a_key", Text).Extra["cluster"] == nil {
		t.Error("default hints went to the wrong columns")
	}
	if s.PreferredType("price_net") != Decimal || s.DetectsTimestamps() {
		t.Error("types are not inferred as the settings say")
	}
	if text := string(raw(s)); !strings.Contains(text, `"x-mine":[1]`) || !strings.Contains(text, `{"re:^price":"decimal","re:.*":"text"}`) {
		t.Errorf("parts were lost or reordered: %s", text)
	}
}

func TestCloneSharesNothingThatChanges(t *testing.T) {
	var s Schema
	readJSON(t, "testdata/stored_by_dlt.json", &s)
	before := string(raw(&s))
	clone := s.Clone()
	clone.ApplySource(SourceHints{RootKey: new(true)})
	mustApply(t, clone, "a", `{"columns": {"q": {"description": "other", "precision": 20}}}`)
	clone.Remove("b__l")
	clone.Seal()
	if string(raw(&s)) != before {
		t.Error("the original changed")
	}
}

func FuzzStoredSchemaSurvivesARoundTrip(f *testing.F) {
	f.Add(emptySchema)
	f.Add([]byte(`{"engine_version":11,"tables":{"a":{"parent":"a","columns":{"c":null},"x-normalizer":null},"b":null},"settings":null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Schema
		if json.Unmarshal(data, &s) != nil {
			return
		}
		s.Seal()
		again := parse[*Schema](t, string(raw(&s)))
		if again.Seal(); again.Version != s.Version {
			t.Errorf("wrote %s, read back as %s", raw(&s), raw(again))
		}
	})
}

func TestAStoredSchemaWithBrokenTextOpens(t *testing.T) {
	stored := `{"engine_version": 11, "name": "s", "tables": {"t": {"description": "caf` + "\xe9" + `", "columns": {"c": null}}}}`
	var s Schema
	if err := json.Unmarshal([]byte(stored), &s); err != nil || s.Table("t").Column("c") == nil {
		t.Errorf("got %v and %v", s.Tables, err)
	}
}
