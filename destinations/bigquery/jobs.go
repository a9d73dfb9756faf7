package bigquery

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/bargehq/barge/internal/sleep"
)

const (
	// defaultLocation is dlt's.
	defaultLocation = "US"
	// jobTries takes a job that BigQuery throttles or loses through some three minutes.
	jobTries = 12
	// cancelWait is how long a canceled call waits to learn what became of its job.
	cancelWait = 20 * time.Second
)

func (c *client) jobLocation() string { return cmp.Or(c.location, defaultLocation) }

// startJob takes the refusal of a known id for success: an earlier request got
// through, though its answer did not. If open is set, it gives a file to upload.
// See https://cloud.google.com/bigquery/docs/running-jobs#generate-jobid.
func (c *client) startJob(ctx context.Context, id string, config *bq.JobConfiguration, open func() (io.Reader, error)) error {
	job := &bq.Job{JobReference: &bq.JobReference{ProjectId: c.project, Location: c.jobLocation(), JobId: id}, Configuration: config}
	_, err := request(ctx, func(...googleapi.CallOption) (*bq.Job, error) {
		insert := c.service.Jobs.Insert(c.project, job).Context(ctx)
		if open == nil {
			return insert.Do()
		}
		file, err := open()
		if err != nil {
			return nil, err
		}
		return insert.Media(file, googleapi.ContentType("application/octet-stream")).Do()
	})
	return unless(err, duplicate)
}

func (c *client) getJob(ctx context.Context, id string) (*bq.Job, error) {
	// The whole job would repeat its script, which may be a megabyte, at each poll.
	return request(ctx, c.service.Jobs.Get(c.project, id).Location(c.jobLocation()).Fields("status").Context(ctx).Do)
}

// awaitJob returns a *jobError if the job has failed.
func (c *client) awaitJob(ctx context.Context, id string) error {
	for pause := 50 * time.Millisecond; ; pause = min(pause*4/3, 3*time.Second) {
		job, err := c.getJob(ctx, id)
		if err != nil {
			return err
		}
		if job.Status != nil && job.Status.State == "DONE" {
			return classify(failureOf(id, job.Status))
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// runQuery runs SQL once, and returns the id of its job. If ctx ends, it stops the
// job and waits a little for its outcome, so that nothing commits behind the caller's back.
func (c *client) runQuery(ctx context.Context, config *bq.JobConfiguration) (id string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	id = "barge_" + rand.Text()
	config.Query.UseLegacySql = new(false)
	err = c.startJob(ctx, id, config, nil)
	if err == nil {
		err = c.awaitJob(ctx, id)
	}
	if err == nil || ctx.Err() == nil {
		return id, err
	}
	lastCall, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelWait)
	defer cancel()
	_, _ = c.service.Jobs.Cancel(c.project, id).Location(c.jobLocation()).Context(lastCall).Do() // the wait tells
	err = c.awaitJob(lastCall, id)
	if failure := asJobError(err); failure != nil {
		return id, fmt.Errorf("%w: %w", ctx.Err(), failure)
	}
	if err != nil {
		return id, ctx.Err()
	}
	return id, nil
}

// query runs SQL that is harmless to repeat, and returns its rows.
func (c *client) query(ctx context.Context, sql string) (rows [][]any, err error) {
	var id string
	err = repeat(ctx, jobMayPass, backoff.WithMaxTries(jobTries), func() error {
		id, err = c.runQuery(ctx, &bq.JobConfiguration{Query: &bq.JobConfigurationQuery{Query: sql}})
		return err
	})
	if err != nil {
		return nil, err
	}
	err = c.readRows(ctx, id, func(_ []string, row []any) error {
		if row != nil {
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// loadOnce sees to it that exactly one load job of a name succeeds. The id of a
// failed job cannot be used again, so ids are numbered. Every worker goes through
// them in order, and past one only once that has failed.
func (c *client) loadOnce(ctx context.Context, name string, start func(id string) error) error {
	number := 0
	return repeat(ctx, jobMayPass, backoff.WithMaxTries(jobTries), func() error {
		for {
			id := fmt.Sprint(name, "_", number)
			number++
			err := c.awaitJob(ctx, id)
			if asJobError(err) != nil {
				continue // an earlier attempt's failure, whose cause may be gone
			}
			if reasonOf(err) != notFound {
				return err
			}
			if err := start(id); err != nil {
				return err
			}
			return c.awaitJob(ctx, id)
		}
	})
}
