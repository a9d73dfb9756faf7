package vector

// Short is the size up to which CopyLoosely needs no call.
const Short = 32

// CopyLoosely copies value to a place in dst, which must have the capacity for it and for Short
// bytes there. It may fill all of those, since a copy of a fixed size is faster.
func CopyLoosely(dst []byte, at int, value []byte) {
	if len(value) <= Short && cap(value) >= Short {
		*(*[Short]byte)(dst[at : at+Short]) = [Short]byte(value[:Short])
	} else {
		copy(dst[at:at+len(value)], value)
	}
}
