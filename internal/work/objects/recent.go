package objects

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/jobs"
)

// A Recent keeps so many bytes, of objects of at most that size.
const (
	recentBytes   = 4 << 20
	maxRecentSize = 256 << 10
)

// Recent is a store that remembers the small objects which a worker has lately written to a bucket.
// A run's next job often comes to the same worker, and then need not wait to read them.
type Recent struct {
	blobstore.Store

	mu      sync.Mutex
	objects map[string][]byte
	keys    []string // the oldest first
	size    int
}

// NewRecent returns a Recent that knows nothing yet.
func NewRecent(store blobstore.Store) *Recent {
	return &Recent{Store: store, objects: map[string][]byte{}}
}

// NewWriter returns a Writer whose JSON objects r remembers.
func (r *Recent) NewWriter(id jobs.ID) *Writer {
	w := NewWriter(r.Store, id)
	if _, isLocal := r.LocalPath(""); !isLocal {
		w.recent = r
	}
	return w
}

// Open implements blobstore.Store.
func (r *Recent) Open(ctx context.Context, key string, span blobstore.Span) (io.ReadCloser, error) {
	r.mu.Lock()
	data, isKnown := r.objects[key]
	r.mu.Unlock()
	if isKnown && span == (blobstore.Span{}) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return r.Store.Open(ctx, key, span)
}

// keep takes an object that has been stored, and whose bytes nobody changes.
func (r *Recent) keep(key string, data []byte) {
	if len(data) > maxRecentSize {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objects[key], r.keys = data, append(r.keys, key)
	r.size += len(data)
	for r.size > recentBytes {
		oldest := r.keys[0]
		r.size -= len(r.objects[oldest])
		delete(r.objects, oldest)
		r.keys = r.keys[1:]
	}
}
