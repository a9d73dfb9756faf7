package filesystem

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bargehq/barge/extract/filesystem/internal/avrofile"
	"github.com/bargehq/barge/extract/internal/window"
	"github.com/bargehq/barge/internal/fault"
)

// headSize is how much of a file shows what it is.
const headSize = 64 << 10

// input is a file's content: decompressed and, if it is text, in UTF-8.
type input struct {
	*window.Window
	// key is the file's path below bucket_url, through any archive.
	key    string
	format format
	// zipped says that this is a zip archive or a workbook, and format that of its members.
	zipped bool
	// decoded says that the encoding was settled by the user or a byte order mark.
	decoded bool
	// budget, inside an archive, is how much more may be unpacked.
	budget *int64
	// packed, if the file is compressed, counts the bytes that were read of it.
	packed *watchedReader
	head   []byte // valid until the window is used
	// file is set if these are its own bytes, so that they can be read in place.
	file *file
}

// withInput completes in with the content of raw, and calls use on it. If in has
// no format, the content settles it.
func (s *source) withInput(r Resource, name string, in input, raw io.Reader, use func(input) error) error {
	content, packed, err := decompress(raw)
	if err != nil {
		return window.At(name, 0, err)
	}
	defer content.Close()
	if packed != nil {
		in.file, in.packed = nil, packed
	}
	if packed != nil && in.budget != nil {
		content = limitedReader{content, func(n int64) bool {
			*in.budget -= n
			return *in.budget >= 0
		}}
	}
	return s.withWindow(func(w *window.Window) error {
		in.Window = w
		if err := in.start(r, name, content); err != nil {
			return err
		}
		return use(in)
	})
}

func (s *source) withWindow(use func(*window.Window) error) error {
	w := s.windows.Get()
	defer s.windows.Put(w)
	defer w.Reset("", nil)
	return use(w)
}

// start puts the window at the first character and settles the format.
func (in *input) start(r Resource, name string, content io.Reader) error {
	magic, content := peek(content)
	if err := refuseUnreadable(magic); err != nil {
		return window.At(name, 0, err)
	}
	switch {
	case hasPrefix(magic, "PK\x03\x04", "PK\x05\x06"):
		in.zipped, in.file = true, nil
		in.Reset(name, content)
		return nil
	case hasPrefix(magic, avrofile.Magic):
		in.format, in.file = avro, nil
		in.Reset(name, content)
		return nil
	case in.format == xlsx:
		return window.At(name, 0, fault.Data.Errorf("the file is no Excel workbook; if it is text under a wrong name, set format (--input-format) to csv, tsv or xml"))
	}
	return in.startText(r, name, magic, content)
}

func (in *input) startText(r Resource, name string, magic []byte, content io.Reader) error {
	named, err := r.textEncoding()
	if err != nil {
		return err
	}
	const utf8Mark = "\ufeff"
	isUTF8 := hasPrefix(magic, utf8Mark) || named == unicode.UTF8 && !hasPrefix(magic, "\xff\xfe", "\xfe\xff")
	if !isUTF8 && !hasPrefix(magic, parquetMagic) {
		content, in.file = transform.NewReader(content, unicode.BOMOverride(named.NewDecoder())), nil
	}
	in.decoded = r.Encoding != "" || !isUTF8 || hasPrefix(magic, utf8Mark)
	in.Reset(name, content)
	if in.head, _, err = in.Peek(headSize); err != nil {
		return err
	}
	if hasPrefix(in.head, utf8Mark) {
		in.head = in.head[len(utf8Mark):]
		in.Advance(len(utf8Mark))
	}
	if in.format == "" {
		if in.format, err = formatByContent(in.head); err != nil {
			return window.At(name, 1, err)
		}
	}
	return nil
}

func (r Resource) textEncoding() (encoding.Encoding, error) {
	named, err := htmlindex.Get(cmp.Or(r.Encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("encoding %q is unknown; use a name such as utf-8, utf-16le, windows-1252, latin1 or shift_jis", r.Encoding)
	}
	return named, nil
}

// decompress goes by the first bytes, since standard input has no name and a
// download may have been unpacked under its old one. packed is nil for a plain file.
func decompress(raw io.Reader) (content io.ReadCloser, packed *watchedReader, err error) {
	magic, raw := peek(raw)
	packed = &watchedReader{r: raw}
	switch {
	case hasPrefix(magic, "\x1f\x8b"):
		content, err = gzip.NewReader(bufio.NewReaderSize(packed, headSize))
	case hasPrefix(magic, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"): // a frame, or the skippable one of pzstd
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1)); err == nil {
			content = decoder.IOReadCloser()
		}
	case hasPrefix(magic, "BZh") && hasPrefix(magic[min(4, len(magic)):], "1AY&SY", "\x17rE8P\x90"): // a block, or the end
		content = unpackedReader{io.NopCloser(bzip2.NewReader(bufio.NewReaderSize(packed, headSize))), packed}
		return packed.limit(content), packed, nil
	default:
		return io.NopCloser(raw), nil, nil
	}
	unpacked := unpackedReader{content, packed}
	return unpacked, packed, unpacked.explain(err)
}

// watchedReader remembers a failure to read, to tell it from damaged content.
type watchedReader struct {
	r    io.Reader
	read int64
	err  error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.read += int64(n)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}

// limit fails content once it is too much for the bytes that it was unpacked from.
func (w *watchedReader) limit(content io.ReadCloser) io.ReadCloser {
	var total int64
	return limitedReader{content, func(n int64) bool {
		total += n
		return total <= unpackLimit(w.read)
	}}
}

type unpackedReader struct {
	io.ReadCloser
	packed *watchedReader
}

func (u unpackedReader) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	return n, u.explain(err)
}

func (u unpackedReader) explain(err error) error {
	switch {
	case err == nil || err == io.EOF: //nolint:errorlint // a wrapped EOF is a file that broke off
		return err
	case u.packed.err != nil:
		return u.packed.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Data.Errorf("the compressed file is truncated (%w); get a complete copy", err)
	}
	return fault.Data.Errorf("the compressed file is damaged (%w); get a good copy", err)
}

// peek returns the first bytes of r, and a reader that still starts with them
// and still fails where r did.
func peek(r io.Reader) ([]byte, io.Reader) {
	magic, err := io.ReadAll(io.LimitReader(r, 512))
	if err != nil {
		r = failedReader{err}
	}
	return magic, io.MultiReader(bytes.NewReader(magic), r)
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

func hasPrefix(data []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(data, []byte(prefix)) {
			return true
		}
	}
	return false
}
