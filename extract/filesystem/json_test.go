package filesystem_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/filesystem"
	"github.com/bargehq/barge/internal/fault"
)

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	check(t, err)
	check(t, w.Close())
	return packed.String()
}

func zstdPacked(t *testing.T, text string) string {
	t.Helper()
	w, err := zstd.NewWriter(nil)
	check(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	return encoded
}

func numberedLines(n int) (text string, records []string) {
	for i := range n {
		records = append(records, fmt.Sprintf(`{"id":%d,"hash":"%x"}`, i, uint64(i)*0x9e3779b97f4a7c15))
	}
	return strings.Join(records, "\n") + "\n", records
}

func TestJSONInAnyLayoutGivesTheSameRecords(t *testing.T) {
	const a, b = `{"id":1,"s":"é,]\"["}`, `{"id":2,"l":[1,{"x":[]}]}`
	const prettyB = "{\n  \"id\": 2,\n  \"l\": [\n    1,\n    {\n      \"x\": []\n    }\n  ]\n}"
	lines := a + "\n" + b + "\n"
	for _, tt := range []struct{ name, file, content string }{
		{"lines", "a.jsonl", lines},
		{"no final line break", "a.jsonl", a + "\n" + b},
		{"CRLF and blank lines", "a.ndjson", "\r\n" + a + "\r\n\r\n  \r\n" + b + "\r\n\r\n"},
		{"byte order mark", "a.jsonl", "\ufeff" + lines},
		{"UTF-16LE", "a.jsonl", utf16(t, unicode.LittleEndian, lines)},
		{"UTF-16BE array", "a.json", utf16(t, unicode.BigEndian, "["+a+","+b+"]")},
		{"lines named json", "a.JSON", lines},
		{"no extension", "a", lines},
		{"pretty after a line", "a.jsonl", a + "\n" + prettyB + "\n"},
		{"pretty without indentation", "a.jsonl", strings.ReplaceAll(a+"\n"+prettyB, "  ", "")},
		{"concatenated", "a.json", a + b},
		{"array", "a.json", "[" + a + "," + b + "]"},
		{"pretty array", "a.json", "\ufeff[\r\n  " + a + "\r\n  ,\r\n" + prettyB + "\r\n]\r\n"},
		{"array named jsonl", "a.jsonl", "[" + a + ",\n" + b + "]\n"},
		{"an array a page", "a.json", "[" + a + "]\n[]\n[" + b + "]"},
		{"gzip", "a.jsonl.gz", gzipped(t, lines)},
		{"gzip in two members", "a.jsonl.gz", gzipped(t, lines[:9]) + gzipped(t, lines[9:])},
		{"gzip without its extension", "a.json", gzipped(t, "["+a+","+b+"]")},
		{"unpacked under its old name", "a.jsonl.gz", lines},
		{"zstd", "a.jsonl.zst", zstdPacked(t, "\ufeff"+lines)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := newLoader(t, filesystem.Resource{}, tt.file, tt.content)
			for _, l.chunkSize = range chunkSizes {
				l.expect(a, b)
			}
			l.config.BucketURL, l.stdin = "-", strings.NewReader(tt.content)
			l.expect(a, b)
		})
	}
}

func TestLinesOfArraysAreRecords(t *testing.T) {
	newLoader(t, filesystem.Resource{}, "a.jsonl", "[1,2]\n[3]\n5\n").expect("[1,2]", "[3]", "5")
}

func TestBadJSONFailsWithFileAndLine(t *testing.T) {
	for _, tt := range []struct{ name, content, want string }{
		{"missing comma", "[\n{},\n{}\n{}]", "a.json, line 4: a comma is missing"},
		{"doubled comma", "[{},\n,{}]", "a.json, line 2: the array has a comma with no item"},
		{"leading comma", "[,{}]", "line 1: the array has a comma with no item"},
		{"trailing comma", "[{},\n]", "line 2: the array's last item"},
		{"commas without brackets", "{\n},\n{}", "line 2: a comma between records"},
		{"unclosed array", "[{},\r\n{}\r\n", "line 2: the file ends before its array is closed"},
		{"cut inside a record", "[{},\n{\"a\":\n[1", "line 2: the record that starts here never ends"},
		{"unclosed string", "[{},\n{\n\"a\":\"b}\n]", "line 3: invalid JSON: a string is not closed"},
		{"comment", "// data\n[]", "line 1: JSON has no comments"},
		{"stray bracket", "[{}]\n]", `line 2: invalid JSON: a record cannot start with "]"`},
		{"workbook", "PK\x03\x04....", "Excel workbook"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := newLoader(t, filesystem.Resource{}, "a.json", tt.content)
			for _, l.chunkSize = range chunkSizes {
				l.expectFault(fault.Data, tt.want)
			}
		})
	}
}

