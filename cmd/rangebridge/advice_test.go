package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// refuseWith makes the endpoint give one answer, to as many requests as refuses accepts.
func refuseWith(t *testing.T, code int, header http.Header, body string, refuses func() bool) {
	sendTo(t, &otlptest.Receiver{HTTP: true, Intercept: func(*http.Request) http.HandlerFunc {
		if !refuses() {
			return nil
		}
		return func(w http.ResponseWriter, _ *http.Request) {
			for name := range header {
				w.Header().Set(name, header.Get(name))
			}
			w.WriteHeader(code)
			_, _ = io.WriteString(w, body)
		}
	}})
}

func TestImportSaysWhatWaitWasAskedFor(t *testing.T) {
	refuseWith(t, 429, http.Header{"Retry-After": {"3600"}, "Content-Type": {"application/x-protobuf"}}, "", func() bool { return true })
	_, stderr := invoke(t, 1, "import", manyTraces(t, 1))
	testtool.WantIn(t, stderr, "asked for a wait of 1h0m0s", "429 Too Many Requests\n")
}

func TestImportShowsWhyItWaits(t *testing.T) {
	once := make(chan bool, 1)
	once <- true
	close(once)
	refuseWith(t, 503, nil, "no healthy\x1b upstream", func() bool { return <-once })
	_, stderr := invoke(t, 0, "import", manyTraces(t, 1))
	testtool.WantIn(t, stderr, "unavailable", "503 Service Unavailable: no healthy")
	testtool.Want(t, "escapes", strings.Count(stderr, "\x1b"), 0)
}

func TestAnInterruptedImportDoesNotBlameTheEndpoint(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	refuseWith(t, 503, nil, "", func() bool {
		cancel(errors.New("interrupted"))
		return true
	})
	var stderr strings.Builder
	run(ctx, []string{"import", manyTraces(t, 1)}, io.Discard, &stderr)
	testtool.WantIn(t, stderr.String(), "stopped after sending 0 spans", "the same ids")
	testtool.Want(t, "advice", strings.Count(stderr.String(), "ENDPOINT"), 0)
}

func TestAnExportWithNoRoomDoesNotBlameTheReport(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for nsys is a shell script")
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	report := filepath.Join(dir, "report.nsys-rep")
	for script, want := range map[string]string{
		"ulimit -c 0; kill -XFSZ $$":            "ulimit -f",
		"echo database or disk is full; exit 1": "TMPDIR",
		"echo No space left on device; exit 1":  "TMPDIR",
		"kill -KILL $$":                         "memory",
		"echo bad section; exit 1":              "may be truncated",
	} {
		err := errors.Join(os.WriteFile(report, []byte("NVIDIA"), 0o600), os.WriteFile(filepath.Join(dir, "nsys"), []byte("#!/bin/sh\n"+script), 0o700))
		if err != nil {
			t.Fatal(err)
		}
		_, stderr := invoke(t, 1, "find", report)
		testtool.WantIn(t, stderr, want)
		testtool.Want(t, script, strings.Contains(stderr, "truncated"), strings.Contains(want, "truncated"))
	}
}
