package coordinator

import (
	"context"
	"sync"

	"github.com/bargehq/barge/blobstore"
)

// readsAhead is how many objects of a run are read while their entries wait to be folded.
// Without that, a run would merge only one proposal in each round trip to the store.
const readsAhead = 32

// earlyRead reads an object once, however often it is called.
type earlyRead func() ([]byte, error)

// readEarly queues the read of an object, for an entry that joins the run's reads. The caller holds the lock.
func (t *term) readEarly(r *tracked, key string) earlyRead {
	read := sync.OnceValues(func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(t.ctx, storeTimeout)
		defer cancel()
		return blobstore.ReadAll(ctx, t.Store, key)
	})
	r.upcoming = append(r.upcoming, read)
	if len(r.upcoming) <= readsAhead {
		t.startRead(read)
	}
	return read
}

// passEarlyRead follows the folding of an entry that had one. The caller holds the lock.
func (t *term) passEarlyRead(r *tracked) {
	r.upcoming[0], r.upcoming = nil, r.upcoming[1:]
	if len(r.upcoming) >= readsAhead {
		t.startRead(r.upcoming[readsAhead-1])
	}
}

func (t *term) startRead(read earlyRead) {
	t.background.Go(func() { _, _ = read() }) // its entry's turn will find the outcome
}
