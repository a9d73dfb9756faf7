package postgres

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/bargehq/barge/extract/sqldatabase/internal/database"
	"github.com/bargehq/barge/schema"
)

// Postgres counts time from 2000, and Arrow from 1970. Only the years 1 to
// 9999 fit every destination.
const (
	epochDay     = 10_957
	firstDay     = -719_162 - epochDay
	endDay       = 2_932_897 - epochDay
	microsPerDay = 86_400_000_000
)

// setterOf returns what puts the binary values of a Postgres type in a lane, or
// nil if the lane is not for that type.
func setterOf(lane *database.Lane, oid uint32) setter {
	values := &lane.Values
	switch t := lane.Type; {
	case (t == schema.Text || t == schema.JSON) && (oid == pgtype.TextOID || oid == pgtype.BPCharOID),
		t == schema.Binary && oid == pgtype.ByteaOID:
		return func(row int, v []byte) bool { values.SetBytes(row, v); return true }
	case t == schema.Bool && oid == pgtype.BoolOID:
		return func(row int, v []byte) bool { values.SetBool(row, v[0] != 0); return true }
	case t == schema.Bigint && oid == pgtype.Int2OID:
		return func(row int, v []byte) bool { values.Set64(row, uint64(int16At(v))); return true }
	case t == schema.Bigint && oid == pgtype.Int4OID:
		return func(row int, v []byte) bool { values.Set64(row, uint64(int32At(v))); return true }
	case t == schema.Bigint && oid == pgtype.Int8OID, t == schema.Double && oid == pgtype.Float8OID:
		return func(row int, v []byte) bool { values.Set64(row, binary.BigEndian.Uint64(v)); return true }
	case t == schema.Double && oid == pgtype.Float4OID:
		return func(row int, v []byte) bool {
			values.Set64(row, math.Float64bits(database.Widen(math.Float32frombits(binary.BigEndian.Uint32(v)))))
			return true
		}
	case t == schema.Decimal && oid == pgtype.NumericOID:
		precision, scale := lane.Digits()
		return func(row int, v []byte) bool {
			n, fits := decodeNumeric(v, precision, scale)
			if fits {
				lane.SetDecimal(row, n)
			}
			return fits
		}
	}
	return timeSetter(lane, oid)
}

func timeSetter(lane *database.Lane, oid uint32) setter {
	timestampOID := uint32(pgtype.TimestampOID)
	if lane.Zoned {
		timestampOID = pgtype.TimestamptzOID
	}
	switch {
	case lane.Type == schema.Timestamp && oid == timestampOID:
		return func(row int, v []byte) bool {
			micros := int64At(v)
			fits := micros >= firstDay*microsPerDay && micros < endDay*microsPerDay
			if fits {
				lane.Values.Set64(row, uint64(micros+epochDay*microsPerDay))
			}
			return fits
		}
	case lane.Type == schema.Date && oid == pgtype.DateOID:
		return func(row int, v []byte) bool {
			day := int32At(v)
			fits := day >= firstDay && day < endDay
			if fits {
				lane.Values.Set32(row, uint32(day+epochDay))
			}
			return fits
		}
	case lane.Type == schema.Time && oid == pgtype.TimeOID:
		return func(row int, v []byte) bool {
			micros := int64At(v)
			fits := micros < microsPerDay // Postgres allows 24:00
			if fits {
				lane.Values.Set64(row, uint64(micros))
			}
			return fits
		}
	}
	return nil
}

var powersOfTen = [...]uint64{1, 10, 100, 1000, 10_000}

// decodeNumeric reports whether a numeric fits a decimal exactly. A numeric is
// a count of groups of four digits, the power of 10000 of the first group, a
// sign, a display scale, and the groups.
func decodeNumeric(value []byte, precision, scale int) (n decimal128.Num, fits bool) {
	const positive, negative = 0, 0x4000 // other signs mean NaN and the infinities
	if len(value) < 8 {
		return n, false
	}
	count, weight, sign := int(int16At(value)), int(int16At(value[2:])), int16At(value[4:])
	groups := value[8:]
	if len(groups) != 2*count || sign != positive && sign != negative {
		return n, false
	}
	// A group is followed by place digits of the result. It must be zero where it
	// sticks out: beyond room digits on the left, and in cut digits on the right.
	place := 4*weight + scale
	for ; len(groups) > 0; groups, place = groups[2:], place-4 {
		group, room := uint64(binary.BigEndian.Uint16(groups)), min(max(precision-place, 0), 4)
		cut := min(max(-place, 0), 4)
		if group >= powersOfTen[room] || group%powersOfTen[cut] != 0 {
			return n, false
		}
		n = database.Shift(n, powersOfTen[4-cut], group/powersOfTen[cut])
	}
	for place += 4; place > 0; place -= 4 {
		n = database.Shift(n, powersOfTen[min(place, 4)], 0)
	}
	if sign == negative {
		n = n.Negate()
	}
	return n, true
}

func int16At(b []byte) int16 { return int16(binary.BigEndian.Uint16(b)) }
func int32At(b []byte) int32 { return int32(binary.BigEndian.Uint32(b)) }
func int64At(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }
