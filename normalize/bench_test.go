package normalize

import (
	"bytes"
	"flag"
	"io"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/codec/columnar"
)

var benchInput = flag.String("input", "", "JSON Lines file for BenchmarkChunk, which takes its first 8 MiB")

// BenchmarkChunk times one chunk against a schema that is already complete.
func BenchmarkChunk(b *testing.B) {
	data, err := os.ReadFile(*benchInput)
	if err != nil {
		b.Skip("needs -input: ", err)
	}
	piece := extract.Piece{JSON: data[:bytes.LastIndexByte(data[:min(len(data), 8<<20)], '\n')], Lines: true}
	job := newDataset(b, "", "").load(piece).nextJob()
	job.Runs = true
	for _, format := range []destinations.Format{"none", destinations.Arrow, destinations.Parquet, destinations.LakeParquet} {
		b.Run(string(format), func(b *testing.B) {
			job.Capabilities.Format = format
			b.SetBytes(int64(len(piece.JSON)))
			for b.Loop() {
				n := New(job, func(_ string, batch arrow.RecordBatch) error {
					if format == "none" {
						return nil
					}
					if format == destinations.LakeParquet {
						return columnar.WriteFinal(io.Discard, batch)
					}
					return columnar.Write(io.Discard, batch, format, false)
				})
				if err := n.Add(Resource{Name: "t"}, piece); err != nil {
					b.Fatal(err)
				}
				if _, err := n.Finish(); err != nil {
					b.Fatal(err)
				}
				n.Close()
			}
		})
	}
}

func (d *dataset) nextJob() Job {
	job := d.job
	job.Start, job.Merged = d.schema, d.schema
	return job
}
