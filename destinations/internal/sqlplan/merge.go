package sqlplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/schema"
)

// Merge plans how a family's batches join the rows that its tables have.
//
// In its statements s is a row of a batch and d a row of a table. Every join is
// on equal keys alone, so that a database can hash the batch or use an index.
type Merge struct {
	// Distinct says that Duplicates found no row, which spares ranking them.
	Distinct bool
	// Keys, if set, stands in for the root's From, and has only its KeyColumns.
	Keys string
	// Matched, if set, names the kept result of Matches.
	Matched string

	p        Planner
	root     *Batch
	nested   []*Batch
	before   Catalog
	strategy schema.Strategy
	at       time.Time
}

// Step is one statement of a merge.
type Step struct {
	// Batch is that of the table that the step changes.
	Batch *Batch
	// SQL is empty if the step adds all rows of Batch as they are, which a
	// destination may have a faster way to do than Planner.Append.
	SQL string
}

// Merge starts the plan for a family that Merges. at is the load's time.
func (p Planner) Merge(family Family, before Catalog, at time.Time) *Merge {
	strategy := cmp.Or(family[0].Table.Strategy, schema.DeleteInsert)
	return &Merge{p: p, root: family[0], nested: family[1:], before: before, strategy: strategy, at: at}
}

// Duplicates selects a row if two records of the batch compete for one row of
// the table. It is empty if they cannot. Keys or the root's From must be set.
func (m *Merge) Duplicates() string {
	if len(m.identity()) == 0 {
		return ""
	}
	return "SELECT 1 FROM " + m.keySource() + " AS s GROUP BY " + m.p.listOf("s.", m.identity()) + " HAVING COUNT(*) > 1 LIMIT 1"
}

// ReadsRows reports whether Steps needs the From of every batch that has files.
func (m *Merge) ReadsRows() bool {
	return m.ranked() || m.deleted() != "" || m.strategy == schema.SCD2 || m.strategy == schema.InsertOnly && !m.root.Empty
}

// Steps returns the merge, in the order in which it must run.
func (m *Merge) Steps() ([]Step, error) {
	switch m.strategy {
	case schema.DeleteInsert:
		return m.deleteInsert()
	case schema.Upsert:
		return m.upsert()
	case schema.InsertOnly:
		return m.insertOnly(), nil
	case schema.SCD2:
		return m.scd2()
	}
	return nil, fault.Config.Errorf("there is no merge strategy %q; use delete-insert, upsert, insert-only or scd2", m.strategy)
}

func (m *Merge) deleteInsert() ([]Step, error) {
	steps, err := m.deleteNested()
	for _, key := range m.matchKeys() {
		steps = append(steps, m.delete(m.root, key, m.replaced(key)))
	}
	return append(steps, m.insertWinners()...), err
}

// upsert updates a row in place, so that it keeps the columns that others added
// and the foreign keys that point at it. Its nested rows are replaced.
func (m *Merge) upsert() ([]Step, error) {
	if len(m.matchKeys()) == 0 {
		return m.insertWinners(), nil
	}
	steps, err := m.deleteNested()
	p := m.p
	assign := func(c *schema.Column) string {
		if slices.Contains(m.root.Columns, c.Name) {
			return p.Quote(c.Name) + " = s." + p.Quote(c.Name)
		}
		return p.Quote(c.Name) + " = NULL"
	}
	key := m.primaryKey()
	values := slices.DeleteFunc(slices.Clone(m.root.Table.Typed()), func(c *schema.Column) bool { return slices.Contains(key, c.Name) })
	sql := "MERGE INTO " + p.Table(m.root.Table.Name) + " AS d USING " + p.guarded(m.winners()) + " AS s ON " + m.p.equal(key)
	unmatched := " WHEN NOT MATCHED"
	if m.deleted() != "" {
		sql += " WHEN MATCHED AND " + m.deleted() + " THEN DELETE"
		unmatched += " AND " + m.alive()
	}
	if len(values) > 0 {
		sql += " WHEN MATCHED THEN UPDATE SET " + join(values, ", ", assign)
	}
	sql += unmatched + " THEN INSERT (" + p.List(m.root.Columns) + ") VALUES (" + p.listOf("s.", m.root.Columns) + ")"
	steps = append(steps, Step{m.root, sql})
	return append(steps, m.insertNested(m.alive())...), err
}

