package normalize

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/drift"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

type routeKey struct{ resource, tableName string }

// route leads the records of a resource to their root tables.
type route struct {
	Resource
	// template is the table's name, in which every second part names a field.
	template []string
	roots    map[string]*site
	// onlyRoot is set, once it is known, if the template names no field.
	onlyRoot *site
	name     []byte
}

func (n *Normalizer) route(resource Resource) (*route, error) {
	key := routeKey{resource.Name, resource.Hints.TableName}
	r := n.routes[key]
	if r != nil && (!resource.Declared || reflect.DeepEqual(r.Hints, resource.Hints)) {
		r.Filter = resource.Filter
		return r, nil
	}
	if r != nil {
		if err := n.closeTables(); err != nil {
			return nil, err
		}
	}
	r = &route{Resource: resource, roots: map[string]*site{}}
	rest := cmp.Or(resource.Hints.TableName, resource.Name)
	for resource.Hints.Dispatches() {
		text, after, _ := strings.Cut(rest, "{")
		field, after, ok := strings.Cut(after, "}")
		if !ok {
			break
		}
		r.template, rest = append(r.template, text, field), after
	}
	r.template = append(r.template, rest)
	n.routes[key] = r
	return r, nil
}

// root returns where a record goes, given a way to read its fields.
func (n *Normalizer) root(r *route, field func(name string) (scalar.Value, bool)) (*site, error) {
	r.name = r.name[:0]
	for i, part := range r.template {
		if i%2 == 0 {
			r.name = append(r.name, part...)
		} else if v, ok := field(part); ok {
			r.name = v.AppendText(r.name)
		} else {
			return nil, badRecord("table_name %q needs the field %q, which is null or missing", r.Hints.TableName, part)
		}
	}
	if s := r.roots[string(r.name)]; s != nil {
		return s, nil
	}
	if strings.TrimSpace(string(r.name)) == "" {
		return nil, badRecord("table_name %q comes out empty", r.Hints.TableName)
	}
	name := string(r.name)
	if !n.job.Adopted {
		name = n.job.Naming.Table(name)
	}
	def := n.draft.Find(name)
	// Hints are refused for a table of the bookkeeping, which the schema may have.
	hasHints := def != nil && def.Name == name && def.Resource != "" && !strings.HasPrefix(name, "_dlt_")
	needsHints := (!hasHints || r.Declared) && n.tables[name] == nil
	isAdopted := n.job.Adopted && def != nil
	if !isAdopted && (needsHints || def.Parent != "") {
		if err := n.applyHints(r.Name, name, r.Hints); err != nil {
			return nil, err
		}
	}
	t, err := n.table(name, nil)
	if err != nil {
		return nil, err
	}
	if t.def.Resource != r.Name && !isAdopted {
		if err := n.checkSharedTypes(t.def, r.Resource); err != nil {
			return nil, err
		}
	}
	n.noteHintedZones(t, r.Hints.Columns)
	levels := n.draft.MaxNesting()
	if t.def.MaxNesting != nil {
		levels = *t.def.MaxNesting
	}
	s := n.newSite(t, "", []string{name}, levels)
	s.passesRoot = n.draft.PropagatesRootKey(name)
	r.roots[string(r.name)] = s
	if len(r.template) == 1 {
		r.onlyRoot = s
	}
	return s, nil
}

// checkSharedTypes refuses a resource whose types would give way to those of the table's other resource.
func (n *Normalizer) checkSharedTypes(t *schema.Table, r Resource) error {
	for _, hint := range r.Hints.Columns {
		c := t.Column(n.job.Naming.Key(hint.Name))
		isTyped := c != nil && c.Type != "" && hint.DataType != ""
		if isTyped && c.Type != hint.DataType {
			return fault.Config.Errorf("table %q: column %q is %s for resource %q, and %s for resource %q; give both the same data_type, or load into two tables",
				t.Name, c.Name, c.Type, t.Resource, hint.DataType, r.Name)
		}
	}
	return nil
}

// applyHints gives hints to a table that only the data has named.
func (n *Normalizer) applyHints(resource, root string, hints schema.Hints) error {
	strategy := cmp.Or(hints.WriteDisposition.Strategy, schema.DeleteInsert)
	if hints.WriteDisposition.Disposition == schema.Merge && !slices.Contains(n.job.Capabilities.Of(hints.TableFormat).Strategies, strategy) {
		return fault.Config.Errorf("table %q: the destination cannot merge in this way; use append or replace", root)
	}
	// Copying only the tables that hints can reach keeps wide dispatch linear.
	hinted, family := n.draft.Schema, n.draft.Family(root)
	hinted.Tables = nil
	for _, t := range n.draft.Tables {
		if strings.HasPrefix(t.Name, root) || slices.Contains(family, t) {
			hinted.Tables = append(hinted.Tables, t.Clone())
		}
	}
	retyped := n.follow(&hinted, resource, root, hints)
	if err := hinted.Apply(resource, root, hints, n.job.Naming); err != nil {
		return fault.Config.Wrap(err)
	}
	for _, t := range hinted.Tables {
		change := Change{Table: t, Hinted: true, Retyped: retyped[t.Name]}
		switch old := n.draft.Find(t.Name); {
		case old == nil:
			if err := n.define(t); err != nil {
				return err
			}
		case old.Name != t.Name:
			return caseClash("tables", old.Name, t.Name)
		case reflect.DeepEqual(old.Clone(), t):
			continue
		case n.tables[t.Name] != nil:
			return errHintsTooLate(t.Name, resource)
		default:
			change.Assumed = slices.DeleteFunc(old.Typed(), isFixed) // or the hints could undo a widening
			keepsTypes := n.draft.Rehint(old, change)
			if !keepsTypes {
				return errHintsTooLate(t.Name, resource)
			}
		}
		n.changes = append(n.changes, change)
	}
	return nil
}

// follow readies the columns of a declared resource for types that have changed since the last run.
func (n *Normalizer) follow(s *schema.Schema, resource, root string, hints schema.Hints) (retyped map[string][]string) {
	if hints.Foreseen == nil {
		return nil
	}
	can := n.job.Capabilities
	follower := drift.Follower{Resource: resource, Hints: hints, Naming: n.job.Naming, Retypes: can.Retypes, FixesScale: can.FixesScale}
	follower.MayRetype = func(table, column string) bool {
		return table == root && slices.ContainsFunc(hints.Foreseen, func(name string) bool { return n.job.Naming.Key(name) == column })
	}
	return follower.Follow(s, root)
}

func errHintsTooLate(table, resource string) error {
	return fault.Config.Errorf("table %q has rows of this load already, so resource %q cannot give it other hints; load into another table", table, resource)
}
