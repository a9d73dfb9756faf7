package schema

import (
	"bytes"
	"cmp"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// EngineVersion is the version of dlt's stored schema that barge reads and writes.
const EngineVersion = 11

// maxPrevious is how many earlier hashes a stored schema lists.
const maxPrevious = 10

// Seal gives the schema the hash of its content and, if that has changed, the
// next version. It forgets the tables that Reconcile set aside.
func (s *Schema) Seal() {
	s.foreign = nil
	s.recordPropagation()
	hash := s.contentHash()
	if hash == s.Hash {
		return
	}
	if s.Hash != "" && !slices.Contains(s.previous, s.Hash) {
		s.previous = append([]string{s.Hash}, s.previous[:min(len(s.previous), maxPrevious-1)]...)
	}
	s.Version++
	s.Hash = hash
}

// contentHash covers the content with sorted keys, and then the order of columns.
func (s *Schema) contentHash() string {
	content := s.content()
	delete(content, "imported_version_hash")
	text, tables := canonical(raw(content)), byName(s.Tables)
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		text = append(text, name...)
		for _, c := range tables[name].Columns {
			text = append(text, c.Name...)
		}
	}
	hash := sha3.Sum256(text)
	return base64.StdEncoding.EncodeToString(hash[:])
}

// needlessEscapes undoes what Go escapes and dlt does not. The first pair keeps
// an escaped backslash from being read as the start of another escape.
var needlessEscapes = strings.NewReplacer(`\\`, `\\`,
	`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\u2028`, "\u2028", `\u2029`, "\u2029")

// canonical rewrites valid JSON as dlt does to hash it.
func canonical(data []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return []byte(needlessEscapes.Replace(string(raw(value))))
}

func (s *Schema) content() object {
	content := s.rest.with(nil)
	content["engine_version"] = raw(EngineVersion)
	content["name"] = raw(s.Name)
	content["tables"] = writeByName(s.Tables)
	content["settings"] = raw(s.settings.stored())
	content["normalizers"] = raw(s.normalizer.stored(cmp.Or(s.Naming, defaultConvention)))
	return content
}

// MarshalJSON writes the form that dlt keeps in _dlt_version.
func (s *Schema) MarshalJSON() ([]byte, error) {
	stored := s.content().with(fields{{"x-foreign-tables", &s.foreign}})
	stored["version"] = raw(s.Version)
	stored["version_hash"] = raw(s.Hash)
	stored["previous_hashes"] = raw(append([]string{}, s.previous...))
	return json.Marshal(stored)
}

// UnmarshalJSON reads the form that dlt keeps in _dlt_version.
func (s *Schema) UnmarshalJSON(data []byte) error {
	*s = Schema{}
	var engine int
	rest, err := readObject(bytes.ToValidUTF8(data, []byte("\uFFFD")))
	if err != nil {
		return err
	}
	s.rest = rest
	if err := s.rest.take(fields{{"engine_version", &engine}, {"name", &s.Name}}); err != nil {
		return err
	}
	if err := checkEngine(s.Name, engine); err != nil {
		return err
	}
	var tables json.RawMessage
	var settings, normalizers object
	err = s.rest.take(fields{
		{"version", &s.Version}, {"version_hash", &s.Hash}, {"previous_hashes", &s.previous},
		{"tables", &tables}, {"settings", &settings}, {"normalizers", &normalizers}, {"x-foreign-tables", &s.foreign},
	})
	if err == nil {
		s.Tables, err = readByName[Table](tables)
	}
	err = firstError(err, s.settings.read(settings), s.normalizer.read(normalizers, &s.Naming))
	if err != nil {
		return fmt.Errorf("stored schema %q: %w", s.Name, err)
	}
	// An unsealed schema has zeros here, which take leaves behind.
	delete(s.rest, "version")
	delete(s.rest, "version_hash")
	delete(s.rest, "previous_hashes")
	s.foreign = slices.DeleteFunc(s.foreign, func(t *Table) bool { return t == nil })
	return nil
}

func checkEngine(name string, engine int) error {
	switch {
	case engine > EngineVersion:
		return fmt.Errorf("stored schema %q has engine version %d, and this barge reads version %d; upgrade barge, or load into another dataset",
			name, engine, EngineVersion)
	case engine < EngineVersion:
		return fmt.Errorf("stored schema %q has engine version %d, and barge reads version %d; run the pipeline once with a current dlt, which upgrades it, or load into another dataset",
			name, engine, EngineVersion)
	}
	return nil
}

const (
	strategyKey   = "x-merge-strategy"
	normalizerKey = "x-normalizer"
)

