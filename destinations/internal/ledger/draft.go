package ledger

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/destinations/internal/rebase"
	"github.com/bargehq/barge/internal/codec/isotime"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/together"
	"github.com/bargehq/barge/schema"
)

// planner plans one commit, as often as others commit first.
type planner struct {
	*Ledger
	load   destinations.Load
	change destinations.Change
	rows   Rows
	// tables is the edit of rows, which holds as of the entry last.
	tables *Edit

	last, next entry
	now        time.Time
	// previous is the newest version of the schema, and schema the one to follow it.
	previous   rowFile
	schema     *schema.Schema
	schemaHash string // in hex, as file names have it
	// states are those of the pipeline, oldest first.
	states []rowFile
	// newRows are the rows for dlt's tables, by the names under which they are to be staged.
	newRows map[string]any
}

// draft stages the plan of the commit, and returns the entry that would follow last with it.
func (p *planner) draft(ctx context.Context, last entry) (entry, error) {
	load, change := p.load, p.change
	if err := p.advance(ctx, last); err != nil {
		return entry{}, err
	}
	p.now = latest(time.Now(), change.At).UTC().Truncate(time.Microsecond)
	p.next = entry{
		Version: plainVersion, Number: last.Number + 1, Load: load,
		Plan:    "plan-" + rand.Text(), // twins of this call have plans of their own
		Latest:  latest(last.Latest, p.loadTime()),
		Tables:  slices.Compact(slices.Sorted(slices.Values(slices.Concat(change.Tables, change.Truncate, change.Drop)))),
		Schemas: map[string]string{},
	}
	maps.Copy(p.next.Schemas, last.Schemas)
	p.newRows = map[string]any{}
	edits, err := p.plan(ctx)
	if err != nil {
		return entry{}, err
	}
	if p.tables.Swap != nil {
		p.next.Version = swapVersion
	}
	p.next.edits = edits
	return p.next, p.stagePlan(ctx, load, p.next.Plan, edits, p.newRows)
}

// advance keeps the edit of the tables unless an entry since has touched one. To
// make it again, a load of many tables might take longer than a busy pipeline
// leaves between its commits, and would never get a turn.
func (p *planner) advance(ctx context.Context, last entry) error {
	isOwn := func(table string) bool {
		_, found := slices.BinarySearch(p.next.Tables, table)
		return found
	}
	for number := p.last.Number + 1; number <= last.Number && p.tables != nil; number++ {
		passed, err := p.readEntry(ctx, number)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(passed.Tables, isOwn) {
			p.tables = nil
		}
	}
	p.last = last
	return nil
}

func (p *planner) loadTime() time.Time {
	at, _ := isotime.LoadID(p.load.ID)
	return at
}

// plan orders a commit: the schema, the rows, the state, and last the load.
func (p *planner) plan(ctx context.Context) (plan, error) {
	err := together.Do(func() error { return p.rebase(ctx) }, func() error { return p.checkState(ctx) })
	if err != nil {
		return nil, err
	}
	if err := p.editTables(ctx); err != nil {
		return nil, err
	}
	version, err := p.version(ctx)
	if err != nil {
		return nil, err
	}
	done := p.add(schema.LoadsTable, []string{p.schema.Name, p.load.ID}, loadRow{
		LoadID: p.load.ID, SchemaName: p.schema.Name, InsertedAt: p.now.Format(timeLayout), SchemaHash: p.schema.Hash,
	})
	return plan{version, *p.tables, p.state(), done}, p.checkID(ctx, done)
}

func (p *planner) editTables(ctx context.Context) error {
	if err := p.rows.Check(p.schema); err != nil || p.tables != nil {
		return err
	}
	tables, err := p.rows.Edit(ctx)
	if err != nil {
		return err
	}
	p.tables = &tables
	return p.checkID(ctx, tables)
}

