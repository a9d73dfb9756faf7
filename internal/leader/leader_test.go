package leader_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bargehq/barge/internal/leader"
)

func TestOnlyALeaderCountsAsOne(t *testing.T) {
	peers := func(a, b string) []*jetstream.PeerInfo { return []*jetstream.PeerInfo{{Name: a}, {Name: b}} }
	for name, c := range map[string]struct {
		cluster *jetstream.ClusterInfo
		want    bool
	}{
		"a single server":            {nil, true},
		"the leader":                 {&jetstream.ClusterInfo{Leader: "a", Replicas: peers("b", "c")}, true},
		"a follower":                 {&jetstream.ClusterInfo{Leader: "a", Replicas: peers("a", "c")}, false},
		"a replica without a leader": {&jetstream.ClusterInfo{Replicas: peers("a", "c")}, false},
	} {
		if got := leader.Answered(&jetstream.StreamInfo{Cluster: c.cluster}); got != c.want {
			t.Errorf("%s gives %v", name, got)
		}
	}
}

func TestAQuestionIsRepeatedUntilALeaderAnswers(t *testing.T) {
	s, err := server.NewServer(&server.Options{DontListen: true, NoLog: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	defer s.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(s))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	answers := []string{`{"error": {"code": 503, "err_code": 10008}}`, `{"message": {"seq": 7, "data": "aGk="}}`}
	_, err = conn.Subscribe(leader.Subject("S"), func(question *nats.Msg) {
		question.Respond([]byte(answers[0]))
		answers = answers[1:]
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := leader.Last(t.Context(), conn, "S", ">"); err != nil || got.Sequence != 7 || string(got.Data) != "hi" {
		t.Errorf("got %+v, %v", got, err)
	}
}
