package objects

import (
	"bytes"

	"github.com/bargehq/barge/internal/reuse"
)

// buffers holds memory of about a chunk's size. A fresh buffer that large costs
// more in page faults than the work that is done in it.
var buffers reuse.Pool[bytes.Buffer]

// Buffer returns an empty buffer.
func Buffer() *bytes.Buffer {
	buffer := buffers.Get()
	buffer.Reset()
	return buffer
}

// Recycle takes back a buffer whose bytes nothing refers to any more.
func Recycle(buffer *bytes.Buffer) { buffers.Put(buffer) }
