package normalize

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/codec/columnar"
	"github.com/bargehq/barge/internal/codec/vector"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/record/proposal"
	"github.com/bargehq/barge/schema"
)

const defaultMaxColumns = 10_000

func (n *Normalizer) maxColumns() int {
	return min(cmp.Or(n.job.Capabilities.MaxColumns, defaultMaxColumns), defaultMaxColumns)
}

// table is the rows that a chunk has for one table.
type table struct {
	def *schema.Table
	// root is the table whose disposition this one follows; it may be itself.
	root *table
	// parent is the table of the first row that it was nested in.
	parent string
	rows   int
	held   int // about the bytes that they take
	ids    *idSeries

	columns  map[string]*column // every name that was asked for
	typed    []*column          // in the table's order
	folded   map[string]*column // typed, by the name that the destination sees
	required []*column
	// requiredOfRecord leaves out the links that every row gets. A row gets rootID only if a root is passed down.
	requiredOfRecord []*column
	links
	// position is set for a merge. A nested row takes the lastPosition of its root.
	position     *vector.Vector
	lastPosition uint64
	hardDelete   *column
	// rank is the column that picks one of a merge's duplicates.
	rank *column

	contract schema.Contract
	can      destinations.Capabilities
	// typeAtStart has the columns at the run's start; known says that it had data then.
	typeAtStart map[string]schema.DataType
	known       bool

	inherited int // how many of typed the schema had
	undone    []*schema.Column
	// assumed has the types that decided the fate of a value, as the chunk first saw them.
	assumed []*schema.Column
	// mustExist asks for a batch even without rows.
	mustExist bool

	// Stamps tell whether the current record or row has been here.
	recordStamp, listStamp             int
	rowsBeforeRecord, heldBeforeRecord int
	list                               int   // its place among the lists of the stamped row
	walked                             *site // whose rows a walk has written last
}

// links are the columns that barge fills.
type links struct{ id, loadID, parentID, listIdx, rootID *column }

func (t *table) nested() bool { return t.def.Parent != "" }

// table returns the table of that name. A new one is nested in parent.
func (n *Normalizer) table(name string, parent *table) (*table, error) {
	if t := n.tables[name]; t != nil {
		return t, nil
	}
	def, err := n.definition(name, parent)
	if err != nil {
		return nil, err
	}
	t := &table{def: def, columns: map[string]*column{}, folded: map[string]*column{}, typeAtStart: map[string]schema.DataType{}}
	t.root, t.contract = t, cmp.Or(def.Contract, n.draft.Contract())
	if t.nested() && parent != nil {
		t.root, t.contract = parent.root, cmp.Or(def.Contract, parent.contract)
	}
	t.can = n.job.Capabilities.Of(t.root.def.Format)
	if start := n.job.Start.Table(name); start != nil {
		t.known = start.SeenData || n.job.Adopted && start.Settled()
		for _, c := range start.Columns {
			t.typeAtStart[c.Name] = c.Type
		}
	}
	t.ids = n.idSeries(name)
	n.openColumns(t)
	if t.root.def.Disposition == schema.Merge {
		t.position = n.vector(name, schema.Position, arrow.PrimitiveTypes.Int64)
	}
	n.tables[name] = t
	n.opened = append(n.opened, t)
	return t, nil
}

// Capabilities returns what holds for a table whose batch is being handed over.
func (n *Normalizer) Capabilities(table string) destinations.Capabilities { return n.tables[table].can }

func (n *Normalizer) definition(name string, parent *table) (*schema.Table, error) {
	def := n.draft.Find(name)
	switch {
	case def == nil:
		def = &schema.Table{Name: name, Parent: parent.def.Name}
		return def, n.define(def)
	case def.Name != name:
		return nil, caseClash("tables", def.Name, name)
	}
	return def, nil
}

// define puts a table that is new to the schema into the draft.
func (n *Normalizer) define(def *schema.Table) error {
	if len(n.draft.Tables) >= proposal.MaxTables {
		return fault.Data.Errorf("table %q would pass the limit of %d tables; keep nested data as JSON with max_table_nesting, or dispatch by a field with fewer values", def.Name, proposal.MaxTables)
	}
	n.draft.Set(def)
	return nil
}

func caseClash(what, one, other string) error {
	return fault.Data.Errorf("%s %q and %q collide: they differ only in case, which the destination ignores; rename one, or use naming: snake_case", what, one, other)
}

