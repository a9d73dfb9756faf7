// Package joblog gathers what a job's programs print, for barge logs.
package joblog

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	// maxBytes is how much of its end a job keeps.
	maxBytes = 16 << 10
	// maxPrograms bounds the memory of a job that runs many.
	maxPrograms = 16
	cutNote     = "[earlier output is left out]\n"
)

// The pause between two reports of a running job doubles from the first to the longest.
const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// Keeper is a connector's host that has a job's log.
type Keeper interface{ JobLog() *Log }

// Writer returns where one program of a host's job is to print.
func Writer(host any) io.Writer {
	if keeper, ok := host.(Keeper); ok {
		return keeper.JobLog().program()
	}
	return io.Discard
}

// Log is safe for concurrent use, and its zero value is empty.
type Log struct {
	mu sync.Mutex
	// programs are kept apart, so that one cannot print into the middle of another's secret.
	programs []*program
	isCut    bool
}

type program struct {
	log  *Log
	tail fault.Tail
	// size counts all that it has printed, and isMidLine says that its last line is not complete.
	size      int
	isMidLine bool
}

func (l *Log) program() *program { return &program{log: l, tail: fault.Tail{Size: maxBytes}} }

func (p *program) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	l := p.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.size == 0 {
		l.programs = append(l.programs, p)
	}
	if len(l.programs) > maxPrograms {
		l.programs, l.isCut = l.programs[1:], true
	}
	p.size += len(text)
	p.isMidLine = text[len(text)-1] != '\n'
	l.isCut = l.isCut || p.size > maxBytes
	return p.tail.Write(text)
}

// Text returns the end of what the programs have printed, once they have ended.
func (l *Log) Text(redact func(string) string) string { return l.text(redact, true) }

// text leaves out lines that are not complete, unless isOver: half a secret would escape masking.
func (l *Log) text(redact func(string) string, isOver bool) string {
	var all strings.Builder
	l.mu.Lock()
	for _, p := range l.programs {
		lines := p.tail.Lines()
		if p.isMidLine && !isOver {
			lines = lines[:max(strings.LastIndexByte(lines, '\n'), 0)]
		}
		all.WriteString(lines)
	}
	isCut := l.isCut
	l.mu.Unlock()

	text := redact(strings.TrimPrefix(all.String(), "\n"))
	if excess := len(text) - maxBytes; excess > 0 {
		text, isCut = text[excess:], true
	}
	if isCut {
		text = cutNote + text
	}
	return strings.ToValidUTF8(strings.TrimRight(text, "\r\n"), "\uFFFD")
}

// Report passes the text so far to send whenever it has changed, so that it is
// known of a job that hangs, is canceled or loses its worker.
func (l *Log) Report(ctx context.Context, redact func(string) string, send func(text string)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for sent, pause := "", firstPause; ; {
			if sleep.For(ctx, pause) != nil {
				return
			}
			if text := l.text(redact, false); text != sent && text != "" {
				send(text)
				sent, pause = text, min(2*pause, longestPause)
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}
