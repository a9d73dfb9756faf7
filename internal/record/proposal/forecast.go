package proposal

import (
	"reflect"
	"slices"

	"github.com/bargehq/barge/schema"
)

// Foresee adds to s what a chunk is likely to add once it is normalized against s,
// going by a proposal that does not hold. Like Merge, it leaves a shallow copy of s alone.
func Foresee(s *schema.Schema, p *Proposal, foldsCase bool) (changed bool) {
	d := NewDraft(s, foldsCase)
	for _, change := range p.Changes {
		if !change.Hinted {
			change = Change{Table: d.news(change.Table)}
		}
		d.Apply(change, p.MaxColumns)
	}
	s.Tables = d.Tables
	return d.changed
}

// news keeps the inferred columns that the draft lacks. A variant is none: it may stem from a wrong type.
func (d *Draft) news(inferred *schema.Table) *schema.Table {
	var known map[string]*schema.Column
	if old := d.Find(inferred.Name); old != nil {
		known = d.byName(old.Typed())
	}
	news := *inferred
	news.Columns = slices.DeleteFunc(slices.Clone(news.Columns), func(c *schema.Column) bool {
		return c.Variant || known[d.Fold(c.Name)] != nil
	})
	return &news
}

// CameTrue reports whether merged has all that was foreseen. A chunk that was normalized
// against the forecast is then as good as one that had an earlier state of merged.
func CameTrue(forecast, merged *schema.Schema) bool {
	d := NewDraft(merged, false)
	for _, foreseen := range forecast.Tables {
		table := d.Find(foreseen.Name)
		if table == nil || table != foreseen && !d.covers(table, foreseen) {
			return false
		}
	}
	return true
}

func (d *Draft) covers(table, foreseen *schema.Table) bool {
	columns := d.byName(table.Columns)
	for _, c := range foreseen.Columns {
		if !reflect.DeepEqual(c, columns[c.Name]) {
			return false
		}
	}
	rest := *table
	rest.Columns = foreseen.Columns
	return reflect.DeepEqual(&rest, foreseen)
}
