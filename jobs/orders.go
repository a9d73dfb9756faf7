package jobs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"time"
)

// DefaultPool holds the workers, and the work, that name no pool.
const DefaultPool = "default"

var poolName = regexp.MustCompile(`^[\w-]{1,200}$`)

// CheckPool refuses a name that a subject or a consumer could not carry.
func CheckPool(name string) error {
	if !poolName.MatchString(name) {
		return fmt.Errorf("%.60q cannot name a pool; use up to 200 ASCII letters, digits, _ and -", name)
	}
	return nil
}

// Order is a coordinator's entry in a run's log. One of its parts is set.
type Order struct {
	Version int `json:"v"`
	// Open is a run's first entry.
	Open *Terms `json:"open,omitempty"`
	// Request comes with Open and Release. The coordinator stores it before the run's first
	// job, so that a run can open, and say why it waits, while the store is away.
	Request *json.RawMessage `json:"request,omitempty"`
	// Stop fails the run, unless it has committed.
	Stop *Failure `json:"stop,omitempty"`
	// Abandon is Stop for a run whose process is gone: it starts no further job.
	Abandon *Failure `json:"abandon,omitempty"`
	// Yield ends a batch if it still waits for its source.
	Yield bool `json:"yield,omitempty"`
	// Retry continues a run that has ended.
	Retry bool `json:"retry,omitempty"`
	// Hooks may come with Retry, and replace those of the run's request.
	Hooks *Hooks `json:"hooks,omitempty"`
	// Hold has a triggered run wait for a Release, unless it has begun.
	Hold bool `json:"hold,omitempty"`
	// Release begins a held run, under new terms.
	Release *Terms `json:"release,omitempty"`
	// Announced notes that the run's end has been recorded and published.
	Announced bool `json:"announced,omitempty"`
	// Free gives up the objects of a run that has ended, to make room in the store.
	Free bool `json:"free,omitempty"`
	// Guessing only says that results may follow which rest on a guess at the schema.
	Guessing bool `json:"guessing,omitempty"`
}

// Hooks are all of a run's after_load entries, with those first that have succeeded.
type Hooks struct {
	AfterLoad []json.RawMessage `json:"after_load"`
}

// Terms are what a coordinator needs to know of a run. They are in its log so
// that every coordinator, whatever its flags, folds that log alike.
type Terms struct {
	Pipeline string `json:"pipeline"`
	// Lane is shared by the runs that must take turns.
	Lane    string `json:"lane"`
	Trigger string `json:"trigger,omitempty"`
	// TriggerID is only for the run's report.
	TriggerID string `json:"trigger_id,omitempty"`
	// Refusal says why a trigger cannot become a run, and NotDeployed that it named no pipeline.
	Refusal     string `json:"refusal,omitempty"`
	NotDeployed bool   `json:"not_deployed,omitempty"`
	// Held says that the run waits for a Release.
	Held bool `json:"held,omitempty"`
	// Script is the path of the deployed script that does the run, if one does.
	Script string `json:"script,omitempty"`

	SourcePool      string `json:"source_pool,omitempty"`
	DestinationPool string `json:"destination_pool,omitempty"`
	// Destination is equal for runs that share a cap on load jobs.
	Destination string `json:"destination,omitempty"`
	Dataset     string `json:"dataset,omitempty"`
	MaxParallel int    `json:"max_parallel,omitempty"`
	// DestinationType and Location tell people where the dataset is.
	DestinationType string `json:"destination_type,omitempty"`
	Location        string `json:"location,omitempty"`
	// BackfillFrom and BackfillTo are the range of a backfill, as JSON.
	BackfillFrom string `json:"backfill_from,omitempty"`
	BackfillTo   string `json:"backfill_to,omitempty"`

	// Attempts is how often in a row a job may fail.
	Attempts    int           `json:"attempts"`
	MaxRejected int64         `json:"max_rejected,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	Hooks       int           `json:"hooks,omitempty"`
	Trial       bool          `json:"trial,omitempty"`
	DropOnly    bool          `json:"drop_only,omitempty"`
	Decompose   bool          `json:"decompose,omitempty"`
	// Maintain says that the run has that one job, and loads nothing.
	Maintain bool `json:"maintain,omitempty"`
	// FirstWindow is how many chunks may be normalized ahead of the merge, if more
	// than usual, and MaxWindow how many a long run may come to.
	FirstWindow int `json:"first_window,omitempty"`
	MaxWindow   int `json:"max_window,omitempty"`
	// Forecasts says that chunks may be normalized against a guess at the schema. Older logs replay without.
	Forecasts bool `json:"forecasts,omitempty"`

	// Batch is set for a micro-batch of a pipeline that is followed.
	Batch *Batch `json:"batch,omitempty"`
}

// Batch says when a micro-batch begins to load.
type Batch struct {
	// Pause is how long it waits before its first job.
	Pause time.Duration `json:"pause,omitempty"`
	// Failures counts the batches in a row that failed before it.
	Failures int `json:"failures,omitempty"`
	// Unwatched says that it loads whether or not the source has anything new.
	Unwatched bool `json:"unwatched,omitempty"`
	// Revision is that of the deployment, if the batch is of one.
	Revision uint64 `json:"revision,omitempty"`
}

// Entry is an Event or an Order, as the log holds it.
type Entry struct {
	// Position grows with every message of any run. The events of a bundle share one.
	Position uint64
	Time     time.Time
	Run      string
	Event    *Event
	Order    *Order
}

// Heartbeat is a worker's sign of life.
type Heartbeat struct {
	Version int    `json:"v"`
	Worker  string `json:"worker"`
	Pool    string `json:"pool"`
	Slots   int    `json:"slots"`
	// Jobs are those that it is working on, or as many as fit one message.
	Jobs []ID `json:"jobs,omitempty"`
	// Bundled counts those of Jobs that share the slot of another, less the slots of those left out.
	Bundled int `json:"bundled,omitempty"`
	// Draining says that it takes no more jobs, and Gone that this is its last word.
	Draining bool `json:"draining,omitempty"`
	Gone     bool `json:"gone,omitempty"`
}

// Busy counts the slots that its jobs take.
func (h Heartbeat) Busy() (slots int) {
	for _, id := range h.Jobs {
		if id.TakesSlot() {
			slots++
		}
	}
	return slots - h.Bundled
}

// TakesSlot is false for a job that only waits, of which a worker does any number.
func (id ID) TakesSlot() bool { return id.Stage != Watch }

// Work returns what the attempts at one piece of work have in common.
func (id ID) Work() ID {
	id.Attempt = 0
	if id.Stage == Extract {
		id.Chunk = 0
	}
	return id
}

// Name describes the piece of work, within its run.
func (id ID) Name() string {
	switch id.Stage {
	case Extract:
		return fmt.Sprintf("extract partition %d", id.Partition)
	case Normalize:
		return fmt.Sprintf("normalize chunk %d.%d", id.Partition, id.Chunk)
	case Load:
		return fmt.Sprintf("load file %d.%d.%d", id.Partition, id.Chunk, id.Index)
	case Hook:
		return fmt.Sprintf("hook %d", id.Index+1)
	default:
		return string(id.Stage)
	}
}
