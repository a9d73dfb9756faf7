package chunk

import (
	"context"
	"fmt"
	"slices"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/work/objects"
	"github.com/bargehq/barge/jobs"
)

// The limits that a record's position, one integer, sets on a run.
const (
	MaxPartitions = 1 << 19
	maxChunks     = 1 << 20
)

// partitionsPerObject bounds what an extract job reads to find its own partition.
const partitionsPerObject = 1000

// Partitions is an object that lists partitions.
type Partitions struct {
	Version    int                 `json:"v"`
	Partitions []extract.Partition `json:"partitions"`
}

// FileID names a chunk's nth file. IDs sort in source order.
func FileID(partition, chunk, n int) string { return fmt.Sprintf("%05x%05x%05x", partition, chunk, n) }

func areAlike(a, b extract.Partition) bool {
	return a.Resumable == b.Resumable && a.Once == b.Once && a.Waits == b.Waits
}

// StartPartitions begins to store partitions, and returns them as rows of like ones. Those may be passed on after w.Wait.
func StartPartitions(ctx context.Context, w *objects.Writer, all []extract.Partition) ([]jobs.Partitions, error) {
	var rows []jobs.Partitions
	for batch := range slices.Chunk(all, partitionsPerObject) {
		key, err := w.StartJSON(ctx, "partitions", Partitions{Version, batch})
		if err != nil {
			return nil, err
		}
		for i, p := range batch {
			if i == 0 || !areAlike(p, batch[i-1]) {
				rows = append(rows, jobs.Partitions{Key: key, First: i, Resumable: p.Resumable, Once: p.Once, Waits: p.Waits})
			}
			rows[len(rows)-1].Count++
		}
	}
	return rows, nil
}
