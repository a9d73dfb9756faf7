package normalize

import (
	"crypto/sha3"
	"encoding/base64"
	"encoding/binary"
	"testing"
)

func idAt(load string, partition, chunk, row int) string {
	job := Job{Pipeline: "p", LoadID: load, Partition: partition, Chunk: chunk}
	n := &Normalizer{job: job, ids: newIDs(job)}
	return string(n.newID(&table{ids: n.idSeries("t"), rows: row}))
}

func TestAnIDByPositionIsTheHashOfTheLoadWithThePlaceAdded(t *testing.T) {
	sum := sha3.SumSHAKE128([]byte("p/1767225600.5/t"), idBytes)
	end := binary.BigEndian.Uint32(sum[6:]) + 0x7edcba98
	binary.BigEndian.PutUint64(sum, binary.BigEndian.Uint64(sum)+0x12345678<<16)
	binary.BigEndian.PutUint32(sum[6:], end)
	want := risingBase64.EncodeToString(sum)[:13] + base64.RawStdEncoding.EncodeToString(sum)[13:]
	if got := idAt("1767225600.5", 0x123, 0x45678, 0x7edcba98); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestIDsByPositionRiseAndHaveTheFormOfDlts(t *testing.T) {
	var last string
	for _, partition := range []int{0, 1, 63, 64, 4000} {
		for _, chunk := range []int{0, 1, 63, 64, 1<<chunkBits - 1} {
			for row := 0; row < 1<<24; row += 1 + row/16 {
				id := idAt("1767225600.5", partition, chunk, row)
				if bytes, err := base64.RawStdEncoding.Strict().DecodeString(id); err != nil || len(bytes) != idBytes {
					t.Fatalf("%q is not %d bytes in base64: %v", id, idBytes, err)
				}
				if id <= last {
					t.Fatalf("partition %d, chunk %d, row %d: %q follows %q", partition, chunk, row, id, last)
				}
				last = id
			}
		}
	}
}

func TestIDsOfTwoLoadsDifferAtBothEnds(t *testing.T) {
	a, b := idAt("1767225600.5", 0, 0, 1), idAt("1767225600.6", 0, 0, 1)
	if a[:8] == b[:8] || a[8:] == b[8:] {
		t.Errorf("got %q and %q", a, b)
	}
}
