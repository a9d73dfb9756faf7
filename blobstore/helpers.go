package blobstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
)

// deleteBatch is how many keys DeletePrefix holds in memory at once.
const deleteBatch = 1000

// ReadAll returns the bytes of an object.
func ReadAll(ctx context.Context, s Store, key string) ([]byte, error) {
	r, err := s.Open(ctx, key, Span{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// bytesPutter is a Store whose Put would first copy the bytes of its reader.
type bytesPutter interface {
	PutBytes(ctx context.Context, key string, data []byte) error
}

// WriteAll stores data as an object.
func WriteAll(ctx context.Context, s Store, key string, data []byte) error {
	if direct, ok := s.(bytesPutter); ok {
		return direct.PutBytes(ctx, key, data)
	}
	return s.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

// Keys returns the keys that start with prefix, in order.
func Keys(ctx context.Context, s Store, prefix string) ([]string, error) {
	var keys []string
	for object, err := range s.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, object.Key)
	}
	return keys, nil
}

// hierarchical is a Store in which a directory may outlast its objects.
type hierarchical interface {
	DeleteDirectory(ctx context.Context, key string) error
}

// DeletePrefix removes the objects whose keys start with prefix. If that ends in
// a slash, the directories that are left empty go too.
func DeletePrefix(ctx context.Context, s Store, prefix string) error {
	var keys []string
	for object, err := range s.List(ctx, prefix) {
		if err != nil {
			return err
		}
		keys = append(keys, object.Key)
		if len(keys) == deleteBatch {
			if err := s.Delete(ctx, keys...); err != nil {
				return err
			}
			keys = keys[:0]
		}
	}
	if err := s.Delete(ctx, keys...); err != nil {
		return err
	}
	directory, isDirectory := strings.CutSuffix(prefix, "/")
	if tree, ok := s.(hierarchical); ok && isDirectory {
		return tree.DeleteDirectory(ctx, directory)
	}
	return nil
}

// Copier is a Store that can take some objects without their bytes passing
// through this process. For others its error matches errors.ErrUnsupported.
type Copier interface {
	Copy(ctx context.Context, key string, from Store, fromKey string) error
}

// Copy stores an object of one store under a key of another, or of the same.
func Copy(ctx context.Context, to Store, key string, from Store, fromKey string) error {
	if copier, ok := to.(Copier); ok {
		if err := copier.Copy(ctx, key, from, fromKey); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	object, err := from.Stat(ctx, fromKey)
	if err != nil {
		return err
	}
	r, err := from.Open(ctx, fromKey, Span{Version: object.Version})
	if err != nil {
		return err
	}
	defer r.Close()
	return to.Put(ctx, key, r, object.Size)
}
