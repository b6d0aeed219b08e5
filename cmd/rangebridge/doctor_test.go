package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestDoctor(t *testing.T) {
	t.Run("healthy", func(t *testing.T) {
		testtool.Run(t, func() {
			r := &otlptest.Receiver{}
			r.Start(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.Address)
			got, _ := invoke(t, 0, "doctor", os.Args[0])
			testtool.WantIn(t, got, "level 2 or less", "has the native sinks", "iter.Pull", "NVTX        attached", "ITT         not attached", "answers")
		}, testtool.NVTX(), testtool.Env("SOT_EVENT_LEVEL=2"))
	})
	t.Run("sick", func(t *testing.T) {
		testtool.NeedNative(t)
		testtool.Run(t, func() {
			got, stderr := invoke(t, 1, "doctor", os.Args[0])
			testtool.WantIn(t, got+stderr, "SOT_EVENT_LEVEL=1", "SOT_MAX_PINNED", "/no/such.so", "does not take spans")
			if problems := strings.Count(got, "PROBLEM"); problems < 4 || strings.Count(got, " fix: ") != problems {
				t.Errorf("a problem has no fix:\n%s", got)
			}
			_, stderr = invoke(t, 1, "doctor", "main.go")
			testtool.WantIn(t, stderr, "go build")
		}, testtool.Env("SOT_MAX_PINNED=x", "INTEL_LIBITTNOTIFY64=/no/such.so", "OTEL_EXPORTER_OTLP_ENDPOINT="+otlptest.FreeAddress(t)))
	})
}
