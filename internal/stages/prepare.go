package stages

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"time"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/objects"
	"github.com/bargehq/barge/jobs"
	"github.com/bargehq/barge/load"
)

// dataset is what Prepare found. With it, the source's workers need no destination.
type dataset struct {
	Version      int                       `json:"v"`
	Capabilities destinations.Capabilities `json:"capabilities"`
	Stored       destinations.Stored       `json:"stored"`
}

func (t *task) readDataset(ctx context.Context) (*dataset, error) {
	return objects.Read[dataset](ctx, t.config.Store, t.job.Dataset, version)
}

func (t *task) prepare(ctx context.Context) (*jobs.Prepared, error) {
	destination, can, err := t.Runner.openDestination(ctx, t.pipeline, t.host)
	if err != nil {
		return nil, err
	}
	defer destination.Close()
	if err := CheckSQLHooks(t.pipeline, destination); err != nil {
		return nil, err
	}

	prepared := &jobs.Prepared{
		MaxParallel:     can.MaxParallel,
		TableSequential: can.TableSequential,
		StagesVisibly:   can.StagesVisibly,
	}
	var stored destinations.Stored
	if t.options.Trial {
		can.DirectBytes = math.MaxInt64 // nothing is staged
		prepared.LoadID = load.ID(time.Now())
		stored, err = destination.Read(ctx, t.pipeline.Name, t.pipeline.Source.Name)
	} else {
		stored, err = t.begin(ctx, destination, prepared)
	}
	if err != nil {
		return nil, err
	}
	prepared.DirectBytes = can.DirectBytes
	if !prepared.Committed && !prepared.Rename {
		prepared.Dataset, err = t.objects.PutJSON(ctx, "dataset", dataset{version, can, stored})
	}
	return prepared, err
}

// begin starts the try under an id that the run's log has, and notes how that went.
func (t *task) begin(ctx context.Context, to destinations.Destination, outcome *jobs.Prepared) (_ destinations.Stored, err error) {
	identity := t.identity()
	if identity.ID == "" {
		identity.ID = load.ID(t.job.Asked)
	} else if !t.job.Renamed {
		outcome.Committed, err = load.AbortEarlier(ctx, to, identity)
	}
	if outcome.LoadID = identity.ID; outcome.Committed || err != nil {
		return destinations.Stored{}, err
	}
	start, err := load.Begin(ctx, to, identity, t.pipeline.Source.Name)
	// Once is enough: a load that is later still began beside this one.
	if start.LaterID != "" && !t.job.Renamed {
		outcome.LoadID, outcome.Rename = start.LaterID, true
	}
	return start.Stored, err
}

// identity names this try of the load to the destination.
func (t *task) identity() destinations.Load {
	identity := destinations.Load{Pipeline: t.pipeline.Name, ID: t.job.LoadID, Try: t.job.Try, Attempt: t.job.Attempt}
	if t.options.Backfill() { // those of different ranges may run at once
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s", t.options.InitialValue, t.options.EndValue))
		identity.Lane = fmt.Sprintf("%x", sum[:8])
	}
	return identity
}
