package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/internal/sleep"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/jobs"
)

const (
	storeTimeout = 30 * time.Second
	// maxStorePause is the longest wait between two tries of the store.
	maxStorePause = 5 * time.Second
)

// errUnusable marks an object that reading again would not mend.
var errUnusable = errors.New("cannot be used")

// persist repeats a task's use of the store for as long as again says.
func (t *term) persist(q *tasks, use func(context.Context) error, again func(attempt int, err error) bool) error {
	for attempt := 1; ; attempt++ {
		ctx, cancel := context.WithTimeout(t.ctx, storeTimeout)
		err := use(ctx)
		cancel()
		if err == nil || errors.Is(err, errUnusable) || t.ctx.Err() != nil {
			return err
		}
		t.locked(func() { q.stuck = err })
		t.storeFailed(err)
		if !again(attempt, err) {
			return err
		}
		if sleep.For(t.ctx, min(t.Scheduler.Backoff*time.Duration(attempt), maxStorePause)) != nil {
			return err
		}
	}
}

// reader returns a function that decodes an object. Its first call takes the outcome of early, unless that is nil.
func (t *term) reader(key string, into any, early earlyRead) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		var data []byte
		if early != nil {
			data, err = early()
			early = nil
		} else {
			data, err = blobstore.ReadAll(ctx, t.Store, key)
		}
		if err == nil {
			err = decode(data, into)
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid) {
			return fmt.Errorf("read %s: %w", t.Store.URL(key), err)
		}
		if err != nil {
			return fmt.Errorf("%s %w: %w", t.Store.URL(key), errUnusable, err)
		}
		return nil
	}
}

func decode(data []byte, into any) error {
	data, err := objects.Verify(data)
	if err != nil {
		return err
	}
	var head struct {
		Version int `json:"v"`
	}
	if json.Unmarshal(data, &head) == nil && head.Version > jobs.Version {
		return errors.New("a newer barge wrote it; upgrade the coordinator")
	}
	return json.Unmarshal(data, into)
}

func (t *term) write(ctx context.Context, key string, data []byte) error {
	if err := blobstore.WriteAll(ctx, t.Store, key, data); err != nil {
		return fmt.Errorf("write %s: %w", t.Store.URL(key), err)
	}
	return nil
}

// writeNew leaves an object that exists as it is.
func (t *term) writeNew(ctx context.Context, key string, data []byte) error {
	_, err := t.Store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return t.write(ctx, key, data)
	}
	return err
}
