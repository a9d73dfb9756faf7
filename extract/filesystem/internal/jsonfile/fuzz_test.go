package jsonfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/internal/window"
)

func open(text string) *window.Window {
	w := new(window.Window)
	w.Reset("in", strings.NewReader(text))
	return w
}

// decodeAll returns the values of text as encoding/json sees them.
func decodeAll(text string) (values []string, err error) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err == io.EOF {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, string(raw))
	}
}

func addSeeds(f *testing.F) {
	f.Helper()
	for _, seed := range []string{
		"{}\n{}\n", "{\n\"a\":\n[\n1\n,\n{}\n]\n}\r\n\n 5\n\"x\"", "{\"a\":1,\n{\"a\":2}\n,\n3", `[1, "]\\", {"a":[{}]}]`, "[1 2]", "[01]", "[1,,2]", "[[1],[2]]",
	} {
		f.Add(seed, uint8(2))
	}
}

// Whatever the text, its ranges and its stream must give the same lines the same
// promise; and valid text must be cut only between values.
func FuzzRangesAgreeWithTheStream(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var lines, values []string
		collect := func(piece extract.Piece) error {
			for line := range bytes.Lines(piece.JSON) {
				if line = bytes.Trim(line, " \t\r\n"); len(line) > 0 {
					lines = append(lines, string(line)+map[bool]string{true: " alone"}[piece.Lines])
				}
			}
			decoded, _ := decodeAll(string(piece.JSON))
			values = append(values, decoded...)
			return nil
		}
		if err := StreamLines(open(text), int(size)+1, collect); err != nil {
			t.Fatal(err)
		}
		streamed := lines
		lines, values = nil, nil
		for offset, length := 0, int(size)+1+len(text)/16; offset < len(text); offset += length {
			r := Range{Offset: int64(offset), Length: int64(length), First: offset == 0}
			if err := r.Read(open(text[offset:]), nil, collect); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(lines, streamed) {
			t.Fatalf("ranges gave %q, the stream %q", lines, streamed)
		}
		if want, err := decodeAll(text); err == nil && !slices.Equal(values, want) {
			t.Fatalf("got %q, want %q", values, want)
		}
	})
}

func TestARangeOfManyStepsGivesEachRecordOnceWithItsLine(t *testing.T) {
	lineAfter := func(text string) int64 { return int64(1 + strings.Count(text, "\n")) }
	r := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var text strings.Builder
		for id := 0; text.Len() < 12*stepSize; id++ {
			long := func(s string) string { return strings.Repeat(s, r.IntN(3*stepSize)) }
			switch r.IntN(20_000) {
			case 0:
				fmt.Fprintf(&text, "{\"id\":%d,\"long\":\"%s\"}\n", id, long("x"))
			case 1:
				text.WriteString(long("\n"))
			case 2:
				fmt.Fprintf(&text, "{\n \"id\": %d,\n \"list\": [%s 0]\n}\r\n", id, long(" 1,\n"))
			default:
				fmt.Fprintf(&text, "{\"id\":%d,\"text\":\"%s\"}\n", id, strings.Repeat("y", r.IntN(80)))
			}
		}
		var got []byte
		for offset, length := 0, stepSize+r.IntN(6*stepSize); offset < text.Len(); offset += length {
			part := Range{Offset: int64(offset), Length: int64(length), First: offset == 0}
			searches := 0
			lineAt := func(offset int64) int64 {
				searches++
				return lineAfter(text.String()[:offset])
			}
			err := part.Read(open(text.String()[offset:]), lineAt, func(piece extract.Piece) error {
				got = append(got, piece.JSON...)
				if r.IntN(3) == 0 {
					return nil
				}
				record := bytes.TrimSpace(piece.JSON)
				line := lineOf(after(piece.Origin, piece.JSON[:skipSpace(piece.JSON, 0)]))
				before, _, _ := strings.Cut(text.String(), string(record))
				if want := lineAfter(before); line != want || searches > 1 {
					t.Fatalf("line %d after %d searches, want %d after one", line, searches, want)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(strings.Fields(string(got)), strings.Fields(text.String())) {
			t.Fatalf("%d bytes gave %d", text.Len(), len(got))
		}
	}
}

func FuzzAnArrayGivesItsItemsOrAnError(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var got []string
		err := StreamValues(open(text), int(size)+1, func(piece extract.Piece) error {
			// What is left to the parser of records counts as found.
			values, err := decodeAll(string(piece.JSON))
			got = append(got, values...)
			return err
		})
		if !strings.HasPrefix(text, "[") {
			return
		}
		var items []json.RawMessage
		if json.Unmarshal([]byte(text), &items) == nil {
			if err != nil || !slices.EqualFunc(got, items, func(a string, b json.RawMessage) bool { return a == string(b) }) {
				t.Fatalf("got %q and error %v, want %q", got, err, items)
			}
		} else if _, invalid := decodeAll(text); invalid != nil && err == nil {
			t.Fatalf("invalid JSON gave %q", got)
		}
	})
}

func TestABrokenLineDoesNotTakeItsNeighbourAlong(t *testing.T) {
	err := StreamLines(open("{\"a\":1,\n{\"a\":2}\n"), 100, func(piece extract.Piece) error {
		if !piece.Lines {
			t.Errorf("%q cannot be skipped by line", piece.JSON)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzSelectionAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"a":{"data":[1]},"data":[{"b":"]"}, 2,[3]],"c":null}`, uint8(3))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		WrappedList([]byte(text), nil)
		var w window.Window
		w.Reset("in", strings.NewReader(text))
		var selected []byte
		_, err := StreamSelected(&w, []string{"data"}, int(size)+1, func(piece extract.Piece) error {
			selected = append(selected, piece.JSON...)
			return nil
		})
		var document map[string]json.RawMessage
		var want []json.RawMessage
		isPlain := strings.Count(text, `"data"`) < 3 && !strings.Contains(text, `\u`) && len(text) < 1000
		if !isPlain || json.Unmarshal([]byte(text), &document) != nil || json.Unmarshal(document["data"], &want) != nil {
			return
		}
		for _, record := range want {
			_, rest, found := bytes.Cut(selected, record)
			if !found || err != nil {
				t.Fatalf("got %q and error %v, want %q", selected, err, want)
			}
			selected = rest
		}
	})
}
