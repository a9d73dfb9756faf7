package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/bargehq/barge/internal/codec/jsonscan"
)

// object is a JSON object whose members are kept as they were read.
type object map[string]json.RawMessage

// fields binds the members of a stored object to pointers into a struct.
type fields []struct {
	key     string
	pointer any
}

// find returns the pointer for a key, or nil.
func (f fields) find(key string) any {
	for _, field := range f {
		if field.key == key {
			return field.pointer
		}
	}
	return nil
}

// take moves the members that fields names out of o. One that holds a zero value
// stays, so that writing it back gives what was read, and so the same hash.
func (o object) take(fields fields) error {
	for _, field := range fields {
		value, ok := o[field.key]
		if !ok {
			continue
		}
		if text, isText := field.pointer.(*json.RawMessage); isText {
			*text = value
		} else if err := json.Unmarshal(value, field.pointer); err != nil {
			return fmt.Errorf("%s: %w", field.key, err)
		}
		if !isZero(field.pointer) {
			delete(o, field.key)
		}
	}
	return nil
}

// with returns a copy of o that also has those of fields that are not zero.
func (o object) with(fields fields) object {
	out := make(object, len(o)+4)
	maps.Copy(out, o)
	for _, field := range fields {
		if !isZero(field.pointer) {
			out[field.key] = raw(field.pointer)
		}
	}
	return out
}

func (o object) orNil() object {
	if len(o) == 0 {
		return nil
	}
	return o
}

func isZero(pointer any) bool { return reflect.ValueOf(pointer).Elem().IsZero() }

// raw encodes a value of this package, none of which can fail to encode.
func raw(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// eachMember calls yield with the members of a JSON object, in their order.
func eachMember(data []byte, yield func(key string, value json.RawMessage) error) error {
	v, err := jsonscan.Parse(data)
	if err != nil {
		return fmt.Errorf("expected an object: %w", err)
	}
	if v.Kind() != jsonscan.Object {
		return errors.New("expected an object")
	}
	for member := range v.Members() {
		if err := yield(string(member.Key()), bytes.Clone(member.Raw())); err != nil {
			return err
		}
	}
	return nil
}

// readObject takes null for an empty object. Package json would be slow here: it checks
// a column's text again at each level of the schema around it.
func readObject(data []byte) (object, error) {
	o := object{}
	if string(bytes.TrimSpace(data)) == "null" {
		return o, nil
	}
	err := eachMember(data, func(key string, value json.RawMessage) error {
		o[key] = value
		return nil
	})
	return o, err
}

// text is the reverse of readObject, with the keys in order.
func (o object) text() []byte {
	out := append(make([]byte, 0, 128), '{') // room for most columns
	for _, key := range slices.Sorted(maps.Keys(o)) {
		out = appendMember(out, key, o[key])
	}
	return append(out, '}')
}

func appendMember(out []byte, key string, value []byte) []byte {
	if len(out) > len("{") {
		out = append(out, ',')
	}
	if len(value) == 0 {
		value = []byte("null")
	}
	return append(append(append(out, raw(key)...), ':'), value...)
}

type named interface{ name() *string }

func (t *Table) name() *string  { return &t.Name }
func (c *Column) name() *string { return &c.Name }

// writeByName encodes items as an object that keeps their order.
func writeByName[T interface {
	named
	json.Marshaler
}](items []T) json.RawMessage {
	out := []byte{'{'}
	for _, item := range items {
		value, err := item.MarshalJSON()
		if err != nil {
			panic(err) // as in raw
		}
		out = appendMember(out, *item.name(), value)
	}
	return append(out, '}')
}

// readByName is the reverse of writeByName.
func readByName[T any, P interface {
	*T
	named
	json.Unmarshaler
}](data json.RawMessage) (items []P, err error) {
	if data == nil {
		return nil, nil
	}
	err = eachMember(data, func(name string, value json.RawMessage) error {
		item := P(new(T))
		if err := item.UnmarshalJSON(value); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		*item.name() = name
		items = append(items, item)
		return nil
	})
	return items, err
}

func byName[T named](items []T) map[string]T {
	index := make(map[string]T, len(items))
	for _, item := range items {
		index[*item.name()] = item
	}
	return index
}

func cloneEach[T interface{ Clone() T }](items []T) []T {
	if items == nil {
		return nil
	}
	clones := make([]T, len(items))
	for i, item := range items {
		clones[i] = item.Clone()
	}
	return clones
}
