package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func decoded(v Value) any {
	switch v.Kind() {
	case Object:
		object := map[string]any{}
		for m := range v.Members() {
			object[string(m.Key())] = decoded(m)
		}
		return object
	case Array:
		list := []any{}
		for m := range v.Members() {
			list = append(list, decoded(m))
		}
		return list
	case String:
		return string(v.Text(new([]byte)))
	case Int, Float:
		return json.Number(v.Raw())
	case Null:
		return nil
	default:
		return v.Kind() == True
	}
}

func standard(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("encoding/json refuses %q: %v", data, err)
	}
	return value
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e+3,true,false,null],"b":{"":"x"}}`, ` [ ] `, `{"a":1,"a":2}`, `"größe 東京 🚢 and more text"`,
		`"\ud83d\udea2 \ud83d \udea2\u0000\/\b"`, `"\u12"`, `"\u+123"`, `01`, `-`, `1.`, `1e`, `{"a" 1}`, `[1,]`, "\"a\nb\"", "\"\xff\"", `nul`,
		`{"a":"text","b": 12, "c":1.5,"d":{"e":"\n","f":7},"g":"last"}`, `{"a":1,}       `, `{"a":12x}       `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > MaxDepth {
			t.Skip()
		}
		v, err := Parse(data)
		if valid := json.Valid(data) && utf8.Valid(data); valid != (err == nil) {
			t.Fatalf("Parse(%q) = %v, but valid is %t", data, err, valid)
		}
		// With room for its nodes, which other records have left dirty, a scanner takes its fast path.
		used := Scanner{strict: true, nodes: slices.Repeat([]node{{marks: 0xff, keyMarks: 0xff}}, len(data))}
		again, errAgain := used.Parse(data)
		if !reflect.DeepEqual(err, errAgain) || err == nil && !slices.Equal(v.s.nodes, again.s.nodes) {
			t.Fatalf("Parse(%q) = %v, but a used scanner differs: %v", data, err, errAgain)
		}
		if err != nil {
			return
		}
		want := standard(t, data)
		if got := decoded(v); !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %#v, want %#v", data, got, want)
		}
		if compact := AppendCompact(nil, v); !reflect.DeepEqual(standard(t, compact), want) {
			t.Errorf("AppendCompact(%q) = %q", data, compact)
		}
	})
}

func TestEveryByteAtEveryPlaceOfAKeyAndAString(t *testing.T) {
	for b := range 256 {
		for place := range 18 {
			text := strings.Repeat("!", place) + string([]byte{byte(b)}) + "# "
			for _, data := range [][]byte{[]byte(`{"` + text + `":"padding"}`), []byte(`["` + text + `","padding"]`), []byte(`"` + text + `"`)} {
				if _, err := Parse(data); (err == nil) != (json.Valid(data) && utf8.Valid(data)) {
					t.Fatalf("Parse(%q) = %v", data, err)
				}
			}
		}
	}
}

func TestFloat64AgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		digits := strconv.FormatUint(random.Uint64()>>random.IntN(64), 10)
		number := digits
		if point := random.IntN(len(digits)); point > 0 {
			number = digits[:point] + "." + digits[point:]
		} else if random.IntN(2) == 0 {
			number = "0." + strings.Repeat("0", random.IntN(6)) + digits
		}
		v, err := Parse([]byte(number))
		if err != nil {
			t.Fatal(err)
		}
		want, _ := strconv.ParseFloat(number, 64)
		if got, ok := v.Float64(); got != want || !ok {
			t.Fatalf("%s is read as %v, want %v", number, got, want)
		}
	}
}

func TestScannerReadsRecordsInTurn(t *testing.T) {
	var s Scanner
	s.Reset([]byte("{\"a\":1}{\"a\":2}\r\n\n 3 \"x\"\n{bad\n[4]"))
	var got []string
	for {
		v, err := s.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			got = append(got, "skipped "+string(s.SkipLine()))
			continue
		}
		got = append(got, string(v.Raw()))
	}
	if want := []string{`{"a":1}`, `{"a":2}`, `3`, `"x"`, `skipped {bad`, `[4]`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, tt := range []struct {
		in, reason string
		offset     int
	}{
		{`{"a":1,}`, "a key in double quotes", 7},
		{` {"a":[1`, "cut short", 1},
		{"{\"a\":\"\xe9\"}", "UTF-8", 6},
		{`{"a":NaN}`, "NaN", 5},
		{strings.Repeat("[", MaxDepth+1), "nest more than 1000", MaxDepth},
	} {
		_, err := Parse([]byte(tt.in))
		if e, ok := errors.AsType[*Error](err); !ok || !strings.Contains(e.Reason, tt.reason) || e.Offset != tt.offset {
			t.Errorf("Parse(%.20q) = %#v, want %q at %d", tt.in, err, tt.reason, tt.offset)
		}
	}
}

func TestCanonicalIsWhatDltHashes(t *testing.T) {
	v, err := Parse([]byte(`{"b":[1e21,1e-5,1e-7,1e15,1.50,-0.0,2],"é":{"z":1,"y":"\u00e9\/\u001f"},"a":1,"a":"\uf0261.5"}`))
	if err != nil {
		t.Fatal(err)
	}
	want := `{"a":"1.5","b":[1e+21,0.00001,1e-7,1000000000000000.0,1.5,-0.0,2],"é":{"y":"é/\u001f","z":1}}`
	if got := (&Canonical{Untag: true}).Append(nil, v); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
