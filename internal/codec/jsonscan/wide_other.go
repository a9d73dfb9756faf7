//go:build !amd64 || purego

package jsonscan

func skipPlainWide(data []byte, i int) int { return skipPlain(data, i) }