// insertOnly adds the root last, because the nested rows ask what its table has.
func (m *Merge) insertOnly() []Step {
	if len(m.matchKeys()) == 0 {
		return m.insertWinners()
	}
	key := m.primaryKey()
	root := m.insertUnknown(m.root, m.root.Columns, m.p.selectAll(m.root, m.winners()), m.alive(), key, "")
	return append(m.insertNested(m.alive(), "NOT "+m.inTable(m.root, key, "")), root)
}

// insertUnknown adds those rows s of a selection that are wanted, and whose key
// no row d of the table has that meets only.
func (m *Merge) insertUnknown(b *Batch, columns []string, selection, wanted string, key []string, only string) Step {
	if m.p.replay != nil {
		// Delta cannot always read the target of a MERGE in a subquery.
		return Step{b, m.p.replayInsert(b.Table.Name, columns, selection+where(wanted), key, only)}
	}
	return Step{b, m.p.insertFrom(b.Table.Name, columns, selection+where(wanted, "NOT "+m.inTable(b, key, only)))}
}

// insertWinners adds the winning records that are no hard deletes.
func (m *Merge) insertWinners() []Step {
	root := Step{Batch: m.root}
	if m.ranked() || m.alive() != "" {
		root.SQL = m.p.insert(m.root, m.winners(), m.alive())
	}
	return append(m.insertNested(m.alive()), root)
}

// insertNested adds the nested rows of the winning records that meet the conditions.
func (m *Merge) insertNested(conditions ...string) (steps []Step) {
	for _, b := range Family(m.nested).Loaded() {
		step := Step{Batch: b}
		if chosen := m.ofWinners(conditions...); chosen != "" {
			step.SQL = m.p.insert(b, b.From, chosen)
		}
		steps = append(steps, step)
	}
	return steps
}

// ofWinners is true of a nested row s whose record wins and meets the
// conditions, and empty if all do. Ids cannot tell: duplicates may share them.
func (m *Merge) ofWinners(conditions ...string) string {
	if !m.ranked() && where(conditions...) == "" {
		return ""
	}
	position := "s." + m.p.Quote(schema.Position)
	return position + " IN (SELECT " + position + " FROM " + m.winners() + " AS s" + where(conditions...) + ")"
}

// winners is the root's batch with one record of each identity.
func (m *Merge) winners() string {
	if !m.ranked() {
		return m.root.From
	}
	order, eligible := "s."+m.p.Quote(schema.Position)+" DESC", ""
	if m.strategy == schema.InsertOnly {
		// As if each record had come in a run of its own: the first that is not deleted stays.
		order, eligible = "s."+m.p.Quote(schema.Position), m.alive()
	}
	if c := m.hinted(func(c *schema.Column) bool { return c.DedupSort != "" }); c != nil && m.strategy != schema.SCD2 {
		direction := " ASC"
		if c.DedupSort == "desc" {
			direction = " DESC"
		}
		order = "s." + m.p.Quote(c.Name) + direction + " NULLS LAST, " + order
	}
	return fmt.Sprintf("(SELECT * FROM (SELECT s.*, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) AS %s FROM %s AS s%s) AS s WHERE s.%[3]s = 1)",
		m.p.listOf("s.", m.identity()), order, m.p.Quote(m.rankColumn()), m.root.From, where(eligible))
}

// rankColumn is a name that no column of the batch has.
func (m *Merge) rankColumn() string {
	name := "_dlt_rank"
	for slices.ContainsFunc(m.root.Columns, func(c string) bool { return strings.EqualFold(c, name) }) {
		name += "_"
	}
	return name
}

func (m *Merge) ranked() bool { return !m.Distinct && len(m.identity()) > 0 }

// delete removes the rows d of a table that meet a condition, which holds for
// all or none of those that are equal in the key.
func (m *Merge) delete(b *Batch, key []string, condition string) Step {
	if m.p.replay != nil {
		var only string
		if b == m.root {
			only = m.p.earlier()
		}
		return Step{b, m.p.replayChange(b.Table.Name, key, condition, only, "DELETE")}
	}
	return Step{b, "DELETE FROM " + m.p.Table(b.Table.Name) + " AS d" + where(condition)}
}
