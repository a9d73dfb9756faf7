// Package reuse passes large buffers from one job to the next.
package reuse

import (
	"sync"
	"weak"
)

// Pool is a sync.Pool in which every processor finds every value. The plain one hides
// some, so that a job which starts on another processor fills megabytes of new memory.
type Pool[T any] struct {
	mu   sync.Mutex
	idle []weak.Pointer[T]
	// alive is never read. It only has a value outlast one garbage collection.
	alive sync.Pool
}

// Get returns the value that was put last, or else a zero one.
func (p *Pool[T]) Get() *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := len(p.idle) - 1
		value := p.idle[last].Value()
		p.idle = p.idle[:last]
		if value != nil {
			return value
		}
	}
	return new(T)
}

// Put takes a value that its caller no longer uses.
func (p *Pool[T]) Put(value *T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, weak.Make(value))
	p.alive.Put(value)
}