// rebase works out the schema to store, beside what other loads have stored.
func (p *planner) rebase(ctx context.Context) (err error) {
	name := p.change.Schema.Name
	var text []byte
	p.previous, text, err = p.newestSchema(ctx, p.last, name)
	if err != nil {
		return err
	}
	if p.previous.key != "" {
		p.next.Schemas[name] = p.previous.stamp
	}
	p.schema, err = rebase.Schema(p.change, text)
	if err != nil {
		return err
	}
	hash, err := base64.StdEncoding.DecodeString(p.schema.Hash)
	if err != nil {
		return fmt.Errorf("hash of schema %q: %w", name, err)
	}
	p.schemaHash = hex.EncodeToString(hash)
	return nil
}

func (p *planner) version(ctx context.Context) (Edit, error) {
	s := p.schema
	if p.previous.hash == p.schemaHash {
		return Edit{}, nil
	}
	text, err := json.Marshal(s)
	if err != nil {
		return Edit{}, err
	}
	at := latest(p.now, justAfter(p.previous.at), justAfter(p.last.Latest))
	p.next.Latest = latest(p.next.Latest, at)
	edit := p.add(schema.VersionTable, []string{s.Name, stamp(at), p.schemaHash}, versionRow{
		Hash: s.Hash, SchemaName: s.Name, Version: s.Version, EngineVersion: schema.EngineVersion,
		InsertedAt: at.Format(timeLayout), Schema: string(text),
	})
	if len(p.change.Drop) == 0 {
		return edit, nil
	}
	// dlt stores no schema that it finds among the old ones, and after a drop
	// the schema may well grow back into one of those.
	old, err := p.rowFiles(ctx, schema.VersionTable, s.Name, "")
	edit.Delete = keys(old)
	return edit, err
}

// checkState refuses a new state that does not follow the stored one.
func (p *planner) checkState(ctx context.Context) (err error) {
	if p.change.State == nil {
		return nil
	}
	p.states, err = p.rowFiles(ctx, schema.StateTable, p.load.Pipeline, "")
	if err != nil {
		return err
	}
	was, err := p.readState(ctx, newest(p.states))
	if err != nil {
		return err
	}
	if was == nil {
		was = &destinations.State{}
	}
	if was.Hash != p.change.StateWas {
		return fault.Refused.Errorf("%w; run the pipeline again", destinations.ErrStateMoved)
	}
	return nil
}

func (p *planner) state() Edit {
	state, states := p.change.State, p.states
	if state == nil {
		return Edit{}
	}
	// The newest state is the one with the greatest stamp, and this load may have
	// started from the state of one with a later id.
	own := p.load.ID
	if previous := newest(states).at; !p.loadTime().After(previous) {
		own = stamp(justAfter(previous))
	}
	edit := p.add(schema.StateTable, []string{p.load.Pipeline, own, p.schemaHash}, stateRow{
		Version: state.Version, EngineVersion: state.EngineVersion, Pipeline: p.load.Pipeline, State: state.Packed,
		CreatedAt: p.now.Format(timeLayout), Hash: state.Hash, LoadID: p.load.ID,
	})
	edit.Delete = keys(states[:max(0, len(states)+1-keptStates)])
	return edit
}

// checkID refuses to write over the files of a load that began in the same microsecond.
func (p *planner) checkID(ctx context.Context, edit Edit) error {
	if p.loadTime().After(p.last.Latest) {
		return nil
	}
	looks, ctx := errgroup.WithContext(ctx)
	looks.SetLimit(Parallelism)
	for key := range edit.Add {
		looks.Go(func() error {
			if taken, err := p.exists(ctx, p.root+key); !taken {
				return err
			}
			return fault.Refused.Errorf("another load with the id %s has written %s; %w", p.load.ID, p.store.URL(p.root+key), fault.ErrNewRun)
		})
	}
	return looks.Wait()
}

// add makes row the file of table whose name has these parts.
func (p *planner) add(table string, parts []string, row any) Edit {
	key, staged := table+"/"+strings.Join(parts, separator)+extension, p.next.Plan+table
	p.newRows[staged] = row
	return Edit{Add: map[string]string{key: staged}}
}

func justAfter(at time.Time) time.Time { return at.Truncate(time.Microsecond).Add(time.Microsecond) }
