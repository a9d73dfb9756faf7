package databricks

import (
	"context"
	"database/sql/driver"
	"math/rand/v2"
	"time"

	"github.com/bargehq/barge/internal/sleep"
)

const (
	// conflictTries is how often a statement may lose to another on its table
	// before the job fails, to be tried again.
	conflictTries = 8
	// startWait is how long a stopped warehouse may take to start. It is what dlt's
	// driver waits; the Go driver gives up after 15 seconds, and a DSN cannot change that.
	startWait = 15 * time.Minute
)

// repeat calls do again while the warehouse is unavailable, and after a conflict.
func repeat(ctx context.Context, do func() error) error {
	deadline, conflicts := time.Now().Add(startWait), 0
	for {
		err := do()
		var pause time.Duration
		switch {
		case isUnavailable(err) && time.Now().Before(deadline):
			pause = time.Second
		case isConflict(err) && conflicts+1 < conflictTries:
			conflicts++
			pause = rand.N(time.Duration(conflicts) * 250 * time.Millisecond)
		default:
			return err
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// patientConnector waits for a warehouse to start.
type patientConnector struct{ driver.Connector }

func (c patientConnector) Connect(ctx context.Context) (conn driver.Conn, err error) {
	err = repeat(ctx, func() error {
		conn, err = c.Connector.Connect(ctx)
		return err
	})
	return conn, err
}
