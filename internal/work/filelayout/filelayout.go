// Package filelayout names the plain files of a dataset by one of dlt's layouts,
// such as "{table_name}/{YYYY}/{load_id}.{file_id}.{ext}", and finds them again.
package filelayout

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bargehq/barge/blobstore"
)

// defaultLayout is dlt's layout, which also holds for the tables whose names start with "_dlt".
const defaultLayout = "{table_name}/{load_id}.{file_id}.{ext}"

const (
	ownPrefix = "_dlt"
	// maxPart is the longest name of a file or folder on the usual file systems.
	maxPart = 255
)

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	ownTables   = Layout{text: defaultLayout, prefix: "{table_name}/", separator: "/"}
)

// Layout is a layout that has been checked.
type Layout struct {
	text string // ends in ".{ext}"
	// prefix is text up to {table_name} and the separator after it. It starts the keys of a table.
	prefix, separator string
	extra             map[string]string
	now               time.Time // if set, in place of the load's time
}

// Parse takes the keys layout, extra_placeholders and current_datetime. Each may be empty.
func Parse(text string, extra map[string]string, currentDatetime string) (Layout, error) {
	given := cmp.Or(text, defaultLayout)
	l := Layout{text: strings.ReplaceAll(given, `\`, "/")}
	if !strings.Contains(l.text, "{ext}") {
		l.text += ".{ext}"
	}
	var err error
	if l.extra, err = parseExtra(extra); err != nil {
		return Layout{}, err
	}
	if l.now, err = parseTime(currentDatetime); err != nil {
		return Layout{}, err
	}
	for _, step := range []func() error{l.checkPlaceholders, l.findPrefix, l.checkPath} {
		if err := step(); err != nil {
			return Layout{}, fmt.Errorf("layout %q %w", given, err)
		}
	}
	return l, nil
}

func parseExtra(given map[string]string) (map[string]string, error) {
	extra := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, taken := standard[name]; taken {
			return nil, fmt.Errorf("extra_placeholders: {%s} has a meaning already; choose another name", name)
		}
		extra[name] = strings.ReplaceAll(given[name], `\`, "/")
	}
	return extra, nil
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, form := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(form, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("current_datetime %q is not a time; write it as 2031-03-04 or 2031-03-04T05:06:07+01:00", text)
}

func (l *Layout) checkPlaceholders() error {
	if strings.ContainsAny(placeholder.ReplaceAllString(l.text, ""), "{}") {
		return errors.New("has a brace that belongs to no placeholder; remove it")
	}
	for _, found := range placeholder.FindAllString(l.text, -1) {
		_, isStandard := standard[nameOf(found)]
		if _, isExtra := l.extra[nameOf(found)]; !isStandard && !isExtra {
			return fmt.Errorf("has the unknown placeholder %s; correct it, or give its value in extra_placeholders", found)
		}
	}
	return nil
}

func (l *Layout) findPrefix() error {
	before, after, found := strings.Cut(l.text, "{table_name}")
	if !found {
		return errors.New("lacks {table_name}, by which a table's files are found; add it")
	}
	if other := placeholder.FindString(strings.ReplaceAll(before, "{schema_name}", "")); other != "" {
		return fmt.Errorf("has %s before {table_name}, where only {schema_name} may be; move it", other)
	}
	separator, size := utf8.DecodeRuneInString(after)
	if size == 0 || separator == '{' || unicode.IsLetter(separator) || unicode.IsDigit(separator) {
		return errors.New("needs a separator after {table_name}; add a slash or a dot")
	}
	l.separator = after[:size]
	l.prefix = before + "{table_name}" + l.separator
	return nil
}

func (l *Layout) checkPath() error {
	if !strings.Contains(l.text, "{file_id}") {
		return errors.New("lacks {file_id}, so a table's files would overwrite each other; add it")
	}
	if !strings.HasSuffix(l.text, ".{ext}") {
		return errors.New("does not end in .{ext}, by which readers know a file's format; move it there")
	}
	sample := l.render(l.text, File{Schema: "s", Table: "t", LoadID: "1", ID: "f", Extension: "e"})
	if blobstore.CheckKey(sample) != nil || strings.HasPrefix(path.Base(sample), ".") {
		return fmt.Errorf("gives paths such as %q; no part may be empty, . or .., and no file's name may start with a dot", sample)
	}
	if strings.HasPrefix(sample, ownPrefix) || strings.HasPrefix(sample, "init/") {
		return errors.New("starts with a name that the dataset needs for itself; choose another")
	}
	return nil
}

func nameOf(placeholder string) string { return placeholder[1 : len(placeholder)-1] }

func (l Layout) of(table string) Layout {
	if strings.HasPrefix(table, ownPrefix) {
		return ownTables
	}
	return l
}

// File is what the placeholders say of a file.
type File struct {
	Schema, Table, LoadID string
	// ID is unique in the load.
	ID string
	// Extension has no dot at its start.
	Extension string
	// At is the load's time.
	At time.Time
}

// Key returns where a file goes in its dataset's folder. No other file has that key.
func (l Layout) Key(f File) (string, error) {
	l = l.of(f.Table)
	if l.separator != "_" && strings.Contains(f.Table, l.separator) {
		return "", fmt.Errorf("table %q has the %q that ends a table's name in the layout; rename it, or use snake_case naming", f.Table, l.separator)
	}
	if !strings.Contains(l.text, "{load_id}") {
		load := sha256.Sum256([]byte(f.LoadID))
		f.ID = fmt.Sprintf("%x%s", load[:8], f.ID)
	}
	key := l.render(l.text, f)
	for part := range strings.SplitSeq(key, "/") {
		if len(part) > maxPart {
			return "", fmt.Errorf("table %q: the layout gives the name %q, which is over %d bytes; shorten the table's name or the layout", f.Table, part, maxPart)
		}
	}
	return key, blobstore.CheckKey(key)
}

func (l Layout) render(text string, f File) string {
	now := cmp.Or(l.now, f.At.UTC())
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if p, isStandard := standard[nameOf(found)]; isStandard {
			return p.value(f, now)
		}
		return l.extra[nameOf(found)]
	})
}
