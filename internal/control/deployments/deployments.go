// Package deployments holds what a fleet knows apart from its runs: the deployed
// pipelines, the triggers that have fired, and which coordinator is active.
package deployments

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/control/quota"
	"github.com/bargehq/barge/internal/leader"
	"github.com/bargehq/barge/internal/pipeline"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	pipelinesBucket = "barge_pipelines"
	stateBucket     = "barge_state"
	// schedulesBucket forgets nothing, as a schedule may fire once a year.
	schedulesBucket = "barge_schedules"
	// memory is how long a trigger's id is remembered.
	memory = 30 * 24 * time.Hour
	// lagWait is how long a list waits for a replica to catch up.
	lagWait = 5 * time.Second
	// version is that of a stored deployment. One that states none has version 1.
	version = 1
)

// ErrNotDeployed says that no pipeline is deployed under a name.
var ErrNotDeployed = errors.New("not deployed")

// Registry is safe for concurrent use.
type Registry struct {
	js                          jetstream.JetStream
	pipelines, state, schedules jetstream.KeyValue

	mu       sync.Mutex
	cached   []Deployment
	cachedAt uint64 // the last revision that was read, of a removal too
}

// Deployment is a deployed pipeline.
type Deployment struct {
	// Name is the entry's key, which is known even if the template cannot be read.
	Name string `json:"-"`
	// Revision grows each time that the pipeline is deployed.
	Revision uint64            `json:"-"`
	Version  int               `json:"v"`
	Template pipeline.Template `json:"template"`
	// Since is when the pipeline got the schedule that it has. It is stored only
	// where that is not the entry's own time.
	Since time.Time `json:"since,omitzero"`
	// Paused is when the pipeline was paused, or zero. That has an entry of its own, and so outlasts a new deployment.
	Paused time.Time `json:"-"`
}

// Request returns what a run of the pipeline is to do.
func (d Deployment) Request(params map[string]string, options pipeline.Options) (pipeline.Request, error) {
	p, err := d.Template.Bind(params)
	if err := cmp.Or(d.Check(), err); err != nil {
		return pipeline.Request{}, err
	}
	if p.Script != nil && (options.Refresh != "" || options.Backfill() || len(options.Resources) > 0) {
		return pipeline.Request{}, fmt.Errorf("%s is a script, which decides for itself what it reads; leave out the refresh, the backfill and the resources", d.Name)
	}
	return pipeline.NewRequest(p, params, options), nil
}

// Check says why this barge cannot run the deployment, or is nil.
func (d Deployment) Check() error {
	if d.Version > version {
		return fmt.Errorf("pipeline %s was deployed by a newer barge, in version %d, and this fleet reads version %d; "+
			"upgrade the fleet, or deploy the pipeline again with the fleet's own barge", d.Name, d.Version, version)
	}
	return nil
}

// Create makes the registry, or sets its number of replicas.
func Create(ctx context.Context, js jetstream.JetStream, replicas int) (*Registry, error) {
	for _, bucket := range []struct {
		name  string
		ttl   time.Duration
		share quota.Share
	}{{pipelinesBucket, 0, quota.Pipelines}, {stateBucket, memory, quota.State}, {schedulesBucket, 0, quota.Schedules}} {
		config := jetstream.KeyValueConfig{Bucket: bucket.name, TTL: bucket.ttl, Replicas: replicas}
		if _, err := quota.Bucket(ctx, js, config, bucket.share); err != nil {
			return nil, err
		}
	}
	return Open(ctx, js)
}

// Open returns the registry that a coordinator has created.
func Open(ctx context.Context, js jetstream.JetStream) (*Registry, error) {
	r := &Registry{js: js}
	for name, bucket := range map[string]*jetstream.KeyValue{pipelinesBucket: &r.pipelines, stateBucket: &r.state, schedulesBucket: &r.schedules} {
		var err error
		if *bucket, err = js.KeyValue(ctx, name); err != nil {
			return nil, fmt.Errorf("open bucket %s: %w", name, err)
		}
	}
	return r, nil
}

// Deploy stores a pipeline under its name, in place of any other. A schedule that
// stays the same still fires for a time that has just passed.
func (r *Registry) Deploy(ctx context.Context, template pipeline.Template) error {
	earlier, err := r.Deployments(ctx)
	if err != nil {
		return err
	}
	d, triggers := Deployment{Version: version, Template: template}, template.Triggers()
	for _, old := range earlier {
		was := old.Template.Triggers()
		if old.Name == template.Name() && was.Schedule == triggers.Schedule && was.Timezone == triggers.Timezone {
			d.Since = old.Since
		}
	}
	data, err := json.Marshal(d)
	if err == nil {
		_, err = r.pipelines.Put(ctx, template.Name(), data)
	}
	return err
}

// Undeploy removes a pipeline.
func (r *Registry) Undeploy(ctx context.Context, name string) error {
	if _, err := r.Deployed(ctx, name); err != nil {
		return err
	}
	if err := r.pipelines.Purge(ctx, name); err != nil { // first, or the runs that a pause holds could start
		return err
	}
	return errors.Join(r.pipelines.Purge(ctx, pausedKey(name)), r.schedules.Purge(ctx, name))
}

