package vector

// Short is the size up to which a value is copied by CopyShort. It takes in a UUID or a SHA-1 in hex.
const Short = 48

// CopyShort is faster than a copy of fewer bytes. It goes in parts, since Go makes a call for more than 16.
func CopyShort(to, from *[Short]byte) {
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	*(*[16]byte)(to[32:]) = [16]byte(from[32:])
}
