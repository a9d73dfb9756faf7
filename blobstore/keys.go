package blobstore

import (
	"io/fs"
	"strings"

	"github.com/bargehq/barge/internal/fault"
)

// CheckKey refuses a key that is not a plain relative path. The error matches fs.ErrInvalid.
func CheckKey(key string) error {
	for part := range strings.SplitSeq(key, "/") {
		if part == "" || part == "." || part == ".." || strings.ContainsRune(part, 0) {
			return fault.Config.Errorf(`key %q: %w: use a relative path without empty, "." or ".." parts`, key, fs.ErrInvalid)
		}
	}
	return nil
}

// CheckPrefix refuses a prefix that no valid key starts with.
func CheckPrefix(prefix string) error {
	if CheckKey(prefix+"x") != nil {
		return CheckKey(prefix)
	}
	return nil
}
