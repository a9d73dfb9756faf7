// Package jobs holds the messages between a coordinator and its workers, and
// the JetStream queues that carry them. It is the only package that acks.
//
// Messages carry references to objects, never rows, schemas or cursor state.
//
// It serves barge's own programs. To load data, use package barge.
package jobs

import "time"

// Version is the version of every message but one. A reader refuses a newer one.
const Version = 1

// guessingVersion is that of the order Guessing.
const guessingVersion = 2

// Stage is a kind of job.
type Stage string

// The stages, in the order of a run.
const (
	Look      Stage = "look"      // read the dataset, for a Watch
	Watch     Stage = "watch"     // wait until the source has something new; it takes no slot
	Prepare   Stage = "prepare"   // begin the load, read the dataset
	Discover  Stage = "discover"  // list resources and partitions, apply hints
	Extract   Stage = "extract"   // cut one partition into chunks
	Normalize Stage = "normalize" // turn one chunk into files
	Load      Stage = "load"      // stage one file
	Write     Stage = "write"     // do one task that a Commit has handed out
	Commit    Stage = "commit"
	Abort     Stage = "abort"
	Confirm   Stage = "confirm"  // tell the source what has committed
	Hook      Stage = "hook"     // run one after_load entry
	Script    Stage = "script"   // run a deployed dlt script; such a run has no other job
	Maintain  Stage = "maintain" // compact and clean a lake; nor has such a run
)

// ID names one attempt at one piece of a run's work.
type ID struct {
	Run string `json:"run"`
	// Try counts the run's passes through Prepare, from 0: a retry or a
	// conflict at commit starts another.
	Try   int   `json:"try,omitempty"`
	Stage Stage `json:"stage"`
	// Partition and Chunk are set where the stage has them. Index is a file's
	// place in its chunk, or a hook's in the pipeline. A Write has its round in
	// Chunk, and its task in Index.
	Partition int `json:"partition,omitempty"`
	Chunk     int `json:"chunk,omitempty"`
	Index     int `json:"index,omitempty"`
	// Attempt counts from 1, and never repeats for one piece of work.
	Attempt int `json:"attempt"`
}

// Job is work for a worker. Its string fields, but for LoadID, are object keys.
type Job struct {
	Version int `json:"v"`
	ID
	// Request is the pipeline and the options of the run.
	Request string `json:"request"`
	// LoadID is empty in a load's first Prepare, which makes it of Asked: the
	// log's time, so that a worker that wakes late cannot outrank a newer load.
	LoadID string    `json:"load_id,omitempty"`
	Asked  time.Time `json:"asked,omitzero"`
	// Renamed says that a Prepare of this try has proposed LoadID, which now stands.
	Renamed bool `json:"renamed,omitempty"`
	// Dataset is what this try's Prepare read, or for a Watch what Look did.
	Dataset string `json:"dataset,omitempty"`
	// Plan is what Discover decided. Discover itself gets that of the try
	// before, if any, and then keeps its resources and partitions.
	Plan string `json:"plan,omitempty"`
	// Schema is the schema merged so far or, for a Normalize, perhaps a guess at a later one.
	Schema string `json:"schema,omitempty"`
	// Input depends on the stage. Extract: the Key of the Partition. Normalize:
	// the Key of the Chunk. Load: the chunk's Result. Commit and Confirm: the Manifest.
	// Write: the Name of the Tasks.
	Input string `json:"input,omitempty"`
	// Resume is the Checkpoint that an Extract goes on from; ID.Chunk is then
	// the number of its first chunk.
	Resume string `json:"resume,omitempty"`
	// Ref is the Ref of the Chunk or Partition that Input names.
	Ref int `json:"ref,omitempty"`
	// Admitted says that the job holds a place under the source's Limit.
	Admitted bool `json:"admitted,omitempty"`
	// Survey says that a Discover is to give only Resources, and none if the
	// source may declare others as it is read.
	Survey bool `json:"survey,omitempty"`
	// Sketch says that a Normalize may leave out all but a guess at its proposal.
	Sketch bool `json:"sketch,omitempty"`
	// Divides says that a Commit may answer with Tasks.
	Divides bool `json:"divides,omitempty"`
	// Suspect says that workers have died during this work, so the job is to run alone.
	Suspect bool `json:"suspect,omitempty"`
	// Abreast is how many jobs of its bundle may run at once, if more than one.
	Abreast int `json:"abreast,omitempty"`
	// TakesOutput says that the coordinator knows events that have only Output.
	TakesOutput bool `json:"takes_output,omitempty"`
	// InDoubt is an earlier load whose fate a Prepare is to find out.
	InDoubt *Doubt `json:"in_doubt,omitempty"`
}

