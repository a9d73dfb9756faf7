package lake

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/schema"
)

func TestAFileWithoutFieldIDsIsReadByTheNameMapping(t *testing.T) {
	long := Type{Kind: Int64}
	chunks, err := encode([]arrow.Array{repeat(long, IntValue(1), 1), repeat(long, IntValue(2), 1)})
	if err != nil {
		t.Fatal(err)
	}
	s := &source{ParquetFile: chunks[0].File}
	// The file's columns are "0" and "1". The first was renamed, and the second dropped and added anew.
	s.findColumns(&Layout{Columns: []Column{{Name: "renamed", ID: 5}, {Name: "1", ID: 7}}, Mapping: map[string]int{"0": 5, "renamed": 5, "1": 6}})
	if s.number("renamed") != 0 || s.number("1") != -1 {
		t.Errorf("found the columns %v", s.columns)
	}
}

func TestAnIcebergTableStaysInTheCatalogThatItWasAddedTo(t *testing.T) {
	bucket, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	without, with := &Dataset{Bucket: bucket}, &Dataset{Bucket: bucket, HasServer: true}
	listErr := errors.Join(without.list(t.Context(), "t", schema.Iceberg), with.list(t.Context(), "t", schema.Iceberg))
	listed, err := without.Listed(t.Context())
	if err := errors.Join(listErr, err); err != nil {
		t.Fatal(err)
	}
	if _, err := without.openOwn(t.Context(), "t", schema.Iceberg, listed); !errors.Is(err, errNoCatalog) {
		t.Errorf("got %v", err)
	}
}
