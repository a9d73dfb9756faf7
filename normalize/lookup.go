package normalize

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/bargehq/barge/internal/codec/jsonscan"
)

// outline is a key's size and its first and last eight bytes, which is all of most keys.
// A field holds it, and so is compared with a key without a look at other memory.
type outline struct {
	head, tail uint64
	size       int
}

// maxOutlined is the size up to which keys with equal outlines are equal.
const maxOutlined = 16

func outlineOf(key []byte) outline {
	size := len(key)
	if cap(key) < 8 {
		key = append(make([]byte, 0, 8), key...)
	}
	padded := key[:max(size, 8)]
	own := ^(uint64(math.MaxUint64) << (8 * uint(size)))
	return outline{binary.LittleEndian.Uint64(padded) & own, binary.LittleEndian.Uint64(padded[len(padded)-8:]) & own, size}
}

// isFor reports whether f, which may be nil, is for the key with this outline.
func (f *field) isFor(rawKey []byte, o outline) bool {
	return f != nil && f.outline == o && (o.size <= maxOutlined || f.rawKey == string(rawKey))
}

// recentFields is a cache in front of the fields' maps, for records whose keys come in no order.
type recentFields [1 << 14]*field

func (r *recentFields) place(object *field, key outline) **field {
	const salt1, salt2 = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f
	high, low := bits.Mul64(key.head^salt1, key.tail^object.outline.head^salt2)
	return &r[(high^low)%uint64(len(r))]
}

// lookUp returns the field for a member of an object, whose key has this outline.
func (n *Normalizer) lookUp(s *site, object *field, member jsonscan.Value, o outline) *field {
	place := n.recent.place(object, o)
	if f := *place; !f.isFor(member.RawKey(), o) || f.parent != object {
		*place = n.member(s, object, member.RawKey(), member.Key)
	}
	return *place
}