func (n *Normalizer) openColumns(t *table) {
	for _, def := range t.def.Columns {
		c := t.column(def.Name)
		c.hint = def
		if def.Type != "" {
			n.addColumn(t, c, def)
		}
		c.findsRows = findsRows(t.def, def)
		// Whether a value has given it a type yet depends on the chunks, so that cannot count.
		if def.NotNull || c.findsRows {
			t.required = append(t.required, c)
		}
		if def.HardDelete {
			t.hardDelete = c
		}
		if def.DedupSort != "" && t.def.Disposition == schema.Merge {
			t.rank = c
		}
	}
	t.inherited = len(t.typed)
	t.links = links{t.column(schema.ID), t.column(schema.LoadID), t.column(schema.Parent), t.column(schema.ListIdx), t.column(schema.Root)}
	t.id.generated, t.loadID.generated = true, !t.nested()
	t.parentID.generated, t.listIdx.generated, t.rootID.generated = t.nested(), t.nested(), t.nested()
	t.requiredOfRecord = slices.DeleteFunc(slices.Clone(t.required), func(c *column) bool { return c.generated && c != t.rootID })
}

// truncate forgets the rows from row on.
func (t *table) truncate(row int) {
	t.rows = row
	for _, c := range t.typed {
		c.values.Truncate(row)
	}
	if t.position != nil {
		t.position.Truncate(row)
	}
}

// free lets go of the memory of a table that has no rows.
func (t *table) free() {
	for _, c := range t.typed {
		c.values.Free()
	}
	if t.position != nil {
		t.position.Free()
	}
}

// flush hands the table's rows over as a batch.
func (n *Normalizer) flush(t *table) error {
	isWanted := t.rows > 0 || t.mustExist
	if !isWanted || len(t.typed) == 0 || n.fault != nil {
		return nil
	}
	for _, c := range t.typed {
		n.limitPrecision(t, c)
	}
	hasValues := slices.ContainsFunc(t.typed, func(c *column) bool { return c.values.Len() > 0 })
	isKept := t.can.Format == destinations.LakeParquet && !n.job.Trial
	everyColumn := !hasValues || isKept
	var (
		fields []arrow.Field
		arrays []arrow.Array
	)
	add := func(name string, values *vector.Vector) {
		column := n.arrayOf(t, values)
		fields = append(fields, arrow.Field{Name: name, Type: column.DataType(), Nullable: true})
		arrays = append(arrays, column)
	}
	for _, c := range t.typed {
		if everyColumn || c.values.Len() > 0 {
			add(c.name, c.values)
		}
	}
	if t.position != nil {
		add(schema.Position, t.position)
	}
	err := n.put(t.def.Name, array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(t.rows)))
	t.ids.tail += uint32(t.rows)
	t.truncate(0)
	n.charge(t, -t.held)
	t.mustExist = false
	return err
}

func (n *Normalizer) arrayOf(t *table, values *vector.Vector) arrow.Array {
	if n.job.Runs && t.can.Format != destinations.Arrow && values.IsSparse(t.rows) {
		return values.Runs(t.rows)
	}
	return values.Array(t.rows)
}

// closeTables flushes every table and notes what it added to the schema.
func (n *Normalizer) closeTables() error {
	for _, t := range n.opened {
		isSparse := t.batchSize() > 2*t.held
		if err := n.flush(t); err != nil {
			return err
		}
		if isSparse {
			n.shrink(t) // its nulls were never charged
		}
		change := Change{Table: &schema.Table{Name: t.def.Name, Parent: cmp.Or(t.parent, t.def.Parent)}, Undone: t.undone, Assumed: t.assumed}
		for i, c := range t.typed {
			n.reportLosses(t, c)
			n.reportVariant(t, c)
			if i >= t.inherited {
				change.Table.Columns = append(change.Table.Columns, c.def)
			} else if c.def != c.hint {
				change.Widened = append(change.Widened, c.def)
			}
		}
		if len(change.Table.Columns)+len(change.Undone)+len(change.Assumed) > 0 {
			n.changes = append(n.changes, change)
			n.draft.Apply(change, n.maxColumns())
		}
	}
	n.opened = nil
	clear(n.tables)
	clear(n.routes)
	return nil
}

// addColumn makes c the table's last column.
func (n *Normalizer) addColumn(t *table, c *column, def *schema.Column) {
	n.setType(t, c, def, n.vector(t.def.Name, c.name, columnar.Type(def)))
	t.typed = append(t.typed, c)
	t.folded[n.draft.Fold(c.name)] = c
}

func (n *Normalizer) setType(t *table, c *column, def *schema.Column, values *vector.Vector) {
	c.setType(def, t.timeDigits(def), values)
	if t.guards(c) {
		c.direct = indirect
	}
}

// timeDigits returns the digits of a second that the destination keeps in such a column.
func (t *table) timeDigits(def *schema.Column) int {
	if t.can.MaxZonedPrecision > 0 && def.Zoned() {
		return t.can.MaxZonedPrecision
	}
	return cmp.Or(t.can.MaxTimePrecision, 6)
}
