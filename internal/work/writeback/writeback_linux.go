package writeback

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// flushPause keeps flushes rare, since each holds up other writers for a moment.
const flushPause = 150 * time.Millisecond

var isFlushing atomic.Bool

// Start asks the system to begin writing a file to disk, and now and then flushes the disk, so
// that a later sync has little to wait for. It is only a hint, and that sync reports any failure.
func Start(path string) {
	if file, err := os.Open(path); err == nil {
		_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
		_ = file.Close()
	}
	if isFlushing.CompareAndSwap(false, true) {
		go flush(filepath.Dir(path))
	}
}

// flush has the disk empty its own cache. It syncs the folder, since to sync the
// file would take away the error that the later sync must report.
func flush(dir string) {
	defer time.AfterFunc(flushPause, func() { isFlushing.Store(false) })
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
