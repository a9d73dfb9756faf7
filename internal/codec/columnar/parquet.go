package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/s2"

	"github.com/bargehq/barge/internal/reuse"
)

const parquetMagic = "PAR1"

// parquetWriter leaves headers and metadata to arrow-go, and fills the pages
// itself: a flat Arrow column is nearly a plain page already, which the general
// column writers cannot make use of. BenchmarkParquet compares the two.
type parquetWriter struct {
	parquetOptions
	out countingWriter

	pages        file.PageWriter
	page, packed []byte
}

type parquetOptions struct {
	compressed, statistics bool
	// dictionaries are made from the statistics and always compressed, so they need both.
	dictionaries bool
}

func (o parquetOptions) codec() compress.Compression {
	if o.compressed {
		return compress.Codecs.Snappy
	}
	return compress.Codecs.Uncompressed
}

var parquetWriters reuse.Pool[parquetWriter]

// writeParquet writes a batch as one row group.
func writeParquet(w io.Writer, batch arrow.RecordBatch, options parquetOptions) error {
	p := parquetWriters.Get()
	defer func() {
		p.out.Writer = nil
		parquetWriters.Put(p)
	}()
	p.out, p.parquetOptions = countingWriter{Writer: w}, options
	columns, err := parquetSchema(batch.Schema())
	if err != nil {
		return err
	}
	if _, err := io.WriteString(&p.out, parquetMagic); err != nil {
		return err
	}
	properties := parquet.NewWriterProperties(parquet.WithDictionaryDefault(false), parquet.WithCompression(p.codec()))
	footer := metadata.NewFileMetadataBuilder(columns, properties, nil)
	if batch.NumRows() > 0 {
		group := footer.AppendRowGroup()
		group.SetNumRows(int(batch.NumRows()))
		for _, values := range batch.Columns() {
			if err := p.writeColumn(slotsOf(values), group.NextColumnChunk()); err != nil {
				return err
			}
		}
		if err := group.Finish(0, 0); err != nil {
			return err
		}
	}
	return p.writeFooter(footer)
}

func (p *parquetWriter) writeColumn(column slots, chunk *metadata.ColumnChunkMetaDataBuilder) error {
	if err := p.startColumn(chunk); err != nil {
		return err
	}
	if p.compressed && column.ends == nil {
		column.series = seriesOf(column.values)
	}
	if p.statistics {
		least, greatest := boundsOf(column)
		chunk.SetStats(statisticsOf(column, least, greatest))
		if p.dictionaries {
			column.dictionary = dictionaryOf(column.values, least, greatest)
		}
	}
	written := writtenChunk{ChunkMetaInfo: metadata.ChunkMetaInfo{NumValues: int64(column.row(column.values.Len())), IndexPageOffset: -1}}
	if err := p.writeDictionary(column, &written); err != nil {
		return err
	}
	if err := p.writeValues(column, &written); err != nil {
		return err
	}
	// To close the page writer would do this too, but repeat the footer's entry behind each column.
	return chunk.Finish(written.ChunkMetaInfo, column.hasDictionary(), false, written.EncodingStats)
}

// writtenChunk is what the footer says of the pages of a column.
type writtenChunk struct {
	metadata.ChunkMetaInfo
	metadata.EncodingStats
}

// count adds a page that takes so many bytes with its header, and would take more without compression.
func (c *writtenChunk) count(size int64, saved int) {
	c.CompressedSize += size
	c.UncompressedSize += size + int64(saved)
}

func (p *parquetWriter) writeDictionary(column slots, chunk *writtenChunk) error {
	if !column.hasDictionary() {
		return nil
	}
	p.page = column.dictionary.appendEntries(p.page[:0])
	chunk.DictPageOffset, chunk.DictEncodingStats = p.out.written, map[parquet.Encoding]int32{parquet.Encodings.Plain: 1}
	size, err := p.pages.WriteDictionaryPage(file.NewDictionaryPage(memory.NewBufferBytes(p.page), int32(column.dictionary.size), parquet.Encodings.Plain))
	// The page writer does not say what it has saved.
	chunk.count(size, len(p.page)-len(p.pages.Compress(new(bytes.Buffer), p.page)))
	return err
}

func (p *parquetWriter) writeValues(column slots, chunk *writtenChunk) error {
	encoding := parquet.Encodings.Plain
	if column.hasDictionary() {
		encoding = parquet.Encodings.RLEDict
	}
	chunk.DataPageOffset, chunk.DataEncodingStats = p.out.written, map[parquet.Encoding]int32{}
	for from, to := 0, 0; from < column.values.Len(); from = to {
		to = pageEnd(column.values, from)
		rows := column.row(to) - column.row(from)
		data, plainSize := p.encodePage(column, from, to)
		page := file.NewDataPageV1(memory.NewBufferBytes(data), int32(rows), encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(plainSize))
		size, err := p.pages.WriteDataPage(page)
		if err != nil {
			return err
		}
		chunk.DataEncodingStats[encoding]++
		chunk.count(size, plainSize-len(data))
	}
	return nil
}