func (t *Table) fields() fields {
	return fields{
		{"name", &t.Name}, {"parent", &t.Parent}, {"resource", &t.Resource}, {"write_disposition", &t.Disposition},
		{"x-boundary-timestamp", &t.Boundary}, {"schema_contract", (*storedContract)(&t.Contract)}, {"table_format", &t.Format},
	}
}

func (t *Table) normalizerFields() fields {
	return fields{{"max_nesting", &t.MaxNesting}, {"seen-data", &t.SeenData}}
}

// MarshalJSON writes dlt's form of a table.
func (t *Table) MarshalJSON() ([]byte, error) {
	stored := object(t.Extra).with(t.fields())
	stored["columns"] = writeByName(t.Columns)
	if t.Strategy != "" && (t.Strategy != t.Format.defaultStrategy() || stored[strategyKey] != nil) {
		stored[strategyKey] = raw(t.Strategy)
	}
	var hints object
	if err := stored.take(fields{{normalizerKey, &hints}}); err != nil {
		return nil, err
	}
	if kept := hints != nil; kept || t.SeenData || t.MaxNesting != nil {
		stored[normalizerKey] = raw(hints.with(t.normalizerFields()))
	}
	return stored.text(), nil
}

// UnmarshalJSON reads dlt's form of a table.
func (t *Table) UnmarshalJSON(data []byte) error {
	*t = Table{}
	var hints object
	var columns json.RawMessage
	stored, err := readObject(data)
	if err != nil {
		return err
	}
	err = firstError(stored.take(t.fields()), stored.take(fields{{"columns", &columns}, {normalizerKey, &hints}}))
	if err = firstError(err, hints.take(t.normalizerFields())); err != nil {
		return err
	}
	if hints != nil && (len(hints) > 0 || !t.SeenData && t.MaxNesting == nil) {
		stored[normalizerKey] = raw(hints)
	}
	if t.Disposition == Merge {
		strategy, _ := asString(stored[strategyKey])
		t.Strategy = cmp.Or(Strategy(strategy), t.Format.defaultStrategy())
		if t.Strategy != t.Format.defaultStrategy() {
			delete(stored, strategyKey)
		}
	}
	t.Extra = stored.orNil()
	t.Columns, err = readByName[Column](columns)
	return err
}

func (c *Column) fields() fields {
	return fields{
		{"name", &c.Name}, {"data_type", &c.Type}, {"precision", &c.Precision}, {"scale", &c.Scale}, {"timezone", &c.Timezone},
		{"nullable", (*negated)(&c.NotNull)}, {"variant", &c.Variant}, {"x-declared", &c.Declared},
		{"x-source-type", &c.SourceType}, {"x-source-not-null", &c.SourceNotNull}, {"x-max-precision", &c.MaxPrecision},
		{"x-outdated", &c.Outdated},
		{"primary_key", &c.PrimaryKey}, {"merge_key", &c.MergeKey}, {"unique", &c.Unique},
		{"hard_delete", &c.HardDelete}, {"dedup_sort", &c.DedupSort}, {"incremental", &c.Cursor},
		{"row_key", &c.RowKey}, {"parent_key", &c.ParentKey}, {"root_key", &c.RootKey},
		{"x-valid-from", &c.ValidFrom}, {"x-valid-to", &c.ValidTo}, {"x-row-version", &c.RowVersion},
		{"x-active-record-timestamp", &c.ActiveRecord},
	}
}

// MarshalJSON writes dlt's form of a column.
func (c *Column) MarshalJSON() ([]byte, error) {
	return object(c.Extra).with(c.fields()).text(), nil
}

// UnmarshalJSON reads dlt's form of a column.
func (c *Column) UnmarshalJSON(data []byte) error {
	*c = Column{}
	stored, err := readObject(data)
	if err != nil {
		return err
	}
	err = stored.take(c.fields())
	c.Extra = stored.orNil()
	return err
}

// negated is a flag that is stored as its opposite.
type negated bool

func (n *negated) MarshalJSON() ([]byte, error) { return json.Marshal(!bool(*n)) }

func (n *negated) UnmarshalJSON(data []byte) error {
	stored := true
	err := json.Unmarshal(data, &stored)
	*n = negated(!stored)
	return err
}

// storedContract is written as one word where that says it all.
type storedContract Contract

func (c *storedContract) MarshalJSON() ([]byte, error) {
	if c.Tables == c.Columns && c.Tables == c.DataType {
		return json.Marshal(c.Tables)
	}
	return json.Marshal(Contract(*c))
}

func (c *storedContract) UnmarshalJSON(data []byte) error { return (*Contract)(c).UnmarshalJSON(data) }
