package columnar

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/bargehq/barge/destinations"
)

// Write encodes a batch as one file. Compression is worth its time only for a
// file that crosses a network; one for a lake is always compressed.
// A column for Parquet may be run-end encoded, if only its nulls repeat.
func Write(w io.Writer, batch arrow.RecordBatch, format destinations.Format, compressed bool) error {
	if format == destinations.Arrow {
		return writeArrow(w, batch, compressed)
	}
	lake := format == destinations.LakeParquet
	return writeParquet(w, batch, parquetOptions{compressed: compressed || lake, statistics: lake})
}

// WriteFinal encodes a file that a lake keeps as it is. It may have dictionaries, with which a Joiner would have to decode it.
func WriteFinal(w io.Writer, batch arrow.RecordBatch) error {
	return writeParquet(w, batch, parquetOptions{compressed: true, statistics: true, dictionaries: true})
}

func writeArrow(w io.Writer, batch arrow.RecordBatch, compressed bool) error {
	options := []ipc.Option{ipc.WithSchema(batch.Schema())}
	if compressed {
		options = append(options, ipc.WithLZ4())
	}
	stream := ipc.NewWriter(w, options...)
	return errors.Join(stream.Write(batch), stream.Close())
}
