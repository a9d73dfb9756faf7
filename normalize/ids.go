package normalize

import (
	"bytes"
	"crypto/sha3"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/codec/vector"
	"github.com/bargehq/barge/normalize/internal/scalar"
	"github.com/bargehq/barge/schema"
)

// The sizes of a row id before and after base64, as in dlt.
const (
	idBytes = 10
	idSize  = 14
)

// identity is what the id of a root row is made from.
type identity uint8

const (
	byPosition identity = iota
	byKey               // upsert, insert-only and cdc
	byContent           // scd2, where the id is the row's version
)

func identityOf(t *table) (identity, []*column) {
	switch t.def.Strategy {
	case schema.Upsert, schema.InsertOnly, schema.CDC:
		key := slices.DeleteFunc(slices.Clone(t.required), func(c *column) bool { return !c.hint.PrimaryKey })
		slices.SortFunc(key, func(a, b *column) int { return strings.Compare(a.name, b.name) })
		return byKey, key
	case schema.SCD2:
		if t.id.hint != nil && t.id.hint.RowVersion {
			return byContent, nil
		}
	}
	return byPosition, nil
}

// lineage is what a row takes from those above it.
type lineage struct {
	parent, root []byte
	index        int64
	// stable says that another load would give the parent the same id, so that
	// it must give the children the same too.
	stable  bool
	deleted bool
}

// ids makes the row ids of one chunk.
type ids struct {
	loadID []byte
	series map[string]*idSeries // by table
	hash   *sha3.SHAKE
	hashed []byte
}

// idSeries is a chunk's ids by position in one table. Each is a hash of the load and the table, to which the
// partition, the chunk and the row's number are added. So no two of a table are equal, and a chunk gets the same
// ones each time. Unless a sum wraps they also rise, which spares a database the sorting for their index.
type idSeries struct {
	start [8]byte
	// tail is the last four bytes of the id of the table's first row that is not flushed.
	tail uint32
}

// The digits of base64 in the order of their bytes. The last of an id holds only
// two bits, and a strict decoder takes no other than these four for it.
const (
	digits     = "+/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	lastDigits = "AQgw"
)

var risingBase64 = base64.NewEncoding(digits)

func newIDs(job Job) ids {
	return ids{loadID: slices.Grow([]byte(job.LoadID), vector.Short), series: map[string]*idSeries{}, hash: sha3.NewSHAKE128()}
}

// idSeries returns that of a table, which goes on if the chunk closes and opens the table.
func (n *Normalizer) idSeries(table string) *idSeries {
	if n.ids.series[table] == nil {
		sum := sha3.SumSHAKE128([]byte(n.job.Pipeline+"/"+n.job.LoadID+"/"+table), idBytes)
		start := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(sum)+(n.job.place()<<16))[:6]
		n.ids.series[table] = &idSeries{start: [8]byte(risingBase64.AppendEncode(nil, start)), tail: binary.BigEndian.Uint32(sum[6:])}
	}
	return n.ids.series[table]
}

// newID returns the id of the table's next row. It spells the last four bytes itself, since it runs for every row.
func (n *Normalizer) newID(t *table) []byte {
	r := &n.record
	from, tail := len(r.ids), t.ids.tail+uint32(t.rows)
	r.ids = slices.Grow(r.ids, vector.Short)[:from+idSize]
	id := (*[idSize]byte)(r.ids[from:])
	*(*[8]byte)(id[:]) = t.ids.start
	id[8], id[9], id[10], id[11] = digits[tail>>26], digits[tail>>20&63], digits[tail>>14&63], digits[tail>>8&63]
	id[12], id[13] = digits[tail>>2&63], lastDigits[tail&3]
	return r.ids[from:]
}

