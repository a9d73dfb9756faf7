package chunk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/schema"
)

var _ extract.Sink = (*Sink)(nil)

// attempt is a sink, and what it has announced.
type attempt struct {
	*Sink
	t      testing.TB
	store  blobstore.Store
	events []jobs.Extracted
}

func newAttempt(t testing.TB, config Config) *attempt {
	a := &attempt{t: t}
	var err error
	a.store, err = folder.Open(t.TempDir())
	a.must(err)
	config.Objects = objects.NewWriter(a.store, jobs.ID{Run: "r"})
	config.Listed = func(name string) (Resource, bool) {
		return Resource{Owner: Owner{Name: name}, Selected: name != "unselected"}, true
	}
	config.Bind = func(r extract.Resource) (Resource, error) {
		return Resource{Owner: Owner{r.Name, &r.Hints}, Selected: true}, nil
	}
	config.Announce = func(e jobs.Extracted) error {
		a.events = append(a.events, e)
		return nil
	}
	a.Sink = NewSink(t.Context(), config)
	return a
}

func (a *attempt) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// finish returns all chunks, having checked their numbers.
func (a *attempt) finish() (chunks []jobs.Chunk) {
	last, err := a.Finish()
	a.must(err)
	a.events = append(a.events, last)
	for seq, event := range a.events {
		if event.Seq != seq || event.First != a.config.First+len(chunks) {
			a.t.Errorf("event %d is %+v, after %d chunks", seq, event, len(chunks))
		}
		chunks = append(chunks, event.Chunks...)
	}
	return chunks
}

// records lists each record of chunks with its table, origin and line.
func (a *attempt) records(chunks []jobs.Chunk) (all []string) {
	for _, c := range chunks {
		a.must(Read(a.t.Context(), a.store, c.Key, func(owner Owner, p extract.Piece) error {
			if owner.Declared != nil {
				owner.Name = owner.Declared.TableName
			}
			all = append(all, describe(owner.Name, p)...)
			return nil
		}))
	}
	return all
}

func describe(table string, p extract.Piece) (records []string) {
	note := func(after int64, record string) {
		records = append(records, fmt.Sprint(table, p.Tagged, p.Origin.Name, ":", p.Origin.Line+after, " ", record))
	}
	if p.Batch != nil {
		for row := range p.Batch.NumRows() {
			note(row, p.Batch.Column(0).ValueStr(int(row)))
		}
	}
	var scanner jsonscan.Scanner
	scanner.Reset(p.JSON)
	for record, err := scanner.Next(); err == nil; record, err = scanner.Next() {
		note(countLines(p.JSON[:record.Offset()]), string(record.Raw()))
	}
	return records
}

func numbers(n int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.BinaryTypes.String}}, nil))
	for i := range n {
		builder.Field(0).(*array.StringBuilder).Append(strconv.Itoa(i))
	}
	return builder.NewRecordBatch()
}

func randomPiece(random *rand.Rand) extract.Piece {
	p := extract.Piece{Lines: random.IntN(2) == 0, Tagged: random.IntN(4) == 0, Origin: extract.Origin{Name: "in", Line: 1 + random.Int64N(3)}}
	if random.IntN(4) == 0 {
		p.Batch = numbers(10).NewSlice(3, 3+random.Int64N(7))
		return p
	}
	records, gaps := []string{`{"a":"}\n{"}`, `12`, `"x y"`, `[{}]`}, []string{"\n", "\r\n", "\n\n"}
	if !p.Lines {
		records, gaps = append(records, "{\n\"b\":\n1}"), append(gaps, " ")
	}
	for range random.IntN(5) {
		p.JSON = append(p.JSON, gaps[random.IntN(len(gaps))]+records[random.IntN(len(records))]...)
	}
	return p
}

func TestEveryRecordComesBackInOrderWithItsOrigin(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		a := newAttempt(t, Config{Size: 1 << random.IntN(12), First: 7})
		tables := map[string]string{"a": "a", "b": "b"}
		var want []string
		for i := range 12 {
			name, piece := []string{"a", "b"}[random.IntN(2)], randomPiece(random)
			if random.IntN(5) == 0 {
				tables[name] = fmt.Sprint("t", i)
				a.must(a.Declare(extract.Resource{Name: name, Hints: schema.Hints{TableName: tables[name]}}))
			}
			a.must(a.Write(name, piece))
			a.must(a.Write("unselected", piece))
			want = append(want, describe(tables[name], piece)...)
		}
		if got := a.records(a.finish()); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
		}
	}
}

func TestChunksAreAboutTheSizeAskedFor(t *testing.T) {
	const size = 10_000
	for name, piece := range map[string]extract.Piece{
		"lines":  {JSON: bytes.Repeat([]byte("{\"a\":1}\n"), 30_000), Lines: true},
		"values": {JSON: bytes.Repeat([]byte(`{"a":12}`), 30_000)},
		"rows":   {Batch: numbers(30_000)},
	} {
		a := newAttempt(t, Config{Size: size})
		a.must(a.Write("a", piece))
		chunks := a.finish()
		for _, c := range chunks[:len(chunks)-1] {
			if c.Size < size || c.Size > 2*size+size/10 {
				t.Errorf("%s: a chunk has %d bytes", name, c.Size)
			}
		}
		if n := len(a.records(chunks)); n != 30_000 || len(chunks) < 10 {
			t.Errorf("%s: %d records in %d chunks", name, n, len(chunks))
		}
	}
}

