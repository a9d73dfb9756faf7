//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	// options keep DuckDB off the network, and give a new file a format that
	// DuckDB 1 reads. A file that exists keeps its own, older or newer.
	options = "?autoinstall_known_extensions=false&storage_compatibility_version=v1.0.0"
	// lockWait outlasts another process's query or small load, but not a shell left open.
	lockWait = 5 * time.Second
)

// open polls, since DuckDB waits neither for another process's lock nor for this
// one's last user to finish closing the file.
func (s *session) open(ctx context.Context) (*driver.Connector, error) {
	for deadline := time.Now().Add(lockWait); ; {
		connector, err := driver.NewConnector(s.path+options+s.moreOptions, nil)
		switch {
		case err == nil:
			return connector, nil
		case !strings.Contains(err.Error(), "Could not set lock") && !strings.Contains(err.Error(), "Unique file handle conflict"):
			return nil, fault.Refused.Errorf("cannot open %s: %w", s.path, cause(err))
		case time.Now().After(deadline):
			return nil, s.lockedError(cause(err))
		}
		if err := sleep.For(ctx, 25*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// namedHolder finds the program that holds a file. DuckDB cannot name one in another container.
var namedHolder = regexp.MustCompile(`lock is held in (.+?)(?: \(deleted\))? \(PID \d+\)`)

// lockedError lets the job be tried again if the holder may be another worker,
// which lets go by itself. It may even have a stalled attempt of this very job.
func (s *session) lockedError(conflict error) error {
	err := fmt.Errorf("%s is locked by another process; close it there and try again: %w", s.path, conflict)
	holder := namedHolder.FindStringSubmatch(conflict.Error())
	self, _ := os.Executable() // without it, any holder is another program
	if isOtherProgram := holder != nil && filepath.Base(holder[1]) != filepath.Base(self); isOtherProgram {
		return fault.Refused.Wrap(err)
	}
	return err
}