func TestAnyChunkSizeSharesOutEachRecordOnceWithItsLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	var records []string
	var lines []int64
	for line := int64(1); text.Len() < 900<<10; {
		record, err := json.Marshal(map[string]any{"n": []any{len(records), map[string]any{}}, "s": strings.Repeat("}\n{", random.IntN(300))})
		check(t, err)
		if len(records) == 200 {
			record = []byte(`"` + strings.Repeat("long ", 30_000) + `"`)
		}
		records, lines = append(records, string(record)), append(lines, line)
		written := bytes.NewBuffer(record)
		if random.IntN(5) == 0 {
			written = new(bytes.Buffer)
			check(t, json.Indent(written, record, "", []string{"", " "}[random.IntN(2)]))
		}
		written.WriteString([]string{"\n", "\r\n", " \n\n\t\n  "}[random.IntN(3)])
		line += int64(bytes.Count(written.Bytes(), []byte("\n")))
		text.Write(written.Bytes())
	}
	l := newLoader(t, filesystem.Resource{}, "a.jsonl", "\ufeff"+text.String())
	for _, l.chunkSize = range []int64{1, 701, 4096, 100_000, 350_000} {
		l.expect(records...)
		if !slices.Equal(l.lines, lines) {
			t.Errorf("chunk size %d: the records' lines are wrong", l.chunkSize)
		}
		if l.copied > 0 || l.refs < 3 {
			t.Errorf("chunk size %d: %d pieces were copied and %d read in place", l.chunkSize, l.copied, l.refs)
		}
	}
}

func TestATruncatedCompressedFileFails(t *testing.T) {
	text, _ := numberedLines(20_000)
	for name, packed := range map[string]string{"a.jsonl.gz": gzipped(t, text), "a.jsonl.zst": zstdPacked(t, text)} {
		for _, size := range []int{6, len(packed) / 2, len(packed) - 1} {
			newLoader(t, filesystem.Resource{}, name, packed[:size]).expectFault(fault.Data, name, "truncated")
		}
	}
	packed := []byte(gzipped(t, text))
	packed[len(packed)-6] ^= 1
	newLoader(t, filesystem.Resource{}, "a.jsonl.gz", string(packed)).expectFault(fault.Data, "a.jsonl.gz, line 20001", "damaged")
}

func TestAFileThatChangesDuringTheRunFails(t *testing.T) {
	text, _ := numberedLines(100)
	for name, content := range map[string]string{
		"a.jsonl": text, "a.csv": "a,b\n" + strings.Repeat("1,2\n", 100), "a.parquet": numberedParquet(t, 100, 10),
	} {
		for _, size := range chunkSizes {
			l := newLoader(t, filesystem.Resource{}, name, content)
			l.chunkSize = size
			l.beforeRead = func() { check(t, os.Truncate(l.path(name), 8)) }
			l.expectFault(fault.Data, name, "changed during the run")

			l.write(name, content)
			l.beforeRead = func() { check(t, os.Remove(l.path(name))) }
			l.expectFault(fault.Data, name, "removed during the run")

			l.write(name, content)
			l.beforeRead = nil
			if check(t, l.run()); len(l.records) != 100 {
				t.Errorf("%s: running again gave %d records", name, len(l.records))
			}
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	p[0] = byte(e)
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
	return len(p), nil
}

func TestARecordAboveTheLimitIsRefused(t *testing.T) {
	for _, tt := range []struct{ format, start string }{
		{"jsonl", "{}\n{}\n\""}, {"json", "[{},\n{},\n\""}, {"csv", "a\n1\n\""},
	} {
		l := newLoader(t, filesystem.Resource{Format: tt.format})
		l.config.BucketURL, l.stdin = "-", io.MultiReader(strings.NewReader(tt.start), endless('x'))
		l.expectFault(fault.Data, "standard input, line 3", "128 MiB")
	}
	l := newLoader(t, filesystem.Resource{}, "a.jsonl", "{}\n{}\n\"")
	check(t, os.Truncate(l.path("a.jsonl"), 2*extract.MaxRecordSize))
	l.expectFault(fault.Data, "a.jsonl, line 3", "128 MiB")
}
