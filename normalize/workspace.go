package normalize

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bargehq/barge/internal/codec/jsonscan"
	"github.com/bargehq/barge/internal/codec/vector"
	"github.com/bargehq/barge/internal/reuse"
)

// workspace is the memory that one chunk leaves to the next.
type workspace struct {
	scanner   jsonscan.Scanner
	canonical jsonscan.Canonical
	scratch   []byte
	recent    recentFields
	// scalars reads single values for a walk.
	scalars jsonscan.Scanner
	// A vector goes back to a column of the same name, whose size it has grown to.
	spare, used map[[2]string]*vector.Vector
}

var workspaces reuse.Pool[workspace]

func takeWorkspace() *workspace {
	w := workspaces.Get()
	if w.used == nil {
		w.spare, w.used = map[[2]string]*vector.Vector{}, map[[2]string]*vector.Vector{}
	}
	return w
}

func (w *workspace) vector(table, column string, typ arrow.DataType) *vector.Vector {
	key := [2]string{table, column}
	v := w.spare[key]
	if v == nil {
		v = new(vector.Vector)
	}
	delete(w.spare, key)
	w.used[key] = v
	v.Reset(typ)
	return v
}

func (w *workspace) release() {
	w.scanner.Reset(nil)
	w.scalars.Reset(nil)
	clear(w.recent[:])
	clear(w.spare)
	w.spare, w.used = w.used, w.spare
	size := cap(w.scratch)
	for _, v := range w.spare {
		size += v.Size()
	}
	if size <= 2*defaultBudget {
		workspaces.Put(w)
	}
}
