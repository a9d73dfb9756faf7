package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bargehq/barge/blobstore"
)

// tempPrefix starts the name of a file that is not an object yet.
const tempPrefix = ".barge-tmp-"

// folderTries bounds the attempts to use a folder that deletes keep removing.
const folderTries = 100

// parallelSyncs is how many files are synced at once, which then share a flush of the disk.
const parallelSyncs = 16

func (s *store) Put(ctx context.Context, key string, r io.Reader, size int64) error {
	return s.write(ctx, key, os.Rename, func(file *os.File) error {
		if size < 0 {
			_, err := io.Copy(file, r)
			return err
		}
		n, err := io.CopyN(file, r, size)
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("write %s: %w after %d of %d bytes", s.URL(key), io.ErrUnexpectedEOF, n, size)
		}
		return err
	})
}

// PutBytes serves blobstore.WriteAll.
func (s *store) PutBytes(ctx context.Context, key string, data []byte) error {
	return s.write(ctx, key, os.Rename, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

func (s *store) Create(ctx context.Context, key string, data []byte) error {
	// Unlike a rename, a link fails if the name is taken.
	err := s.write(ctx, key, os.Link, func(file *os.File) error {
		if _, err := file.Write(data); err != nil {
			return err
		}
		return file.Sync()
	})
	if err != nil {
		return err
	}
	return Sync(s, key)
}

// write fills a temporary file and has publish give it the key's name.
func (s *store) write(ctx context.Context, key string, publish func(temp, target string) error, fill func(*os.File) error) error {
	target, err := s.path(key)
	if err != nil {
		return err
	}
	var file *os.File
	temp := filepath.Join(filepath.Dir(target), tempPrefix+rand.Text())
	err = inFolderOf(target, func() (err error) {
		file, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return classify(err)
	}
	defer s.discard(temp, key)
	if err := errors.Join(fill(file), file.Close(), ctx.Err()); err != nil {
		return err
	}
	return classify(publish(temp, target))
}

// Copy makes a hard link, if the object is a file on the same disk.
func (s *store) Copy(ctx context.Context, key string, from blobstore.Store, fromKey string) error {
	target, err := s.path(key)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	source, ok := from.LocalPath(fromKey)
	if !ok {
		return errors.ErrUnsupported
	}
	err = inFolderOf(target, func() error { return link(source, target) })
	if err != nil {
		s.prune(key)
		return errors.ErrUnsupported // copying the bytes works, or says why not
	}
	return nil
}

// link gives a regular file a second name, if it does not have it yet.
func link(source, target string) error {
	info, err := os.Lstat(source)
	if err != nil || !info.Mode().IsRegular() {
		return errors.ErrUnsupported
	}
	err = os.Link(source, target)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if existing, err := os.Lstat(target); err == nil && os.SameFile(info, existing) {
		return nil
	}
	return errors.ErrUnsupported
}

// inFolderOf calls create, which makes a file beside target. It makes the folder
// if need be, and again if a delete finds it empty and removes it in between.
func inFolderOf(target string, create func() error) error {
	err := create()
	for try := 0; try < folderTries && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)); try++ {
		if err = os.MkdirAll(filepath.Dir(target), 0o777); err == nil {
			err = create()
		}
	}
	return err
}

// discard removes a temporary name, if it is still there.
func (s *store) discard(temp, key string) {
	if err := os.Remove(temp); err == nil || absent(err) {
		s.prune(key)
	}
}

func (s *store) Delete(ctx context.Context, keys ...string) error {
	// One of the keys in each folder, which is pruned once.
	emptied := map[string]string{}
	defer func() {
		for _, key := range emptied {
			s.prune(key)
		}
	}()
	for _, key := range keys {
		target, err := s.path(key)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := os.Remove(target); err != nil && !absent(err) && !errors.Is(err, syscall.ENOTEMPTY) {
			return classify(err)
		}
		emptied[path.Dir(key)] = key
	}
	return nil
}

// prune removes the empty folders above key. Unlike os.Remove, rmdir spares a
// symbolic link to a folder.
func (s *store) prune(key string) {
	for dir := path.Dir(key); dir != "."; dir = path.Dir(dir) {
		if syscall.Rmdir(filepath.Join(s.root, dir)) != nil {
			return
		}
	}
}

// Sync waits until the writes and deletes of keys are on disk. It does nothing
// for a store that is no folder, since a bucket answers only once they are.
func Sync(s blobstore.Store, keys ...string) error {
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	synced := map[string]bool{}
	for _, key := range keys {
		for ; !synced[key]; key = parent(key) {
			name, ok := s.LocalPath(key)
			if !ok {
				return syncs.Wait()
			}
			synced[key] = true
			syncs.Go(func() error {
				if err := syncPath(name); !absent(err) {
					return err
				}
				return nil
			})
		}
	}
	return syncs.Wait()
}

func parent(key string) string {
	if dir := path.Dir(key); dir != "." {
		return dir
	}
	return ""
}
