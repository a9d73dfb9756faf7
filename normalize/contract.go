package normalize

import (
	"errors"
	"fmt"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/report"
	"github.com/bargehq/barge/schema"
)

// errDiscardRow drops the row that is being written, and what is nested in it.
var errDiscardRow = errors.New("a contract discards the row")

func evolves(mode schema.Mode) bool { return mode == "" || mode == schema.Evolve }

// guards reports whether a value for c breaches the table's contract. A table
// may grow freely in the run that makes it.
func (t *table) guards(c *column) bool {
	return t.known && !evolves(t.contract.Columns) && t.isNew(c) && !c.generated
}

func (t *table) isNew(c *column) bool {
	_, had := t.typeAtStart[c.name]
	return !had
}

func (t *table) isAdmitted() bool { return t.known || evolves(t.contract.Tables) }

// admit returns an error unless the contract lets t have rows.
func (n *Normalizer) admit(t *table) error {
	if t.isAdmitted() {
		return nil
	}
	if t.contract.Tables != schema.Freeze {
		return errDiscardRow
	}
	return n.frozen(fault.Contract.Errorf(`table %q is new, and schema_contract.tables is "freeze"; leave its data out or set that to "evolve"`, t.def.Name))
}

// breach decides on a value that needs a column which the contract's entity does not allow.
func (n *Normalizer) breach(mode schema.Mode, entity string, t *table, column string) (keep bool, err error) {
	switch mode {
	case schema.DiscardValue:
		n.record.count(&n.result.DiscardedValues)
		return false, nil
	case schema.DiscardRow:
		return false, errDiscardRow
	case schema.Freeze:
		what := "new column"
		if entity == "data_type" {
			what = "a value of another type needs the variant column"
		}
		err = n.frozen(fault.Contract.Errorf(`table %q: %s %q, and schema_contract.%s is "freeze"; correct the data or set that to "evolve"`,
			t.def.Name, what, column, entity))
	}
	return err == nil, err
}

func (n *Normalizer) frozen(err error) error {
	if !n.job.Trial {
		return err
	}
	*n.warning("%s%v", report.ViolationPrefix, err)++
	return nil
}

// hasRequired reports whether the table's last row, which has its links, has a value in each column that needs one.
func (t *table) hasRequired(row int) bool {
	for _, c := range t.requiredOfRecord {
		if !c.has(row) {
			return false
		}
	}
	return true
}

// checkRequired finds a null in a column that allows none, in the row that is
// being written. A row that deletes needs only its keys.
func (n *Normalizer) checkRequired(t *table, required []*column, deletes bool) error {
	for _, c := range required {
		if n.isAlteredKey(c) {
			return n.errAlteredKey(t, c)
		}
		if c.has(t.rows) {
			continue
		}
		isMisfit := c.spilledIn == n.record.row
		role := "column %q is not nullable, and its value"
		switch hint := c.hint; {
		case hint.PrimaryKey:
			role = "primary key %q"
		case deletes, isMisfit && hint.SourceNotNull && !c.findsRows: // which the commit gives up
			continue
		case hint.MergeKey:
			role = "merge key %q"
		}
		subject := fmt.Sprintf(role, c.name)
		if isMisfit {
			return n.misfitError(t, c, fmt.Errorf("table %q: %s is of another type than the column's %s", t.def.Name, subject, c.def.TypeName()))
		}
		if c.findsRows {
			return badRecord("table %q: %s is null or missing, so no merge could find its row again (a processing step can give it a value)", t.def.Name, subject)
		}
		return badRecord("table %q: %s is null or missing", t.def.Name, subject)
	}
	return n.checkRank(t)
}

// deletes reports whether the row that is being written is a hard delete.
func (t *table) deletes() bool {
	c := t.hardDelete
	return c != nil && c.has(t.rows) && (c.def.Type != schema.Bool || c.values.LastBool())
}