// Doubt is a load whose run ended without learning whether it committed.
type Doubt struct {
	LoadID string `json:"load_id"`
	Try    int    `json:"try,omitempty"`
	// Committed is the answer.
	Committed bool `json:"committed,omitempty"`
}

// Event is a worker's word on a job. A job may send many; the last event of an
// attempt has Done or Failure.
type Event struct {
	Version int    `json:"v"`
	Job     ID     `json:"job"`
	Worker  string `json:"worker,omitempty"`
	// Claim says that the worker has begun. It is an attempt's first event.
	Claim bool `json:"claim,omitempty"`
	// Alone says that a Suspect now has its worker to itself.
	Alone bool `json:"alone,omitempty"`
	Done  bool `json:"done,omitempty"`

	Failure    *Failure    `json:"failure,omitempty"`
	Prepared   *Prepared   `json:"prepared,omitempty"`
	Discovered *Discovered `json:"discovered,omitempty"`
	Extracted  *Extracted  `json:"extracted,omitempty"`
	Normalized *Normalized `json:"normalized,omitempty"`
	Committed  *Committed  `json:"committed,omitempty"`
	Scripted   *Scripted   `json:"scripted,omitempty"`
	Warnings   []string    `json:"warnings,omitempty"`
	// Output is the end of what the job's programs have printed so far, with secrets
	// masked. It is the only news of an event that is not the last.
	Output string `json:"output,omitempty"`
	// Took is how long a job of a bundle has run, in its last event.
	Took time.Duration `json:"took,omitempty"`
	// Then holds the events of a bundle's further jobs, which share one write to the
	// log. Each is read as an Entry of its own.
	Then []Event `json:"then,omitempty"`
}

// Failure ends an attempt.
type Failure struct {
	Message string `json:"message"`
	// Class is empty if another attempt may succeed.
	Class string `json:"class,omitempty"`
	// NewTry says that a Commit asks for another try, from Prepare.
	NewTry bool `json:"new_try,omitempty"`
	// Damaged is the Result of a chunk that must be normalized again, in another
	// try, because it or one of its files is damaged or missing.
	Damaged string `json:"damaged,omitempty"`
	// Lost says that the worker fell silent.
	Lost bool `json:"lost,omitempty"`
	// Excused says that a Lost job is not to blame, since it was not Alone.
	Excused bool `json:"excused,omitempty"`
	// Released says that the worker gave the job back, through no fault of the job.
	Released bool `json:"released,omitempty"`
	// StoreFull says that the object store had no room for what the job wrote.
	StoreFull bool `json:"store_full,omitempty"`
	// NeedsNewRun says that a retry would fail alike, as after damage to a chunk.
	NeedsNewRun bool `json:"needs_new_run,omitempty"`
}

// Prepared is the outcome of Prepare. That of Look has only Dataset.
type Prepared struct {
	LoadID  string `json:"load_id"`
	Dataset string `json:"dataset"`
	// Rename says that the dataset has a later load. LoadID is then only
	// proposed, and the job is to be sent again with it.
	Rename bool `json:"rename,omitempty"`
	// Committed says that an earlier try of this load did commit.
	Committed bool `json:"committed,omitempty"`
	// Resolved answers the job's InDoubt, if the destination could.
	Resolved *Doubt `json:"resolved,omitempty"`

	// What the scheduler needs of the destination's capabilities.
	DirectBytes     int64 `json:"direct_bytes,omitempty"`
	MaxParallel     int   `json:"max_parallel,omitempty"`
	TableSequential bool  `json:"table_sequential,omitempty"`
	StagesVisibly   bool  `json:"stages_visibly,omitempty"`
	StageWaits      bool  `json:"stage_waits,omitempty"`
}

