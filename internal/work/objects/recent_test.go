package objects

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/jobs"
)

// distant passes for a bucket.
type distant struct{ blobstore.Store }

func (distant) LocalPath(string) (string, bool) { return "", false }

func TestOnlyTheLatestSmallObjectsAreReadFromMemory(t *testing.T) {
	type note struct{ Text string }
	store, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	recent := NewRecent(distant{store})
	writer := recent.NewWriter(jobs.ID{Run: "r"})
	putAndRemove := func(size int) string {
		key, err := writer.PutJSON(t.Context(), "note", note{strings.Repeat("x", size)})
		if err := errors.Join(err, store.Delete(t.Context(), key)); err != nil {
			t.Fatal(err)
		}
		return key
	}
	oldest, large := putAndRemove(10), putAndRemove(maxRecentSize)
	for range 2 * recentBytes / maxRecentSize {
		putAndRemove(maxRecentSize / 2)
	}
	latest := putAndRemove(3)

	for range 2 { // reading must leave it whole
		if got, err := Read[note](t.Context(), recent, latest, 0); err != nil || got.Text != "xxx" {
			t.Errorf("the latest object reads as %v, %v", got, err)
		}
	}
	for _, key := range []string{oldest, large} {
		if _, err := Read[note](t.Context(), recent, key, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s was kept: %v", key, err)
		}
	}
}
