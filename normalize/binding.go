package normalize

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/arrowjson"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

// binding matches the fields of a batch with the columns of a table.
type binding struct {
	table             *table
	copied, converted []input
	// verbatim inputs hold text that their column must not convert.
	verbatim []input
	inputs   []input
	// required are the table's columns that a row of this batch could leave null.
	required []*column

	withLoadID, withID bool
	givenID            arrow.Array
	hashed             []hashedField // what an id is made from, in name order

	kept []run
}

// input is a field of a batch.
type input struct {
	name   string
	field  arrow.Field
	values arrow.Array
	// asWritten, if set, has the source's text for the values that it has respelled.
	asWritten *array.String
	column    *column
	json      bool
	// times says that its numbers and text stand for times.
	times bool
	// fieldType is the type that the source gives the field, and nil if that was guessed.
	fieldType *schema.Column
}

// run is rows of a batch that follow each other in the table too, from row on.
type run struct{ from, to, row int }

func (b *binding) keep(row int) {
	if last := len(b.kept) - 1; last >= 0 && b.kept[last].to == row {
		b.kept[last].to++
	} else {
		b.kept = append(b.kept, run{row, row + 1, b.table.rows})
	}
}

// finish copies the rows that were kept, and lets go of the columns.
func (b *binding) finish() {
	for _, in := range b.inputs {
		in.column.bound = false
	}
	for _, in := range b.copied {
		for _, r := range b.kept {
			in.column.values.Copy(r.row, in.values, r.from, r.to)
		}
	}
}

func meta(f arrow.Field, key string) string {
	value, _ := f.Metadata.GetValue(key)
	return value
}

func sourceName(f arrow.Field) string { return cmp.Or(meta(f, extract.FieldVariantOf), f.Name) }

func isAsWritten(f arrow.Field) bool { return meta(f, arrowjson.FieldAsWritten) == "true" }

func (n *Normalizer) bind(s *site, piece *extract.Piece) (*binding, error) {
	t := s.table
	b := &binding{table: t, withLoadID: piece.RowIDs || t.loadID.def != nil}
	b.withID = piece.RowIDs || t.id.def != nil || s.identity == byContent
	admitted := t.isAdmitted()
	if admitted && !t.def.SeenData {
		t.mustExist = true
	}

	inputs := n.inputs(s, piece.Batch)
	b.inputs = inputs
	feeders := map[*column]int{}
	for _, in := range inputs {
		in.column.bound = true
		if in.values.NullN() < in.values.Len() {
			feeders[in.column]++
		}
		mayCreate := admitted && !t.guards(in.column)
		if in.column.def == nil && mayCreate {
			if err := n.createTyped(t, in); err != nil {
				return nil, err
			}
		}
	}
	copies := map[*column]bool{}
	for _, in := range inputs {
		isVerbatim := meta(in.field, extract.FieldVerbatim) == "true"
		switch c := in.column; {
		case c == t.id:
			b.withID, b.givenID = true, in.values
		case c == t.loadID:
			b.withLoadID = true
		case in.values.NullN() == in.values.Len():
		case isVerbatim && c.def != nil && c.def.Type != schema.Text:
			b.verbatim = append(b.verbatim, in)
		case feeders[c] == 1 && n.fits(t, in):
			b.copied = append(b.copied, in)
			copies[c] = true
		default:
			b.converted = append(b.converted, in)
		}
	}
	b.required = slices.DeleteFunc(slices.Clone(t.required), func(c *column) bool { return copies[c] })
	b.hashed = hashedFields(s, inputs)
	if !admitted {
		return b, nil
	}
	return b, n.createLinks(b)
}

// inputs finds the column of each field. Of two fields with one name the later
// keeps it, as in a JSON record.
func (n *Normalizer) inputs(s *site, batch arrow.RecordBatch) []input {
	inputs := make([]input, batch.NumCols())
	owners := map[*column]*field{}
	asWritten := map[string]*array.String{}
	for i, values := range slices.Backward(batch.Columns()) {
		source := batch.Schema().Field(i)
		if isAsWritten(source) {
			asWritten[sourceName(source)], _ = values.(*array.String)
			continue
		}
		f := n.named(s, sourceName(source))
		c := f.column
		for owners[c] != nil && owners[c] != f {
			c = n.spareColumn(s.table, c, f)
		}
		owners[c] = f
		inputs[i] = input{name: f.key, field: source, values: values, asWritten: asWritten[sourceName(source)], column: c}
		named := schema.DataType(meta(source, extract.FieldType))
		inputs[i].json, inputs[i].times = named == schema.JSON, named == schema.Timestamp
		if meta(source, extract.FieldGuessed) != "true" {
			inputs[i].fieldType = new(scalar.ColumnFor(source.Type, s.table.can.MaxTimePrecision))
		}
	}
	return slices.DeleteFunc(inputs, func(in input) bool { return in.values == nil })
}

