package cursor

import (
	"bytes"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/schema"
)

// maxBoundary is how many records at a cursor's newest value its state remembers.
const maxBoundary = 100_000

// form is one of dlt's two kinds of hash, named by its length in bytes.
type form int

const (
	// long is what every dlt reads, and so what barge writes. dlt wrote it before 1.29.
	long form = 15
	// short spells timestamps as microseconds. dlt cannot read a mix of the two.
	short form = 9
)

// boundary knows the records that were loaded at a cursor's stored value.
type boundary struct {
	key []string
	// merges says that a record counts as loaded only while its content is the same.
	merges bool
	loaded map[string]bool
	form   form
}

func newBoundary(hints schema.Hints, stored json.RawMessage) (*boundary, error) {
	b := &boundary{key: hints.PrimaryKey, merges: hints.WriteDisposition.Disposition == schema.Merge, form: long}
	if own := hints.Incremental.PrimaryKey; own != nil {
		b.key = own
	}
	var hashes []string
	if stored != nil {
		if err := json.Unmarshal(stored, &hashes); err != nil {
			return nil, fmt.Errorf("its stored %s cannot be read: %w", hashesKey, err)
		}
	}
	isLong := func(hash string) bool { return len(hash) == base64.RawStdEncoding.EncodedLen(int(long)) }
	if len(hashes) > 0 && !slices.ContainsFunc(hashes, isLong) {
		b.form = short
	}
	b.loaded = make(map[string]bool, len(hashes))
	for _, hash := range hashes {
		b.loaded[hash] = true
	}
	return b, nil
}

// capacity is the number of hashes that maxBoundary records have.
func (b *boundary) capacity() int {
	perRecord := 0
	if len(b.key) == 1 {
		perRecord = 2
	} else if len(b.key) > 1 {
		perRecord = 1
	}
	if b.merges || len(b.key) == 0 {
		perRecord++
	}
	return maxBoundary * perRecord
}

// hasher computes dlt's hashes of records.
type hasher struct {
	*boundary
	canonical     jsonscan.Canonical
	scanner       jsonscan.Scanner
	text, scratch []byte
	hashes        []string
}

// isLoaded reports whether a record at the stored value was loaded by an earlier run.
func (h *hasher) isLoaded(record jsonscan.Value, tagged bool) bool {
	if len(h.loaded) == 0 {
		return false
	}
	hashes := h.hash(record, tagged, h.form)
	if h.merges {
		return h.loaded[hashes[len(hashes)-1]]
	}
	return slices.ContainsFunc(hashes, func(hash string) bool { return h.loaded[hash] })
}

// byContent reports whether a record is known by its content alone, and would be appended twice if that changed.
func (b *boundary) byContent() bool { return len(b.key) == 0 && !b.merges }

// hash returns the hashes of a record's key, then that of its content if it is
// needed. They are valid until the next call.
func (h *hasher) hash(record jsonscan.Value, tagged bool, f form) []string {
	if tagged {
		h.scratch = appendUntagged(h.scratch[:0], record, f)
		record, _ = h.scanner.Parse(h.scratch) // a respelling of valid JSON
	}
	h.hashes = h.hashes[:0]
	if h.spellKey(record) {
		h.add(h.text, f)
		if len(h.key) == 1 { // dlt hashes "id" and ["id"] apart, and barge cannot know which it is given
			h.add(h.text[1:len(h.text)-1], f)
		}
	}
	if h.merges || len(h.hashes) == 0 {
		h.text = h.canonical.Append(h.text[:0], record)
		h.add(h.text, f)
	}
	return h.hashes
}

// spellKey leaves the record's key in h.text as a list, if it has all of it.
func (h *hasher) spellKey(record jsonscan.Value) bool {
	h.text = append(h.text[:0], '[')
	for _, name := range h.key {
		part, ok := record.Get(name)
		if !ok {
			return false
		}
		h.text = append(h.canonical.Append(h.text, part), ',')
	}
	h.text[len(h.text)-1] = ']'
	return len(h.key) > 0
}

func (h *hasher) add(text []byte, f form) {
	h.hashes = append(h.hashes, base64.RawStdEncoding.EncodeToString(sha3.SumSHAKE128(text, int(f))))
}

// appendUntagged turns typed JSON into the plain JSON that dlt hashes in a form.
func appendUntagged(dst []byte, v jsonscan.Value, f form) []byte {
	raw, copied := v.Raw(), 0
	if v.Kind() == jsonscan.String {
		return appendUntaggedText(dst, v.Text(new([]byte)), f)
	}
	for member := range v.Members() {
		start := member.Offset() - v.Offset()
		dst = appendUntagged(append(dst, raw[copied:start]...), member, f)
		copied = start + len(member.Raw())
	}
	return append(dst, raw[copied:]...)
}

func appendUntaggedText(dst, content []byte, f form) []byte {
	tag, content := jsonscan.CutTag(content)
	if tag != jsonscan.TagDatetime {
		return jsonscan.AppendString(dst, content)
	}
	if at, ok := parseInstant(content); ok && f == short {
		return strconv.AppendInt(dst, at.Time().UnixMicro(), 10)
	}
	if local, isUTC := bytes.CutSuffix(content, []byte("+00:00")); isUTC {
		return jsonscan.AppendString(dst, string(local)+"Z")
	}
	return jsonscan.AppendString(dst, content)
}
