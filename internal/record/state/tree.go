package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/bargehq/barge/internal/codec/jsonscan"
)

// Resources is the key under which a source's state holds that of each resource.
const Resources = "resources"

const incremental = "incremental"

// CursorPath is where a source's state holds a cursor.
func CursorPath(resource, cursorPath string) []string {
	return []string{Resources, resource, incremental, cursorPath}
}

// CursorPaths lists the cursor_path of each cursor that a source's state holds for a resource.
func (t Tree) CursorPaths(resource string) []string { return t.Keys(Resources, resource, incremental) }

// Tree is a JSON object whose numbers keep their digits.
type Tree map[string]any

// ParseTree reads an object. No text gives an empty one.
func ParseTree(text json.RawMessage) (Tree, error) {
	if len(text) == 0 {
		return Tree{}, nil
	}
	value, err := decode(text)
	if err != nil {
		return nil, err
	}
	tree, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("state must be a JSON object")
	}
	return tree, nil
}

func decode(text json.RawMessage) (value any, err error) {
	if _, err := jsonscan.Parse(text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// Get returns the value at a path of keys, or nil. Keys are sorted and strings
// spelled as in the text that dlt hashes.
func (t Tree) Get(path ...string) json.RawMessage {
	value := t.find(path)
	if value == nil {
		return nil
	}
	text, _ := json.Marshal(value) // a tree holds only what was decoded from JSON
	parsed, err := jsonscan.Parse(text)
	if err != nil { // nested too deep to respell, and valid all the same
		return text
	}
	return jsonscan.AppendCompact(nil, parsed)
}

// Keys returns the sorted keys of the object at a path.
func (t Tree) Keys(path ...string) []string {
	object, _ := t.find(path).(map[string]any)
	return slices.Sorted(maps.Keys(object))
}

// Set replaces the value at a path, making the objects above it. Nil deletes.
func (t Tree) Set(value json.RawMessage, path ...string) error {
	if len(path) == 0 {
		whole, err := ParseTree(value)
		if err == nil {
			clear(t)
			maps.Copy(t, whole)
		}
		return err
	}
	if value == nil {
		t.Delete(path...)
		return nil
	}
	decoded, err := decode(value)
	if err == nil {
		t.branch(path[:len(path)-1])[path[len(path)-1]] = decoded
	}
	return err
}

// Delete removes the value at a path of one key or more.
func (t Tree) Delete(path ...string) {
	object, _ := t.find(path[:len(path)-1]).(map[string]any)
	delete(object, path[len(path)-1])
}

// isEmpty reports whether the tree holds nothing but objects.
func (t Tree) isEmpty() bool {
	for _, value := range t {
		if object, ok := value.(map[string]any); !ok || !Tree(object).isEmpty() {
			return false
		}
	}
	return true
}

func (t Tree) find(path []string) any {
	var value any = map[string]any(t)
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// branch returns the object at a path, which it makes if need be.
func (t Tree) branch(path []string) Tree {
	for _, key := range path {
		object, ok := t[key].(map[string]any)
		if !ok {
			object = map[string]any{}
			t[key] = object
		}
		t = object
	}
	return t
}