// encodePage returns the page of some slots, and its size without compression.
func (p *parquetWriter) encodePage(column slots, from, to int) (data []byte, size int) {
	if column.isSeries() {
		p.page = column.appendLevels(p.page[:0], from, to)
		p.packed, size = column.series.appendSnappy(p.packed[:0], p.page, from, to)
		return p.packed, size
	}
	p.page = appendPage(p.page[:0], column, from, to)
	if !p.compressed {
		return p.page, len(p.page)
	}
	p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], p.page)
	return p.packed, len(p.page)
}

// startColumn readies the page writer. It compresses only dictionaries; data pages reach it compressed.
func (p *parquetWriter) startColumn(chunk *metadata.ColumnChunkMetaDataBuilder) (err error) {
	if p.pages != nil {
		return p.pages.Reset(&p.out, p.codec(), 0, chunk, 0, 0, nil, nil)
	}
	p.pages, err = file.NewPageWriter(&p.out, p.codec(), 0, chunk, 0, 0, memory.DefaultAllocator, false, nil, nil)
	return err
}

func (p *parquetWriter) writeFooter(builder *metadata.FileMetaDataBuilder) error {
	footer, err := builder.Finish()
	if err != nil {
		return err
	}
	return writeFooter(&p.out, footer)
}

func writeFooter(w io.Writer, footer *metadata.FileMetaData) error {
	size, err := footer.WriteTo(w, nil)
	_, closing := w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), parquetMagic...))
	return errors.Join(err, closing)
}

func parquetSchema(columns *arrow.Schema) (*schema.Schema, error) {
	nodes := make(schema.FieldList, columns.NumFields())
	for i, f := range columns.Fields() {
		var (
			logical  schema.LogicalType = schema.NoLogicalType{}
			physical                    = parquet.Types.Int64
			length                      = -1
			err      error
		)
		switch typ := valueType(f.Type).(type) {
		case *arrow.Int64Type:
		case *arrow.Int32Type:
			physical = parquet.Types.Int32
		case *arrow.Int8Type, *arrow.Int16Type: // only in a Joiner's footer, over chunks of Int32
			physical, logical = parquet.Types.Int32, schema.NewIntLogicalType(int8(typ.(arrow.FixedWidthDataType).BitWidth()), true)
		case *arrow.Float32Type:
			physical = parquet.Types.Float
		case *arrow.Float64Type:
			physical = parquet.Types.Double
		case *arrow.BooleanType:
			physical = parquet.Types.Boolean
		case *arrow.StringType:
			physical, logical = parquet.Types.ByteArray, schema.StringLogicalType{}
		case *arrow.BinaryType:
			physical = parquet.Types.ByteArray
		case *arrow.Date32Type:
			physical, logical = parquet.Types.Int32, schema.DateLogicalType{}
		case *arrow.Time64Type:
			logical = schema.NewTimeLogicalType(false, parquetUnit(typ.Unit))
		case *arrow.TimestampType:
			logical = schema.NewTimestampLogicalType(typ.TimeZone != "", parquetUnit(typ.Unit))
		case arrow.DecimalType:
			physical, logical = parquet.Types.FixedLenByteArray, schema.NewDecimalLogicalType(typ.GetPrecision(), typ.GetScale())
			length = decimalSize(typ)
		default:
			return nil, fmt.Errorf("column %q: a load's files cannot hold %s", f.Name, f.Type)
		}
		if nodes[i], err = schema.NewPrimitiveNodeLogical(f.Name, parquet.Repetitions.Optional, logical, physical, length, fieldID(f)); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, nodes, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewSchema(root), nil
}

// FieldID is the key in a field's metadata under which Arrow has its id in Parquet.
const FieldID = "PARQUET:field_id"

// fieldID returns -1 for a field without one.
func fieldID(f arrow.Field) int32 {
	text, _ := f.Metadata.GetValue(FieldID)
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return -1
	}
	return int32(id)
}

func parquetUnit(unit arrow.TimeUnit) schema.TimeUnitType {
	return [...]schema.TimeUnitType{
		arrow.Millisecond: schema.TimeUnitMillis, arrow.Microsecond: schema.TimeUnitMicros, arrow.Nanosecond: schema.TimeUnitNanos,
	}[unit]
}

func decimalSize(typ arrow.DecimalType) int { return int(pqarrow.DecimalSize(typ.GetPrecision())) }

// countingWriter is the sink that arrow-go's page writer asks for.
type countingWriter struct {
	io.Writer
	written int64
}

func (w *countingWriter) Write(b []byte) (int, error) {
	n, err := w.Writer.Write(b)
	w.written += int64(n)
	return n, err
}

func (w *countingWriter) Tell() int64 { return w.written }
