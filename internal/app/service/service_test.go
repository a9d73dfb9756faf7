package service

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/bargehq/barge/internal/control/bus"
	"github.com/bargehq/barge/internal/sleep"
)

func TestProgramFailsOnceNATSHangsUpForGood(t *testing.T) {
	natsServer, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	natsServer.Start()
	defer natsServer.Shutdown()
	if !natsServer.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	program := Program{Name: "test", Run: func(ctx context.Context, env *Env) error {
		if err := env.Conn.Publish(strings.Repeat("x", 2*server.MAX_CONTROL_LINE_SIZE), nil); err != nil {
			return err
		}
		if sleep.For(ctx, time.Minute) == nil {
			t.Error("the program was left running")
		}
		return nil
	}}
	err = program.start(t.Context(), settings{
		nats: bus.Config{URL: natsServer.ClientURL()}, store: t.TempDir(), listen: "127.0.0.1:0", logLevel: "error", logFormat: "text",
	})
	if err == nil || !strings.Contains(err.Error(), "control line") {
		t.Errorf("the error is %v", err)
	}
}
