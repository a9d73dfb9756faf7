package reuse

import (
	"bytes"
	"runtime"
	"testing"
)

func TestAValueGoesToOneUserAtATime(t *testing.T) {
	var pool Pool[bytes.Buffer]
	first := pool.Get()
	pool.Put(first)
	if pool.Get() != first {
		t.Error("the idle value was not reused")
	}
	if pool.Get() == first {
		t.Error("a value in use was given out again")
	}
}

func TestAnIdleValueIsCollected(t *testing.T) {
	var pool Pool[bytes.Buffer]
	pool.Put(bytes.NewBuffer(make([]byte, 1<<20)))
	runtime.GC()
	runtime.GC()
	if size := pool.Get().Cap(); size != 0 {
		t.Errorf("the pool kept %d bytes", size)
	}
}
