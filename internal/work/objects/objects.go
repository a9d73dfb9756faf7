// Package objects writes and reads what a run's jobs leave for each other.
package objects

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/jobs"
)

// Writer stores the objects of one delivery of a job. It is not safe for concurrent use.
type Writer struct {
	store   blobstore.Store
	prefix  string
	written int
	uploads errgroup.Group
	recent  *Recent // may be nil
}

// A job may leave so many objects, each of at most that size, on their way to a bucket.
const (
	maxUploads    = 8
	maxUploadSize = 12 << 20
)

const jsonSuffix = ".json"

// NewWriter returns a Writer whose keys no other has. They name the attempt, and
// have a random part because one attempt may reach two workers.
func NewWriter(store blobstore.Store, id jobs.ID) *Writer {
	prefix := fmt.Sprintf("runs/%s/%s-t%d-p%d-c%d-a%d-%s", id.Run, id.Stage, id.Try, id.Partition, id.Chunk, id.Attempt,
		strings.ToLower(rand.Text()[:8]))
	w := &Writer{store: store, prefix: prefix}
	w.uploads.SetLimit(maxUploads)
	return w
}

// Put stores data under a new key that ends in a dot and suffix.
func (w *Writer) Put(ctx context.Context, suffix string, data []byte) (key string, err error) {
	key = w.newKey(suffix)
	if err := w.write(ctx, key, data); err != nil {
		return "", err
	}
	return key, nil
}

// Start is Put for a caller who need not wait for a bucket. The key may be given to others only after Wait.
func (w *Writer) Start(ctx context.Context, suffix string, data []byte) (key string, err error) {
	if _, isLocal := w.store.LocalPath(""); isLocal || len(data) > maxUploadSize {
		return w.Put(ctx, suffix, data)
	}
	key, data = w.newKey(suffix), bytes.Clone(data)
	w.uploads.Go(func() error { return w.write(ctx, key, data) })
	return key, nil
}

// Wait returns once all that was started is stored, or has failed.
func (w *Writer) Wait() error { return w.uploads.Wait() }

func (w *Writer) newKey(suffix string) string {
	key := fmt.Sprintf("%s-%d.%s", w.prefix, w.written, suffix)
	w.written++
	return key
}

func (w *Writer) write(ctx context.Context, key string, data []byte) error {
	err := blobstore.WriteAll(ctx, w.store, key, data)
	if fault.NoRoom(err) { // it loses its class, since the coordinator may make room for another attempt
		return fmt.Errorf("%w: %s; make room in it", fault.ErrStoreFull, err.Error())
	}
	if err != nil {
		return fmt.Errorf("write to the object store: %w", err)
	}
	if w.recent != nil && strings.HasSuffix(key, jsonSuffix) {
		w.recent.keep(key, data)
	}
	return nil
}

// PutJSON stores a value under a new key that ends in kind and ".json".
func (w *Writer) PutJSON(ctx context.Context, kind string, value any) (key string, err error) {
	return putJSON(ctx, w.Put, kind, value)
}

// StartJSON is to PutJSON as Start is to Put.
func (w *Writer) StartJSON(ctx context.Context, kind string, value any) (key string, err error) {
	return putJSON(ctx, w.Start, kind, value)
}

func putJSON(ctx context.Context, put func(context.Context, string, []byte) (string, error), kind string, value any) (string, error) {
	data, err := Encode(value)
	if err != nil {
		return "", fault.Data.Errorf("encode the run's %s: %w", kind, err)
	}
	return put(ctx, kind+jsonSuffix, data)
}

// Read decodes a JSON object, unless its field "v" is above newest.
func Read[T any](ctx context.Context, store blobstore.Store, key string, newest int) (*T, error) {
	data, err := blobstore.ReadAll(ctx, store, key)
	if err != nil {
		return nil, ReadError(key, err)
	}
	if data, err = Verify(data); err != nil {
		return nil, Damaged(key, err)
	}
	if err := CheckVersion(key, versionOf(data), newest); err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(data, value); err != nil {
		return nil, Damaged(key, err)
	}
	return value, nil
}

func versionOf(data []byte) int {
	if object, err := jsonscan.Parse(data); err == nil {
		if v, ok := object.Get("v"); ok && v.Kind() == jsonscan.Int {
			version, _ := v.Int64()
			return int(version)
		}
	}
	return 0
}

// CheckVersion refuses an object that a newer barge wrote.
func CheckVersion(key string, version, newest int) error {
	if version > newest {
		return fault.Refused.Errorf("object %s has version %d, and this worker reads up to %d; upgrade the worker", key, version, newest)
	}
	return nil
}

// ReadError explains why an object could not be read.
func ReadError(key string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("object %s is missing: %w; start a new run, or on a fleet first check that the coordinator and every worker have the same --store", key, err)
	}
	return fmt.Errorf("read from the object store: %w", err)
}

// ErrDamaged is in the errors of Damaged.
var ErrDamaged = errors.New("damaged")

// Damaged explains that an object is not what was written.
func Damaged(key string, cause error) error {
	return fmt.Errorf("object %s is %w: %w; check the object store and %w", key, ErrDamaged, cause, fault.ErrNewRun)
}