func TestARecordLargerThanAnyChunkComesBackWhole(t *testing.T) {
	a := newAttempt(t, Config{Size: 1 << 20})
	record := `"` + strings.Repeat("x", MaxSize+1000) + `"`
	a.must(a.Write("t", extract.Piece{JSON: []byte(record), Lines: true}))
	if got := a.records(a.finish()); len(got) != 1 || !strings.HasSuffix(got[0], record) {
		t.Errorf("%d records came back, or one that has changed", len(got))
	}
}

func TestABatchWithoutRowsIsKept(t *testing.T) {
	a := newAttempt(t, Config{Size: 1})
	a.must(a.Write("a", extract.Piece{Batch: numbers(0)}))
	var columns []string
	a.must(Read(t.Context(), a.store, a.finish()[0].Key, func(_ Owner, p extract.Piece) error {
		columns = append(columns, p.Batch.ColumnName(0))
		return nil
	}))
	if !slices.Equal(columns, []string{"n"}) {
		t.Errorf("columns are %v", columns)
	}
}

func read[T any](a *attempt, key string) *T {
	value, err := objects.Read[T](a.t.Context(), a.store, key, Version)
	a.must(err)
	return value
}

func TestAResumablePartitionAnnouncesExactlyWhatCameBeforeACheckpoint(t *testing.T) {
	a := newAttempt(t, Config{Size: 20, Resumable: true})
	for page := 1; page <= 40; page++ {
		a.must(a.Write("a", extract.Piece{JSON: bytes.Repeat([]byte("{}\n"), page%13), Lines: true}))
		a.must(a.SetState([]byte(strconv.Itoa(page)), "page"))
		a.must(a.Checkpoint(fmt.Appendf(nil, "%d", page)))
	}
	if len(a.events) < 10 {
		t.Fatalf("there are %d events", len(a.events))
	}
	page, written, announced := 0, 0, 0
	for _, event := range a.events {
		at := read[Checkpoint](a, event.Checkpoint).At
		for string(at) != strconv.Itoa(page) {
			page++
			written += page % 13
		}
		announced += len(a.records(event.Chunks))
		if state := read[Notes](a, event.Notes).State; announced != written || len(state) != 1 || !bytes.Equal(state[0].Value, at) {
			t.Fatalf("at page %d, %d of %d records and the state %v are announced", page, announced, written, state)
		}
	}
}

func TestReferencesAndPartitionsShareObjects(t *testing.T) {
	const n = 2000
	a := newAttempt(t, Config{Size: 100})
	for i := range n {
		a.must(a.Ref("a", []byte(strconv.Itoa(i)), 100))
		a.must(a.Spawn(extract.Partition{Spec: []byte(strconv.Itoa(i)), Resumable: i >= n/2}))
	}
	chunks := a.finish()
	for _, i := range []int{0, n / 3, n - 1} {
		if c := chunks[i]; !c.InPlace || !InPlace(c.Key) || string(read[Refs](a, c.Key).Refs[c.Ref].Ref) != strconv.Itoa(i) {
			t.Errorf("chunk %d is %+v", i, c)
		}
	}
	spawned := 0
	for _, event := range a.events {
		for _, row := range event.Spawned {
			if first := read[Partitions](a, row.Key).Partitions[row.First]; string(first.Spec) != strconv.Itoa(spawned) || row.Resumable != (spawned >= n/2) {
				t.Errorf("after %d partitions comes %+v", spawned, row)
			}
			spawned += row.Count
		}
	}
	if spawned != n || len(a.events) > n/10 {
		t.Errorf("%d partitions came in %d events", spawned, len(a.events))
	}
}

func TestStateChangesKeepTheOrderOfTheirLastCalls(t *testing.T) {
	a := newAttempt(t, Config{Size: 1})
	a.must(a.SetState([]byte("1"), "a", "b"))
	a.must(a.SetState(nil, "a"))
	a.must(a.SetState([]byte("null"), "a", "b"))
	a.finish()
	got, _ := json.Marshal(read[Notes](a, a.events[0].Notes).State)
	if want := `[{"path":["a"]},{"path":["a","b"],"value":null}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTooManyChunksAreRefused(t *testing.T) {
	a := newAttempt(t, Config{Size: 1, First: maxChunks - 1})
	if err := a.Write("a", extract.Piece{JSON: []byte("1 2")}); err == nil || !strings.Contains(err.Error(), "--chunk-size") {
		t.Errorf("Write gives %v", err)
	}
	a = newAttempt(t, Config{Size: 100, First: maxChunks - 1})
	a.must(a.Write("a", extract.Piece{JSON: []byte("1 2")}))
	a.finish()
}

func sealed(t testing.TB) []byte {
	a := newAttempt(t, Config{Size: 100})
	a.must(a.Write("a", extract.Piece{JSON: []byte(`{"a":1}`)}))
	data, err := blobstore.ReadAll(t.Context(), a.store, a.finish()[0].Key)
	a.must(err)
	return data
}

func TestANewerChunkIsRefused(t *testing.T) {
	data := sealed(t)
	data[len(magic)]++
	if _, _, err := unseal("key", data); err == nil || !strings.Contains(err.Error(), "upgrade the worker") {
		t.Errorf("unseal gives %v", err)
	}
}

func FuzzDamageIsNoticed(f *testing.F) {
	whole := sealed(f)
	for i := range whole {
		f.Add(uint(i), byte(1), uint(0))
	}
	f.Add(uint(0), byte(0), uint(1))
	f.Fuzz(func(t *testing.T, at uint, flip byte, cut uint) {
		data := bytes.Clone(whole)
		data[at%uint(len(data))] ^= flip
		data = data[:uint(len(data))-cut%uint(len(data))]
		if _, _, err := unseal("key", data); (err == nil) != bytes.Equal(data, whole) {
			t.Errorf("unseal(%q) gives %v", data, err)
		}
	})
}
