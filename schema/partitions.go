package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

// icebergPartitions is the hint of a table in which dlt's iceberg_adapter lists its transforms.
const icebergPartitions = "x-iceberg-partition"

var transformPattern = regexp.MustCompile(`^(?:(identity|year|month|day|hour)|(bucket|truncate)\[([1-9][0-9]{0,8})\])$`)

// storedPartition is an entry of icebergPartitions.
type storedPartition struct {
	Width     int    `json:"param_value,omitempty"`
	Column    string `json:"source_column"`
	Transform string `json:"transform"`
}

// spelledHint is a ColumnHint in JSON, where partition is a truth value or a transform.
type spelledHint struct {
	ColumnHint
	Partition json.RawMessage `json:"partition,omitempty"`
}

func (c ColumnHint) spelled() spelledHint {
	s := spelledHint{ColumnHint: c}
	if c.PartitionTransform != "" {
		s.Partition = raw(c.PartitionTransform)
	} else if c.Partition {
		s.Partition = raw(true)
	}
	return s
}

func (s spelledHint) hint() (ColumnHint, error) {
	c := s.ColumnHint
	if transform, ok := asString(s.Partition); ok {
		c.PartitionTransform = transform
	} else if s.Partition != nil && json.Unmarshal(s.Partition, &c.Partition) != nil {
		return c, fmt.Errorf("column %q: partition takes true, or a transform such as day", c.Name)
	}
	return c, nil
}

func (c ColumnHint) validateTransform() error {
	if c.PartitionTransform == "" || transformPattern.MatchString(c.PartitionTransform) {
		return nil
	}
	return fmt.Errorf(`partition cannot be %q; use true, year, month, day, hour, "bucket[N]" or "truncate[N]"`, c.PartitionTransform)
}

func (c ColumnHint) partitions() bool { return c.Partition || c.PartitionTransform != "" }

// partition gives an Iceberg table exactly the partitions that hints name, if they name any.
func (e editor) partition(hints ColumnHints, format TableFormat, isOptional bool) error {
	if isOptional && format != Iceberg {
		return nil
	}
	var transforms []storedPartition
	byValue := map[string]bool{}
	for _, hint := range hints {
		name := e.naming.column(hint.Name)
		match := transformPattern.FindStringSubmatch(hint.PartitionTransform)
		switch {
		case match == nil:
			byValue[name] = hint.Partition
		case format != Iceberg:
			return fmt.Errorf("column %q: partition: %s needs table_format: iceberg; set that, or partition: true to partition by the column's values",
				name, hint.PartitionTransform)
		default:
			width, _ := strconv.Atoi(match[3]) // 0 if it takes none
			transforms = append(transforms, storedPartition{width, name, cmp.Or(match[1], match[2])})
		}
	}
	if format != Iceberg || !slices.ContainsFunc(hints, ColumnHint.partitions) {
		return nil
	}
	t := e.table
	for _, c := range t.Columns {
		if c.Extra["partition"] != nil && !byValue[c.Name] {
			c.Extra = maps.Clone(c.Extra)
			delete(c.Extra, "partition")
		}
	}
	stored := object(t.Extra).with(nil)
	delete(stored, icebergPartitions)
	t.Extra = stored.with(fields{{icebergPartitions, &transforms}}).orNil()
	return nil
}
