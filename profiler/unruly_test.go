package profiler_test

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("boom") }

func TestUnrulyOutputDoesNotStopTheLoop(t *testing.T) {
	_, unread := io.Pipe()
	for says, output := range map[string]io.Writer{"has not taken": unread, "panicked": panickingWriter{}} {
		t.Run(says, func(t *testing.T) {
			testtool.Run(t, func() {
				s := profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 1}, State: profiler.CPU, ProfilePath: t.TempDir() + "/", Output: output})
				testtool.Want(t, "done", []bool{testtool.Must(s.Step()), testtool.Must(s.Step())}, []bool{false, true})
			}, testtool.Env("SOT_SHUTDOWN_TIMEOUT=1s")).WantWarnings(t, says)
		})
	}
}

func TestHangUpAfterABodyClosesTheWindow(t *testing.T) {
	server := httptest.NewServer(profiler.Handler(profiler.WithMaxDuration(1e12)))
	defer server.Close()
	conn := testtool.Must(new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String()))
	fmt.Fprint(conn, "GET /?seconds=200 HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n{}")
	testtool.Await(t, "the window", func() bool { return bridge.Status().Recording })
	conn.Close()
	testtool.Await(t, "the window to close", func() bool { return !bridge.Status().Recording })
}
