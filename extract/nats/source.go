package nats

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/extract"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/work/stall"
)

const allSubjects = ">"

// fleetHost is the host of a worker, which lends its connection.
type fleetHost interface {
	// NATS returns nil in an embedded run.
	NATS() *nats.Conn
}

type source struct {
	config *Config
	host   extract.Host
	// own is the connection to config.URL, once it is made.
	own *nats.Conn
}

func (s *source) Resources(ctx context.Context) ([]extract.Resource, error) {
	if _, err := s.stream(ctx); err != nil {
		return nil, err
	}
	var resources []extract.Resource
	for _, resource := range s.config.resources() {
		resources = append(resources, resource.Resource)
	}
	return resources, nil
}

func (s *source) Close() error {
	if s.own != nil {
		s.own.Close()
	}
	return nil
}

// stream returns the stream, whose cached information is fresh.
func (s *source) stream(ctx context.Context) (stream, error) {
	conn, err := s.connect()
	if err != nil {
		return stream{}, err
	}
	// On a slow connection an answer waits behind the messages that are on their way.
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(stall.Limit(ctx)))
	if err != nil {
		return stream{}, err
	}
	found, err := streamFromLeader(ctx, js, s.config.Stream)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		err = fault.Config.Errorf("%s has no stream %q; check the name and its case", conn.ConnectedAddr(), s.config.Stream)
	case err != nil:
		err = fmt.Errorf("stream %q: %w", s.config.Stream, err)
	case found.CachedInfo().Config.Retention != jetstream.LimitsPolicy:
		err = fault.Config.Errorf("stream %q drops messages by acknowledgement, and barge sends none; use a stream with limits retention", s.config.Stream)
	}
	return stream{found, conn}, err
}

func (s *source) connect() (*nats.Conn, error) {
	if s.own != nil {
		return s.own, nil
	}
	if s.config.URL == "" {
		if fleet, ok := s.host.(fleetHost); ok && fleet.NATS() != nil {
			return fleet.NATS(), nil
		}
		return nil, fault.Config.Errorf("stream %q: no server is named; set the source's url, or run on the stream's fleet with --nats", s.config.Stream)
	}
	options := []nats.Option{nats.Name("barge")}
	if s.config.Creds != "" {
		path, err := s.host.Path(s.config.Creds)
		if err != nil {
			return nil, fmt.Errorf("creds: %w", err)
		}
		options = append(options, nats.UserCredentials(path))
	}
	conn, err := nats.Connect(s.config.URL, options...)
	if _, invalid := errors.AsType[*url.Error](err); invalid { // its text quotes the password
		return nil, fault.Config.Errorf("url is not a URL such as nats://127.0.0.1:4222")
	}
	if errors.Is(err, nats.ErrAuthorization) {
		err = fault.Refused.Wrap(err)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the server of stream %q: %w", s.config.Stream, err)
	}
	s.own = conn
	return conn, nil
}
