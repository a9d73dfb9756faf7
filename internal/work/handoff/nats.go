package handoff

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	version = 1
	// pollWait is how long a request waits for a part before it is asked again.
	pollWait   = 5 * time.Second
	answerWait = pollWait + 15*time.Second
	// absenceWait outlasts a reconnection of the script's side.
	absenceWait = 10 * time.Second

	// The header of an answer without data.
	statusHeader = "Barge-Status"
	pending      = "pending"
	refused      = "refused"
)

// A worker may publish under barge.worker, and no worker may listen there.
func subject(id string) string { return "barge.worker.script." + id }

// request asks for Length bytes of Part or, without a Part, passes a Piece of the schema.
// The answer is the part's size and the bytes. It is encrypted for Key, so that
// neither rows nor secrets can be read from NATS.
type request struct {
	Version int    `json:"v"`
	Key     []byte `json:"key"`
	Part    string `json:"part,omitempty"`
	Offset  int64  `json:"offset"`
	Length  int64  `json:"length,omitempty"`
	Piece   []byte `json:"piece,omitempty"`
}

func kem() hpke.KEM { return hpke.DHKEM(ecdh.X25519()) }

// pieceSize leaves room in a message for base64 and the envelope.
func pieceSize(conn *nats.Conn) int64 { return min(conn.MaxPayload(), 1<<20) / 2 }

// Serve answers a fleet's workers until ctx ends.
func (o *Offer) Serve(ctx context.Context, conn *nats.Conn) error {
	subscription, err := conn.Subscribe(subject(o.ID), func(msg *nats.Msg) {
		go func() { _ = msg.RespondMsg(o.reply(ctx, msg.Data, pieceSize(conn))) }() // the worker asks again
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // it fails only on a closed connection
	return conn.Flush()
}

func (o *Offer) reply(ctx context.Context, question []byte, most int64) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	answer, err := o.answer(ctx, question, most)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &nats.Msg{Header: nats.Header{statusHeader: {pending}}}
	case err != nil:
		return &nats.Msg{Header: nats.Header{statusHeader: {refused}}, Data: []byte(err.Error())}
	}
	return &nats.Msg{Data: answer}
}

func (o *Offer) answer(ctx context.Context, question []byte, most int64) ([]byte, error) {
	var r request
	if err := json.Unmarshal(question, &r); err != nil {
		return nil, err
	}
	if r.Version > version {
		return nil, errors.New("the fleet is newer than the barge that runs the script; upgrade that one")
	}
	key, err := kem().NewPublicKey(r.Key)
	if err != nil {
		return nil, err
	}
	var size int64
	data := make([]byte, min(max(r.Length, 0), most))
	if r.Part == "" {
		err = o.write(ctx, r.Offset, r.Piece)
	} else {
		size, err = o.read(ctx, r.Part, r.Offset, data)
	}
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, binary.BigEndian.AppendUint64(data, uint64(size)))
}

// Dial returns the package that a script offers to a fleet.
func Dial(conn *nats.Conn, id string) (Package, error) {
	key, err := kem().GenerateKey()
	return Package{remote{conn, subject(id), key}}, err
}

type remote struct {
	conn    *nats.Conn
	subject string
	key     hpke.PrivateKey
}

func (r remote) read(ctx context.Context, part string, offset int64, dst []byte) (int64, error) {
	for {
		data, size, err := r.ask(ctx, request{Part: part, Offset: offset, Length: int64(len(dst))})
		if err != nil {
			return 0, err
		}
		n := copy(dst, data)
		dst, offset = dst[n:], offset+int64(n)
		if len(dst) == 0 || offset >= size {
			return size, nil
		}
	}
}

func (r remote) write(ctx context.Context, offset int64, rest []byte) error {
	for len(rest) > 0 {
		n := min(int64(len(rest)), pieceSize(r.conn))
		if _, _, err := r.ask(ctx, request{Offset: offset, Piece: rest[:n]}); err != nil {
			return err
		}
		rest, offset = rest[n:], offset+n
	}
	return nil
}

func (r remote) ask(ctx context.Context, question request) (data []byte, size int64, err error) {
	question.Version, question.Key = version, r.key.PublicKey().Bytes()
	text, err := json.Marshal(question)
	if err != nil {
		return nil, 0, err
	}
	msg, err := r.send(ctx, text)
	for err == nil && msg.Header.Get(statusHeader) == pending {
		msg, err = r.send(ctx, text)
	}
	if err != nil {
		return nil, 0, err
	}
	if msg.Header.Get(statusHeader) == refused {
		return nil, 0, fault.Refused.Errorf("%s", msg.Data)
	}
	data, err = hpke.Open(r.key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, msg.Data)
	if err != nil {
		return nil, 0, fmt.Errorf("the script's answer: %w", err)
	}
	end := len(data) - 8
	return data[:end], int64(binary.BigEndian.Uint64(data[end:])), nil
}

func (r remote) send(ctx context.Context, question []byte) (*nats.Msg, error) {
	wait, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for deadline := time.Now().Add(absenceWait); time.Now().Before(deadline); {
		msg, err := r.conn.RequestWithContext(wait, r.subject, question)
		if err == nil {
			return msg, nil
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return nil, fmt.Errorf("ask the script through NATS: %w", err)
		}
		if err := sleep.For(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, fault.Refused.Wrap(errGone)
}