// createTyped makes the column for a field, unless only a value can tell its type.
func (n *Normalizer) createTyped(t *table, in input) error {
	f := in.field
	unsure := meta(f, extract.FieldGuessed) == "true" && in.values.NullN() == in.values.Len()
	if unsure || meta(f, extract.FieldVariantOf) != "" {
		return nil
	}
	typ := scalar.ColumnFor(f.Type, t.can.MaxTimePrecision)
	if in.json {
		typ.Type = schema.JSON
	}
	if typ.Type == schema.Timestamp && in.fieldType != nil {
		typ.MaxPrecision = 9
	}
	// Only microseconds reach the year 9999, so nanoseconds wait for a value that needs them.
	mayGrow := !n.job.Capabilities.FixesScale && evolves(t.contract.DataType) && (in.column.hint == nil || !in.column.hint.Declared)
	if meta(f, arrowjson.FieldUnitByHabit) == "true" && mayGrow {
		typ.Precision = nil
	}
	return n.create(t, in.column, typ)
}

// createLinks makes the id columns of a table that may get no rows.
func (n *Normalizer) createLinks(b *binding) error {
	var wanted []*column
	if b.withLoadID {
		wanted = append(wanted, b.table.loadID)
	}
	if b.withID {
		wanted = append(wanted, b.table.id)
	}
	for _, c := range wanted {
		if c.def == nil {
			if err := n.create(b.table, c, schema.Column{Type: schema.Text}); err != nil {
				return err
			}
		}
	}
	return nil
}

// fits reports whether every value of an input may go into its column as it is.
func (n *Normalizer) fits(t *table, in input) bool {
	c := in.column
	if c.def == nil {
		return false
	}
	isJudgedByRow := t.guards(c) || c == t.hardDelete || c.def.Variant
	lacksValues := (c.def.NotNull || c.findsRows) && in.values.NullN() > 0
	needsQuoting := c.def.Type == schema.JSON && !in.json
	stamps, areStamps := in.values.DataType().(*arrow.TimestampType)
	isRezoned := areStamps && c.watchesZone() && c.def.Zoned() != (stamps.TimeZone != "")
	if isJudgedByRow || lacksValues || needsQuoting || isRezoned {
		return false
	}
	if n.job.Capabilities.RejectsNUL && in.hasNUL() {
		return false
	}
	return c.target.TakesAll(in.values)
}

func (in input) hasNUL() bool {
	text, ok := in.values.(*array.String)
	if !ok {
		return false
	}
	all := text.ValueBytes()
	return bytes.IndexByte(all, 0) >= 0 || in.json && bytes.Contains(all, []byte(`\u0000`))
}

// hashedField is a field with its variants. They are one value, so that a row's
// hash does not depend on which variants the other rows of the batch need.
type hashedField struct {
	name   string
	arrays []arrow.Array
}

// valuesAt returns the array that has the row's value, if any has.
func (f hashedField) valuesAt(row int) arrow.Array {
	for _, values := range slices.Backward(f.arrays[1:]) {
		if values.IsValid(row) {
			return values
		}
	}
	return f.arrays[0]
}

func hashedFields(s *site, inputs []input) []hashedField {
	byName := map[string][]arrow.Array{}
	for _, in := range inputs {
		switch {
		case s.identity == byKey && slices.Contains(s.primaryKey, in.column):
			byName[in.column.name] = append(byName[in.column.name], in.values)
		case s.identity == byContent && !isOwnKey([]byte(in.name)):
			byName[in.name] = append(byName[in.name], in.values)
		}
	}
	var fields []hashedField
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		fields = append(fields, hashedField{name, byName[name]})
	}
	return fields
}