// hashID is dlt's id for the text in ids.hashed.
func (n *Normalizer) hashID() []byte {
	var id [idBytes]byte
	n.ids.hash.Reset()
	_, _ = n.ids.hash.Write(n.ids.hashed) // a hash never fails
	_, _ = n.ids.hash.Read(id[:])
	start := len(n.record.ids) // the id lasts to the end of its row and those nested in it
	n.record.ids = base64.RawStdEncoding.AppendEncode(n.record.ids, id[:])
	return n.record.ids[start:]
}

// rowID returns the id for a flattened row: its own, one of dlt's hashes, or a new one.
func (n *Normalizer) rowID(s *site, v jsonscan.Value, above *lineage) (id []byte, stable bool) {
	t, r := s.table, &n.record
	if t.id.stamp == r.row {
		if given := r.cells[t.id.cell].field.value; given.Kind() != jsonscan.Null {
			value := scalar.FromJSON(given, r.tagged, &n.scratch)
			id = value.AppendText(nil)
			if len(id) > 0 {
				return id, true
			}
		}
	}
	text := n.ids.hashed[:0]
	switch {
	case t.nested() && above.stable:
		text = append(append(append(text, above.parent...), '_'), t.def.Name...)
		text = strconv.AppendInt(append(text, '_'), above.index, 10)
	case s.identity == byKey:
		text = append(text, '{')
		for _, c := range s.primaryKey {
			if c.stamp == r.row {
				text = n.canonical.Append(jsonscan.AppendKey(text, c.name), r.cells[c.cell].field.value)
			}
		}
		text = append(text, '}')
	case s.identity == byContent && v.Kind() == jsonscan.Object:
		text = n.canonical.AppendObject(text, v, isOwnKey)
	case s.identity == byContent:
		text = append(n.canonical.Append(append(text, `{"value":`...), v), '}')
	default:
		return n.newID(t), false
	}
	n.ids.hashed = text
	return n.hashID(), true
}

func isOwnKey(key []byte) bool { return bytes.HasPrefix(key, []byte("_dlt")) }

// link fills the columns that barge adds to a row, in dlt's order.
func (n *Normalizer) link(t *table, above *lineage, id []byte) error {
	if n.linkDirect(t, above, id) {
		return nil
	}
	if above.root != nil && !t.rootID.has(t.rows) {
		if err := n.setLink(t, t.rootID, above.root); err != nil {
			return err
		}
	}
	if !t.nested() {
		if err := n.setLink(t, t.loadID, n.ids.loadID); err != nil {
			return err
		}
		return n.setLink(t, t.id, id)
	}
	if err := n.setLink(t, t.parentID, above.parent); err != nil {
		return err
	}
	if err := n.set(t, t.listIdx, &scalar.Value{Type: schema.Bigint, Int: above.index}); err != nil {
		return err
	}
	return n.setLink(t, t.id, id)
}

// linkDirect is link for a table whose links exist and take any value. For another it does nothing.
func (n *Normalizer) linkDirect(t *table, above *lineage, id []byte) bool {
	switch hasRoot := above.root != nil; {
	case t.id.direct != directText:
		return false
	case !t.nested():
		if hasRoot || t.loadID.direct != directText {
			return false
		}
		t.loadID.values.SetBytes(t.rows, n.ids.loadID)
	default:
		if t.parentID.direct != directText || t.listIdx.direct != directBigint || hasRoot && t.rootID.direct != directText {
			return false
		}
		if hasRoot {
			t.rootID.values.SetBytes(t.rows, above.root)
		}
		t.parentID.values.SetBytes(t.rows, above.parent)
		t.listIdx.values.Set64(t.rows, uint64(above.index))
	}
	t.id.values.SetBytes(t.rows, id)
	return true
}

func (n *Normalizer) setLink(t *table, c *column, text []byte) error {
	if c.direct == directText {
		c.values.SetBytes(t.rows, text)
		return nil
	}
	if c.def == nil {
		if err := n.create(t, c, schema.Column{Type: schema.Text}); err != nil {
			return err
		}
	}
	return n.set(t, c, &scalar.Value{Type: schema.Text, Bytes: text})
}
