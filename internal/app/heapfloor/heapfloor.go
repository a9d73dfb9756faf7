// Package heapfloor spares a short-lived program its first garbage collections, which
// take a sixth of a small run. Importing it is all that a program has to do.
//
// It imports nothing, and so starts before the packages that fill the heap.
package heapfloor

// Go collects once the heap has doubled, and this counts as heap. It is never touched, so it is not
// resident. But it counts against GOMEMLIMIT, and lets as much more garbage gather.
var floor []byte //nolint:unused // it only has to stay alive

func init() { floor = make([]byte, 16<<20) }
