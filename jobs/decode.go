package jobs

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var errNewer = errors.New("written by a newer barge; upgrade this one")

// ownVersion is how this barge's messages start.
var ownVersion = fmt.Appendf(nil, `{"v":%d,`, Version)

// asWritten reads messages as encoding/json writes them. That package's own decoder takes over twice as long.
var asWritten = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode reads a message, unless its version is above newest.
func decode(data []byte, into any, newest int) error {
	if bytes.HasPrefix(data, ownVersion) { // which spares reading it twice
		return json.Unmarshal(data, into, asWritten)
	}
	var head struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal(data, &head, asWritten); err != nil {
		return err
	}
	if head.Version > newest {
		return fmt.Errorf("a message of version %d was %w", head.Version, errNewer)
	}
	return json.Unmarshal(data, into, asWritten)
}
