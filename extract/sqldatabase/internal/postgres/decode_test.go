package postgres

import (
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/bargehq/barge/extract/sqldatabase/internal/database"
	"github.com/bargehq/barge/schema"
)

func encode(t testing.TB, oid uint32, text string) []byte {
	t.Helper()
	types := pgtype.NewMap()
	var value any
	if err := types.Scan(oid, pgtype.TextFormatCode, []byte(text), &value); err != nil {
		t.Fatal(err)
	}
	encoded, err := types.Encode(oid, pgtype.BinaryFormatCode, value, nil)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestANumericFitsExactlyOrNotAtAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func() string {
		text := make([]byte, 1+random.IntN(22))
		for i := range text {
			text[i] = "0000000000123456789"[random.IntN(19)]
		}
		return string(text)
	}
	pow10 := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	for range 5000 {
		text := []string{"", "-"}[random.IntN(2)] + []string{"0", digits()}[random.IntN(2)] + "." + []string{"0", digits()}[random.IntN(2)]
		precision := 1 + random.IntN(database.MaxDigits)
		scale := random.IntN(precision + 1)

		want, _ := new(big.Rat).SetString(text)
		want.Mul(want, new(big.Rat).SetInt(pow10(scale)))
		wantFits := want.IsInt() && want.Num().CmpAbs(pow10(precision)) < 0
		got, fits := decodeNumeric(encode(t, pgtype.NumericOID, text), precision, scale)
		if fits != wantFits || fits && got.BigInt().Cmp(want.Num()) != 0 {
			t.Fatalf("%s as (%d,%d): got %v, %v", text, precision, scale, got.BigInt(), fits)
		}
	}
}

// sample returns a decoder that is past the header, and a row for it.
func sample(t testing.TB) (*decoder, []byte) {
	values := []struct {
		oid  uint32
		text string
	}{
		{pgtype.Int4OID, "1"}, {pgtype.Float4OID, "0.1"}, {pgtype.NumericOID, "19.9"}, {pgtype.TextOID, "words"},
		{pgtype.BoolOID, "t"}, {pgtype.DateOID, "2025-06-01"}, {pgtype.TimestamptzOID, "2025-06-01 12:00:00+00"},
	}
	var fields []pgconn.FieldDescription
	var columns []database.Column
	row := binary.BigEndian.AppendUint16(nil, uint16(len(values)))
	for _, value := range values {
		encoded := encode(t, value.oid, value.text)
		field := pgconn.FieldDescription{DataTypeOID: value.oid, DataTypeSize: int16(len(encoded)), TypeModifier: -1}
		if value.oid == pgtype.NumericOID || value.oid == pgtype.TextOID {
			field.DataTypeSize = -1
		}
		fields, columns = append(fields, field), append(columns, nativeType{category: "S"}.column(field))
		row = append(binary.BigEndian.AppendUint32(row, uint32(len(encoded))), encoded...)
	}
	d, err := newDecoder(fields, database.NewBatch(columns, 1<<20, func(arrow.RecordBatch) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
	d.started = true
	return d, row
}

func TestARowAllocatesNothing(t *testing.T) {
	d, row := sample(t)
	allocations := testing.AllocsPerRun(10_000, func() {
		if _, err := d.Write(row); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("got %v allocations a row", allocations)
	}
}

func FuzzDecoder(f *testing.F) {
	_, row := sample(f)
	f.Add(row)
	f.Fuzz(func(t *testing.T, row []byte) {
		d, _ := sample(t)
		if d.decodeRow(row) != nil {
			return
		}
		fields := row[2:]
		for _, lane := range d.batch.Lanes {
			size, want := int32At(fields), 1
			if size < 0 { // a null sets no value
				size, want = 0, 0
			}
			fields = fields[4+size:]
			if values := lane.Values.Len() + lane.Misfits(schema.Text).Len(); values != want {
				t.Errorf("a %s column has %d values after one row, want %d", lane.Type, values, want)
			}
		}
	})
}
