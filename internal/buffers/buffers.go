// Package buffers lends memory of about a chunk's size. A fresh buffer that
// large costs more in page faults than the work that is done in it.
package buffers

import (
	"bytes"
	"sync"
)

var pool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Get returns an empty buffer.
func Get() *bytes.Buffer {
	buffer := pool.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// Put takes back a buffer whose bytes nothing refers to any more.
func Put(buffer *bytes.Buffer) { pool.Put(buffer) }
