package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/sleep"
)

// Throttle returns a function that waits for a turn among all jobs of the fleet
// that pass the same key. The coordinator hands out the turns.
func Throttle(conn *nats.Conn) func(ctx context.Context, key string, perSecond float64) error {
	return func(ctx context.Context, key string, perSecond float64) error {
		rate := bus.Rate{Key: fmt.Sprintf("%x", sha256.Sum256([]byte(key))), PerSecond: perSecond}
		for {
			wait, err := bus.Throttle.Ask(ctx, conn, rate)
			if err == nil {
				return sleep.For(ctx, wait)
			}
			if !errors.Is(err, bus.ErrNoCoordinator) {
				return err
			}
			if err := sleep.For(ctx, time.Second); err != nil {
				return err
			}
		}
	}
}