// Deployed returns the pipeline of that name.
func (r *Registry) Deployed(ctx context.Context, name string) (Deployment, error) {
	all, err := r.Deployments(ctx)
	if err != nil {
		return Deployment{}, err
	}
	for _, d := range all {
		if d.Name == name {
			return d, nil
		}
	}
	return Deployment{}, fmt.Errorf("pipeline %q is %w", name, ErrNotDeployed)
}

// Deployments returns every deployed pipeline. It reads them only if one has changed.
func (r *Registry) Deployments(ctx context.Context) ([]Deployment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	status, err := r.pipelines.Status(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the deployed pipelines: %w", err)
	}
	info := status.(*jetstream.KeyValueBucketStatus).StreamInfo()
	if leader.Answered(info) && info.State.LastSeq == r.cachedAt {
		return r.cached, nil
	}
	entries, err := r.currentEntries(ctx)
	if err != nil {
		return nil, err
	}
	r.cached, r.cachedAt = nil, 0
	pauses := pausesAmong(entries)
	for _, entry := range entries {
		r.cachedAt = max(r.cachedAt, entry.Revision())
		if d, ok := decode(entry); ok {
			d.Paused = pauses[d.Name]
			r.cached = append(r.cached, d)
		}
	}
	return r.cached, nil
}

// currentEntries lists until it has the leader's last entry. Any replica may give a list,
// and an old one would refuse triggers, run an old template or cancel held runs.
func (r *Registry) currentEntries(ctx context.Context) ([]jetstream.KeyValueEntry, error) {
	wait, cancel := context.WithTimeout(ctx, lagWait)
	defer cancel()
	last, err := leader.Last(wait, r.js.Conn(), "KV_"+pipelinesBucket, "$KV."+pipelinesBucket+".>")
	if err != nil {
		return nil, fmt.Errorf("read the deployed pipelines: %w", err)
	}
	isRecent := func(entry jetstream.KeyValueEntry) bool { return entry.Revision() >= last.Sequence }
	for {
		entries, err := bus.Values(ctx, r.pipelines, ">")
		if err != nil || last == nil || slices.ContainsFunc(entries, isRecent) {
			return entries, err
		}
		if sleep.For(wait, leader.Pause) != nil {
			return nil, errors.New("read the deployed pipelines: a NATS server lags behind the others")
		}
	}
}

// decode skips what is no deployment: whoever may deploy can store anything, and
// that must not stop the other pipelines. It keeps what it can of a newer one, so
// that its triggers give runs that say why they fail.
func decode(entry jetstream.KeyValueEntry) (d Deployment, ok bool) {
	var head struct {
		Version int `json:"v"`
	}
	if strings.HasPrefix(entry.Key(), pausedPrefix) || json.Unmarshal(entry.Value(), &head) != nil {
		return d, false
	}
	d = Deployment{Name: entry.Key(), Revision: entry.Revision(), Since: entry.Created()}
	err := json.Unmarshal(entry.Value(), &d)
	d.Version = max(head.Version, 1)
	return d, d.Version > version || err == nil && d.Template.Name() == d.Name
}

// First reports whether a run is opened for the first time at this position of
// the log. It gives the same answer whenever that position is replayed.
func (r *Registry) First(ctx context.Context, run string, position uint64) (bool, error) {
	key, value := openedKey(run), strconv.FormatUint(position, 10)
	_, err := r.state.Update(ctx, key, []byte(value), 0)
	if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return err == nil, err
	}
	entry, err := r.state.Get(ctx, key)
	if err != nil {
		return false, err
	}
	return string(entry.Value()) == value, nil
}

// Opened reports whether First has been asked about a run.
func (r *Registry) Opened(ctx context.Context, run string) (bool, error) {
	_, err := r.state.Get(ctx, openedKey(run))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Forget drops what First knows of runs whose ids cannot come again. It purges
// the bucket's stream, since deleting a key leaves a marker behind.
func (r *Registry) Forget(ctx context.Context, runs []string) error {
	for _, run := range runs {
		stream, err := r.js.Stream(ctx, "KV_"+stateBucket)
		if err != nil {
			return err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+stateBucket+"."+openedKey(run))); err != nil {
			return err
		}
	}
	return nil
}

func openedKey(run string) string { return "opened." + run }

// Fired returns the latest time at which a pipeline's schedule has fired, or zero.
func (r *Registry) Fired(ctx context.Context, name string) (at time.Time, err error) {
	entry, err := r.schedules.Get(ctx, name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return at, nil
	}
	if err != nil {
		return at, err
	}
	return time.Parse(time.RFC3339Nano, string(entry.Value()))
}

// SetFired records what Fired returns.
func (r *Registry) SetFired(ctx context.Context, name string, at time.Time) error {
	_, err := r.schedules.PutString(ctx, name, at.Format(time.RFC3339Nano))
	return err
}
