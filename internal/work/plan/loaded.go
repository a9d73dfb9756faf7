package plan

import (
	"slices"

	"github.com/bargehq/barge/schema"
)

// loadedTables lists the tables in s that each selected resource has loaded rows into, and still fills.
func (p *Plan) loadedTables(s *schema.Schema) map[string][]*schema.Table {
	byResource, children := map[string][]*schema.Table{}, map[string][]*schema.Table{}
	for _, table := range s.Tables {
		switch {
		case !table.SeenData:
		case table.Parent != "":
			children[table.Parent] = append(children[table.Parent], table)
		default:
			byResource[table.Resource] = append(byResource[table.Resource], table)
		}
	}
	loaded := map[string][]*schema.Table{}
	for _, r := range p.Resources {
		if !r.Loads {
			continue
		}
		tables := slices.DeleteFunc(byResource[r.Name], func(root *schema.Table) bool { return p.hasLeft(r.Resource, root) })
		own := s.Table(p.tableOf(r.Name, r.Hints))
		if own != nil && own.SeenData && own.Resource != r.Name {
			tables = append(tables, own)
		}
		for i := 0; i < len(tables); i++ {
			tables = append(tables, children[tables[i].Name]...)
		}
		loaded[r.Name] = tables
	}
	return loaded
}

func (p *Plan) unreflected(s *schema.Schema) map[string][]string {
	names := map[string][]string{}
	for _, r := range p.Resources {
		table := s.Table(p.tableOf(r.Name, r.Hints))
		isEmptied := r.WriteDisposition.Disposition == schema.Replace
		if r.Reflected == nil || table == nil || !table.SeenData || isEmptied || slices.Contains(p.Truncate, table.Name) {
			continue
		}
		for _, c := range table.Typed() {
			if c.SourceType == "" {
				names[r.Name] = append(names[r.Name], c.Name)
			}
		}
	}
	return names
}
