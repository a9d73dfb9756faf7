// Package state reads and writes a pipeline's state in the form that dlt keeps
// in _dlt_pipeline_state. Whatever barge does not understand is kept.
package state

import (
	"bytes"
	"compress/zlib"
	"crypto/sha3"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
)

// engineVersion is the version of dlt's state that barge reads and writes.
const engineVersion = 4

const (
	versionKey = "_state_version"
	engineKey  = "_state_engine_version"
	hashKey    = "_version_hash"
	schemasKey = "schema_names"
	sourcesKey = "sources"
)

// State is a pipeline's state. Its JSON form is dlt's typed JSON.
type State struct {
	Tree
	// unpacked is the hash of the content that was stored, or empty.
	unpacked string
	version  int
}

// Unpack reads a stored state. Nil gives an empty one.
func Unpack(stored *destinations.State) (*State, error) {
	if stored == nil {
		return &State{Tree: Tree{}}, nil
	}
	switch engine := stored.EngineVersion; {
	case engine > engineVersion:
		return nil, fault.Refused.Errorf("the pipeline's state has engine version %d, and barge knows %d; upgrade barge, or load into another dataset", engine, engineVersion)
	case engine < engineVersion:
		return nil, fault.Refused.Errorf("the pipeline's state has the old engine version %d; run it once with a current dlt, which upgrades it", engine)
	}
	tree, err := inflate(stored.Packed)
	if err != nil {
		return nil, fault.Refused.Errorf("the pipeline's newest state in _dlt_pipeline_state cannot be read: %w; delete that row to go back to the one before; "+
			"what was loaded since then comes again, so if a table appends and the source still has every row, also run once with --refresh drop_data", err)
	}
	s := &State{Tree: tree, version: stored.Version}
	s.unpacked = s.hash()
	return s, nil
}

func inflate(packed string) (Tree, error) {
	compressed, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return nil, err
	}
	r, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return ParseTree(text)
}

// Pack returns the next version to store, or nil if nothing has changed.
func (s *State) Pack() (*destinations.State, error) {
	next := &destinations.State{Version: s.version + 1, EngineVersion: engineVersion, Hash: s.hash()}
	if next.Hash == s.unpacked {
		return nil, nil
	}
	tree := maps.Clone(s.Tree)
	tree[versionKey], tree[engineKey], tree[hashKey] = next.Version, next.EngineVersion, next.Hash
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	_, err := w.Write(tree.Get())
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	next.Packed = base64.StdEncoding.EncodeToString(compressed.Bytes())
	return next, nil
}

func (s *State) hash() string {
	content := maps.Clone(s.Tree)
	for _, key := range []string{versionKey, engineKey, hashKey, "_local"} {
		delete(content, key)
	}
	sum := sha3.Sum256(content.Get())
	return base64.StdEncoding.EncodeToString(sum[:])
}

// MarshalJSON returns the state as it is stored, less the packing.
func (s *State) MarshalJSON() ([]byte, error) { return s.Get(), nil }

// Enroll records what dlt needs to restore a pipeline and one of its schemas.
func (s *State) Enroll(pipeline, dataset, schemaName string) {
	for key, value := range map[string]string{"pipeline_name": pipeline, "dataset_name": dataset, "default_schema_name": schemaName} {
		if s.Tree[key] == nil {
			s.Tree[key] = value
		}
	}
	if names := s.SchemaNames(); !slices.Contains(names, schemaName) {
		s.Tree[schemasKey] = slices.Sorted(slices.Values(append(names, schemaName)))
	}
}

// SchemaNames lists the sources that the pipeline has loaded.
func (s *State) SchemaNames() []string {
	var names []string
	if json.Unmarshal(s.Get(schemasKey), &names) != nil {
		return nil
	}
	return names
}

// Sources lists the sources that have any state.
func (s *State) Sources() []string {
	return slices.DeleteFunc(s.Keys(sourcesKey), func(name string) bool { return s.Source(name).isEmpty() })
}

// Source returns a source's part of the state. Changes to it count after SetSource.
func (s *State) Source(name string) Tree {
	if tree, ok := s.find([]string{sourcesKey, name}).(map[string]any); ok {
		return tree
	}
	return Tree{}
}

// SetSource replaces a source's part of the state.
func (s *State) SetSource(name string, source Tree) {
	if len(source) > 0 || s.Get(sourcesKey, name) != nil {
		s.branch([]string{sourcesKey})[name] = map[string]any(source)
	}
}

// Plain returns typed JSON without its type tags, for people to read.
func Plain(typed json.RawMessage) (json.RawMessage, error) {
	v, err := jsonscan.Parse(typed)
	if err != nil {
		return nil, err
	}
	return (&jsonscan.Canonical{Untag: true}).Append(nil, v), nil
}
