//go:build !purego

package jsonscan

// skipPlainWide is skipPlain in steps of 32 bytes, for an i that is not negative. Most
// texts then end in the first step, where a processor cannot guess the number of shorter ones.
// It needs only SSE2, which every amd64 has.
//
//go:noescape
func skipPlainWide(data []byte, i int) int