// Discovered is the outcome of Discover. If the source has a Limit and the job
// was not Admitted, only Limit is set, and the job is to be sent again.
type Discovered struct {
	Limit *Limit `json:"limit,omitempty"`
	Plan  string `json:"plan,omitempty"`
	// Schema is the schema at the run's start, with hints applied.
	Schema string `json:"schema,omitempty"`
	// Fingerprint is equal for two tries if chunks normalized in one hold in the other.
	Fingerprint string `json:"fingerprint,omitempty"`
	// FoldsCase is needed to merge proposals.
	FoldsCase bool `json:"folds_case,omitempty"`
	// Resources are the names of the selected resources.
	Resources []string `json:"resources,omitempty"`
	// Along holds, for a survey, the further resources that share a load with one of those.
	Along      map[string][]string `json:"along,omitempty"`
	Partitions []Partitions        `json:"partitions,omitempty"`
	// Confirms asks for a Confirm after the Commit.
	Confirms bool     `json:"confirms,omitempty"`
	Backlog  *Backlog `json:"backlog,omitempty"`
}

// Backlog is what waits in a source's log.
type Backlog struct {
	Since         time.Time `json:"since,omitzero"`
	RetainedBytes int64     `json:"retained_bytes"`
}

// Limit caps the Discover and Extract jobs that use one server.
type Limit struct {
	Server string `json:"server"`
	Jobs   int    `json:"jobs"`
}

// Partitions is a row of like partitions, described in one object. Their Refs
// count up from First.
type Partitions struct {
	Key       string `json:"key"`
	First     int    `json:"first,omitempty"`
	Count     int    `json:"count"`
	Resumable bool   `json:"resumable,omitempty"`
	Once      bool   `json:"once,omitempty"`
	Waits     bool   `json:"waits,omitempty"`
}

// Extracted announces chunks and spawned partitions. From a resumable
// partition, each such event has a Checkpoint or is Done, and is final.
type Extracted struct {
	// First is the number of the first of Chunks in its partition. It tells a
	// repeated or early event from the next one, together with Seq.
	First int `json:"first"`
	// Seq counts the events of the attempt, from 0.
	Seq        int          `json:"seq"`
	Chunks     []Chunk      `json:"chunks,omitempty"`
	Spawned    []Partitions `json:"spawned,omitempty"`
	Checkpoint string       `json:"checkpoint,omitempty"`
	// Notes is an object for Commit, with the state that the source set.
	Notes string `json:"notes,omitempty"`
}

// Chunk is the input of one Normalize.
type Chunk struct {
	Key string `json:"key"`
	// Ref is the chunk's place in the object, where that lists several.
	Ref  int   `json:"ref,omitempty"`
	Size int64 `json:"size"`
	// InPlace says that it is read from the source, and so in the source's pool.
	InPlace bool `json:"in_place,omitempty"`
}

// Normalized is the outcome of Normalize.
type Normalized struct {
	// Result lists the chunk's files, counts and cursor parts.
	Result string `json:"result"`
	// Proposal is empty if the chunk assumed nothing and found no fault.
	Proposal string `json:"proposal,omitempty"`
	Records  int64  `json:"records"`
	Rejected int64  `json:"rejected,omitempty"`
	Files    []File `json:"files,omitempty"`
	// Schema is that of the job, if the files may have to be made again byte for byte.
	Schema string `json:"schema,omitempty"`
	// Sketch says that there is only a guess at the Proposal, so the chunk must be normalized again.
	Sketch bool `json:"sketch,omitempty"`
}

// File is what the scheduler knows of a normalized file.
type File struct {
	// Table is a hash of the table's name.
	Table uint32 `json:"t"`
	Rows  int64  `json:"r"`
	Size  int64  `json:"s"`
	// Packed says that it needs no Load.
	Packed bool `json:"p,omitempty"`
}

// Manifest is the object that a coordinator writes for Commit.
type Manifest struct {
	Version int `json:"v"`
	// Results and Notes are those of the accepted events, in source order.
	Results []string `json:"results"`
	Notes   []string `json:"notes,omitempty"`
	// Staged says that a Load has finished for every file.
	Staged bool `json:"staged,omitempty"`
}

// Committed is the outcome of Commit, of Maintain, and of an Abort that came too late.
type Committed struct {
	// Summary is the object that says what was loaded. Abort leaves it empty.
	Summary string `json:"summary,omitempty"`
	// Tasks says that nothing has committed yet: the job is to be sent again after those.
	Tasks *Tasks `json:"tasks,omitempty"`
}

// Tasks is work that a Commit hands out, for a Write each.
type Tasks struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Scripted is news of a Script. Its first says only that the script is about to start.
type Scripted struct {
	// Account is the object that has its loads and output so far.
	Account string `json:"account,omitempty"`
}
