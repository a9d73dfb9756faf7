package filesystem

import (
	"context"
	"fmt"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/extract/filesystem/internal/jsonfile"
	"github.com/bargehq/barge/extract/internal/csvfile"
	"github.com/bargehq/barge/extract/internal/window"
	"github.com/bargehq/barge/internal/codec/jsonpath"
	"github.com/bargehq/barge/internal/fault"
)

// selectorKeys returns data_selector as a path in JSON. It has no keys if it selects the whole.
func (r Resource) selectorKeys() ([]string, error) {
	path, err := jsonpath.Parse(r.DataSelector)
	if err != nil {
		return nil, fmt.Errorf("data_selector: %w", err)
	}
	keys, ok := path.Keys()
	if !ok {
		return nil, fmt.Errorf("data_selector %q may have only names and [*], since a file is read in one pass; filter records in processing_steps", r.DataSelector)
	}
	return keys, nil
}

func (in input) isJSONLines() bool {
	return (in.format == jsonLines || in.format == jsonValues) && jsonfile.IsLines(in.head, in.format == jsonLines)
}

func (r reading) streamJSON(in input, yield func(extract.Piece) error) error {
	keys, err := r.resource.selectorKeys()
	if err != nil {
		return fault.Config.Wrap(err)
	}
	if len(keys) > 0 {
		return r.streamSelected(in, keys, yield)
	}
	if err := r.checkWhole(in); err != nil {
		return err
	}
	if in.isJSONLines() {
		return jsonfile.StreamLines(in.Window, pieceSize, yield)
	}
	return jsonfile.StreamValues(in.Window, pieceSize, yield)
}

func (r reading) streamSelected(in input, keys []string, yield func(extract.Piece) error) error {
	advice := "check it against the file"
	if list := jsonfile.WrappedList(in.head, nil); list != "" {
		advice = "to load the list that it has, set data_selector: " + list
	}
	selection, err := jsonfile.StreamSelected(in.Window, keys, pieceSize, yield)
	if err != nil {
		return err
	}
	if failed := selection.Failure; failed.Line > 0 {
		problem := fmt.Sprintf("the document that starts here reports an error in %q", failed.Key)
		if !failed.HasRecords {
			return r.doubt(in.Name, failed.Line, problem+", and has no records", "get the file again, or leave it out")
		}
		r.warn(in.Name, failed.Line, problem+", so its records may be incomplete")
	}
	if selection.EmptyAt == 0 {
		return nil
	}
	if !selection.Found {
		return window.At(in.Name, 0, fault.Data.Errorf("the file has nothing at data_selector %q; %s", r.resource.DataSelector, advice))
	}
	problem := fmt.Sprintf("the document that starts here has null or nothing at data_selector %q", r.resource.DataSelector)
	return r.doubt(in.Name, selection.EmptyAt, problem, "if it has no records, give it [] there")
}

// checkWhole looks at a file that is read without data_selector, for one that is a wrapper or an error.
func (r reading) checkWhole(in input) error {
	if r.resource.DataSelector != "" {
		return nil
	}
	if key := jsonfile.MereFailure(in.head); key != "" {
		return r.doubt(in.Name, 0, fmt.Sprintf("the file holds only the report of an error, in %q", key), "if that is its record, set data_selector: '$'")
	}
	if list := jsonfile.WrappedList(in.head, append(csvfile.KeyFields(r.resource.Hints), "id")); list != "" {
		r.host.Warn(fmt.Sprintf(`resource %q: a whole file is read as one record, with a list inside; for a row from each item, set data_selector: %s; to keep it so, set data_selector: '$'`,
			r.resource.Name, list))
	}
	return nil
}

// splitsLines reports whether workers can read parts of a file without what comes before.
func (r reading) splitsLines(in input) bool {
	return in.isJSONLines() && r.resource.DataSelector == "" && r.resource.LineColumn == ""
}

func (e *extraction) splitLines(f file, in input) error {
	if err := e.checkWhole(in); err != nil {
		return err
	}
	for lines := range jsonfile.Split(in.head, in.Offset, f.Size, e.rangeSize) {
		if err := e.addRef(ref{Files: []file{f}, Lines: &lines}, lines.Length); err != nil {
			return err
		}
	}
	return nil
}

func (r reading) readLines(ctx context.Context, f file, lines jsonfile.Range, yield func(extract.Piece) error) error {
	return r.withSpan(ctx, f, lines.Offset, lines.Length+jsonfile.Overrun, func(w *window.Window) error {
		return lines.Read(w, func(offset int64) int64 { return r.lineAt(ctx, f, offset) }, yield)
	})
}

// lineAt counts the lines before offset. It returns 0 if the file is not to be had.
func (r reading) lineAt(ctx context.Context, f file, offset int64) (line int64) {
	f.Size = offset
	_ = r.withSpan(ctx, f, 0, offset, func(w *window.Window) error {
		for {
			data, last, err := w.Peek(pieceSize)
			if err != nil {
				return err
			}
			if last {
				line = w.Line + window.CountLines(data)
				return nil
			}
			w.Advance(len(window.TrimCR(data)))
		}
	})
	return line
}
