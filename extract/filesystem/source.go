package filesystem

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/internal/window"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/reuse"
)

// source is an extract.Source and an extract.InPlace.
type source struct {
	config  *Config
	host    extract.Host
	store   blobstore.Store            // nil until openStore
	windows *reuse.Pool[window.Window] // the worker's buffers, which outlive a job
	warned  map[string]bool
}

func newSource(config *Config, host extract.Host) *source {
	windows, _ := host.Shared("filesystem.windows", func() any { return new(reuse.Pool[window.Window]) }).(*reuse.Pool[window.Window])
	return &source{config: config, host: host, windows: windows, warned: map[string]bool{}}
}

// Resources validates them all. Open does not, since every resource's jobs call it.
func (s *source) Resources(context.Context) ([]extract.Resource, error) {
	if err := s.config.Validate(); err != nil {
		return nil, fault.Config.Wrap(err)
	}
	resources := make([]extract.Resource, len(s.config.Resources))
	for i, r := range s.config.Resources {
		resources[i] = r.over(s.config.ResourceDefaults).Resource
	}
	return resources, nil
}

func (s *source) Close() error { return nil }

func (s *source) resource(name string) (Resource, error) {
	for _, r := range s.config.Resources {
		if r.Name == name {
			return r.over(s.config.ResourceDefaults), nil
		}
	}
	return Resource{}, fault.Config.Errorf("the source has no resource %q", name)
}

// openStore must succeed before s.store is used.
func (s *source) openStore(ctx context.Context) (err error) {
	if s.store == nil {
		s.store, err = s.host.Bucket(ctx, s.config.BucketURL, s.config.Credentials)
	}
	return err
}

// name is what messages call a key: a path as the user would write it, or a URL.
func (s *source) name(key string) string {
	if strings.Contains(s.config.BucketURL, "://") {
		return s.store.URL(key)
	}
	return filepath.Join(s.config.BucketURL, key)
}

// formVersion is the version of what this package stores: partitions,
// references, checkpoints and state.
const formVersion = 2

// versioned is embedded in each stored form.
type versioned struct {
	Version int `json:"v"`
}

func current() versioned { return versioned{formVersion} }

// decode reads a stored form, unless a newer barge wrote it.
func decode[T any](data json.RawMessage) (form T, err error) {
	var v versioned
	err = json.Unmarshal(data, &v)
	if err == nil && v.Version > formVersion {
		return form, fault.Refused.Errorf("the filesystem source's data has version %d, but this barge reads only %d; upgrade it", v.Version, formVersion)
	}
	if err = json.Unmarshal(data, &form); err != nil {
		return form, fault.Data.Wrap(fmt.Errorf("the filesystem source's stored data is damaged: %w", err))
	}
	return form, nil
}
