package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// defaultNesting is dlt's limit for a source that sets none.
const defaultNesting = 1000

// settings is the part of a stored schema that guides inference. Its maps and
// slices are replaced, never changed, so that clones can share them.
type settings struct {
	contract  Contract
	overrides map[string]string
	rest      object

	// These are read from rest and stay in it.
	detections []string
	hints      map[string][]pattern
	preferred  []preference
}

type preference struct {
	pattern
	dataType DataType
}

// pattern is a column's name or, after "re:", a regular expression.
type pattern struct{ *regexp.Regexp }

func (p *pattern) UnmarshalText(text []byte) (err error) {
	expression, ok := strings.CutPrefix(string(text), "re:")
	if !ok {
		expression = "^" + regexp.QuoteMeta(expression) + "$"
	}
	if p.Regexp, err = regexp.Compile(expression); err != nil {
		return fmt.Errorf("%w; rewrite the pattern in dlt without look-around or backreferences", err)
	}
	return nil
}

func (s *settings) fields() fields {
	return fields{{"schema_contract", (*storedContract)(&s.contract)}, {"x-naming-overrides", &s.overrides}}
}

func (s *settings) stored() object { return s.rest.with(s.fields()) }

func (s *settings) read(stored object) error {
	s.rest = stored
	var preferred json.RawMessage
	err := firstError(
		stored.take(s.fields()),
		maps.Clone(stored).take(fields{{"detections", &s.detections}, {"default_hints", &s.hints}, {"preferred_types", &preferred}}),
	)
	if err != nil || preferred == nil || string(preferred) == "null" {
		return err
	}
	return eachMember(preferred, func(key string, value json.RawMessage) error {
		var p preference
		err := firstError(p.UnmarshalText([]byte(key)), json.Unmarshal(value, &p.dataType))
		s.preferred = append(s.preferred, p)
		return err
	})
}

// normalizer is the part of a stored schema that guides flattening.
type normalizer struct {
	maxNesting *int
	rootKey    *bool
	// What remains at each level of normalizers.json.config.
	rest, json, config object
}

func (n *normalizer) fields() fields {
	return fields{{"max_nesting", &n.maxNesting}, {"root_key_propagation", &n.rootKey}}
}

func (n *normalizer) stored(naming string) object {
	relational := n.json.with(nil)
	if config := n.config.with(n.fields()); len(config) > 0 || n.config != nil {
		relational["config"] = raw(config)
	}
	return n.rest.with(fields{{"names", &naming}, {"json", &relational}})
}

func (n *normalizer) read(stored object, naming *string) error {
	n.rest = stored
	if err := n.rest.take(fields{{"names", naming}, {"json", &n.json}}); err != nil {
		return err
	}
	if err := n.json.take(fields{{"config", &n.config}}); err != nil {
		return err
	}
	return n.config.take(n.fields())
}

// ApplySource makes h the settings for all tables. What h leaves out goes back
// to its default.
func (s *Schema) ApplySource(h SourceHints) {
	s.settings.contract = h.Contract
	s.normalizer.maxNesting = h.MaxTableNesting
	s.normalizer.rootKey = h.RootKey
}

// MaxNesting returns the levels to flatten in a table that has no limit of its own.
func (s *Schema) MaxNesting() int {
	if s.normalizer.maxNesting == nil {
		return defaultNesting
	}
	return *s.normalizer.maxNesting
}

// Contract returns the contract of tables that have none of their own.
func (s *Schema) Contract() Contract { return s.settings.contract }

// DetectsTimestamps reports whether ISO 8601 text makes a timestamp column.
func (s *Schema) DetectsTimestamps() bool {
	return slices.Contains(s.settings.detections, "iso_timestamp")
}

// PreferredType returns the type that the schema asks for a new column of that
// name to have, or "".
func (s *Schema) PreferredType(name string) DataType {
	for _, p := range s.settings.preferred {
		if p.MatchString(name) {
			return p.dataType
		}
	}
	return ""
}

// NewColumn returns a column with the hints that the schema gives to its name.
// It belongs to no table yet.
func (s *Schema) NewColumn(name string, t DataType) *Column {
	c := &Column{Name: name, Type: t}
	for hint, patterns := range s.settings.hints {
		if slices.ContainsFunc(patterns, func(p pattern) bool { return p.Regexp != nil && p.MatchString(name) }) {
			c.setFlag(hint)
		}
	}
	return c
}

// setFlag turns on a hint by its stored name.
func (c *Column) setFlag(hint string) {
	switch field := c.fields().find(hint).(type) {
	case *bool:
		*field = true
	case nil:
		if hint == "not_null" {
			c.NotNull = true
		} else {
			c.setExtra(hint, true)
		}
	}
}

func (c *Column) setExtra(hint string, value any) {
	c.Extra = object(c.Extra).with(nil)
	c.Extra[hint] = raw(value)
}

// PropagatesRootKey reports whether the tables nested in root get _dlt_root_id.
func (s *Schema) PropagatesRootKey(root string) bool {
	family := s.Family(root)
	return len(family) > 0 && s.propagates(family)
}

func (s *Schema) propagates(family []*Table) bool {
	root := family[0]
	wanted := root.Disposition == Merge && root.Strategy != SCD2
	if s.normalizer.rootKey != nil {
		wanted = *s.normalizer.rootKey && !root.isOwn()
	}
	return wanted || slices.ContainsFunc(family[1:], (*Table).hasRootKey)
}

func (t *Table) hasRootKey() bool {
	return slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.RootKey })
}

// recordPropagation lists the tables that pass on their root key where dlt looks
// for them. It leaves alone what else a dlt user has listed there.
func (s *Schema) recordPropagation() {
	var propagation, listed object
	config := maps.Clone(s.normalizer.config)
	if config.take(fields{{"propagation", &propagation}}) != nil || propagation.take(fields{{"tables", &listed}}) != nil {
		return
	}
	tables, children := object{}, s.children()
	for _, t := range s.Tables {
		if entry, ok := listed[t.Name]; ok {
			tables[t.Name] = entry
		} else if t.Parent == "" && s.propagates(family(t, children)) {
			tables[t.Name] = raw(map[string]string{ID: Root})
		}
	}
	if listed != nil || len(tables) > 0 {
		propagation = propagation.with(fields{{"tables", &tables}})
		s.normalizer.config = config.with(fields{{"propagation", &propagation}})
	}
}
