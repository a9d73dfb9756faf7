package jsonscan

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// AppendCompact appends v without white space or needless escapes. Numbers keep
// their digits and keys their order.
func AppendCompact(dst []byte, v Value) []byte {
	switch v.Kind() {
	case String:
		return appendRespelled(dst, v)
	case Array, Object:
		raw := v.Raw()
		dst = append(dst, raw[0])
		first := len(dst)
		for m := range v.Members() {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			if v.Kind() == Object {
				dst = append(AppendString(dst, m.Key()), ':')
			}
			dst = AppendCompact(dst, m)
		}
		return append(dst, raw[len(raw)-1])
	case Float:
		return appendNumber(dst, v.Raw())
	default:
		return append(dst, v.Raw()...)
	}
}

func appendRespelled(dst []byte, v Value) []byte {
	if v.node.marks&escaped == 0 {
		return append(dst, v.Raw()...)
	}
	var scratch []byte
	return AppendString(dst, v.Text(&scratch))
}

// AppendKey starts the next member of the object that dst ends in.
func AppendKey[T string | []byte](dst []byte, key T) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(AppendString(dst, key), ':')
}

// Canonical writes the text that dlt hashes for a value: compact, with sorted
// keys and one spelling for each double. Its zero value is ready for use.
type Canonical struct {
	// Untag leaves out the type tags of dlt's typed JSON.
	Untag bool

	members []member // a stack, shared by nested objects
}

type member struct {
	key   []byte
	value Value
}

// Append appends the canonical text of v.
func (c *Canonical) Append(dst []byte, v Value) []byte {
	switch v.Kind() {
	case Object:
		return c.AppendObject(dst, v, nil)
	case Array:
		dst = append(dst, '[')
		first := len(dst)
		for m := range v.Members() {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			dst = c.Append(dst, m)
		}
		return append(dst, ']')
	case String:
		if c.Untag {
			var scratch []byte
			_, text := CutTag(v.Text(&scratch))
			return AppendString(dst, text)
		}
		return appendRespelled(dst, v)
	case Float:
		if f, ok := v.Float64(); ok && !isNonFinite(v.Raw()) {
			return AppendFloat(dst, f)
		}
		return appendNumber(dst, v.Raw())
	}
	return append(dst, v.Raw()...)
}

// AppendObject is Append for an object, less the members whose keys omit accepts.
func (c *Canonical) AppendObject(dst []byte, v Value, omit func(key []byte) bool) []byte {
	base := len(c.members)
	for m := range v.Members() {
		if key := m.Key(); omit == nil || !omit(key) {
			c.members = append(c.members, member{key, m})
		}
	}
	members := c.members[base:]
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	dst = append(dst, '{')
	for i, m := range members {
		if i+1 < len(members) && bytes.Equal(m.key, members[i+1].key) {
			continue // the last of equal keys counts
		}
		dst = c.Append(AppendKey(dst, m.key), m.value)
	}
	c.members = c.members[:base]
	return append(dst, '}')
}

// AppendFloat spells a finite double as dlt's JSON does: 1.0, 0.00001, 1e-7, 1e+16.
func AppendFloat(dst []byte, f float64) []byte {
	if abs := math.Abs(f); abs != 0 && (abs < 1e-5 || abs >= 1e16) {
		dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
		if n := len(dst); dst[n-4] == 'e' && dst[n-2] == '0' {
			dst = append(dst[:n-2], dst[n-1])
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendString appends text as a JSON string, escaping only what it must.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(append(dst, text[start:i]...), '\\')
		start = i + 1
		if short := bytes.IndexByte([]byte("\"\\\b\f\n\r\t"), c); short >= 0 {
			dst = append(dst, `"\bfnrt`[short])
		} else {
			dst = append(dst, 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
