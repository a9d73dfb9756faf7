package normalize

import (
	"crypto/sha3"
	"encoding/base64"
	"testing"
)

func TestAnIDByPositionIsTheHashOfTheLoadWithThePlaceFlippedIn(t *testing.T) {
	job := Job{Pipeline: "p", LoadID: "1767225600.5", Partition: 0x123, Chunk: 0x45678}
	n := &Normalizer{ids: newIDs(job)}
	n.record.row = 0x7edcba98
	want := sha3.SumSHAKE128([]byte("p/1767225600.5"), idBytes)
	for i, b := range []byte{0, 0, 0x12, 0x34, 0x56, 0x78, 0x7e, 0xdc, 0xba, 0x98} {
		want[i] ^= b
	}
	if got, want := string(n.newID()), base64.RawStdEncoding.EncodeToString(want); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
