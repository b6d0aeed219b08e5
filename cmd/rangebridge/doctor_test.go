package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// noCompiler keeps doctor from compiling the shim, and from finding one in the cache.
const noCompiler = "CC=/no/such/cc"

func TestDoctor(t *testing.T) {
	testtool.Slow(t)
	t.Run("healthy", func(t *testing.T) {
		testtool.Run(t, func() {
			r := &otlptest.Receiver{}
			r.Start(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.Address)
			got, _ := invoke(t, 0, "doctor", os.Args[0])
			testtool.WantIn(t, got, "level 2 or less", "can make native ranges", "iter.Pull", "NVTX        attached", "ITT         not attached", "answers")
		}, testtool.NVTX(), testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "SOT_EVENT_LEVEL=2"))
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
		}, testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "SOT_EVENT_LEVEL=high", "SOT_MAX_PINNED=x", "INTEL_LIBITTNOTIFY64=/no/such.so", "OTEL_EXPORTER_OTLP_ENDPOINT="+otlptest.FreeAddress(t)))
	})
}

func TestDoctorPassesTheProviderAlone(t *testing.T) {
	testtool.Run(t, func() {
		got, _ := invoke(t, 0, "doctor")
		testtool.WantIn(t, got, "note     level ", "note     cgo ", "note     export ", "note     run ", "SOT_KEEP is not set")
		got, _ = invoke(t, 1, "doctor", "--require", "Guards, run")
		testtool.WantIn(t, got, "PROBLEM  level ", "note     cgo ", "PROBLEM  run ")
		_, stderr := invoke(t, 2, "doctor", "--require=gpu")
		testtool.WantIn(t, stderr, `"gpu" is not a feature`)
	}, testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "CGO_ENABLED=0", "OTEL_TRACES_EXPORTER=console"))
}

func TestDoctorDoesNotPassRulesThatItCannotRead(t *testing.T) {
	testtool.Run(t, func() {
		got, _ := invoke(t, 1, "doctor")
		testtool.WantIn(t, got, `"99p" is not a rule`, "the flight recorder is off")
		testtool.Want(t, "lines that pass SOT_KEEP", strings.Count(got, "ok       keep "), 0)
	}, testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "SOT_KEEP=99p", "OTEL_TRACES_EXPORTER=console"))
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	testtool.Run(t, func() {
		closed := testtool.Must(os.Create(filepath.Join(t.TempDir(), "out")))
		if err := closed.Close(); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"doctor", "version", "help"} {
			var stderr strings.Builder
			testtool.Want(t, "the status of "+name, run(t.Context(), []string{name}, closed, &stderr), 1)
			testtool.WantIn(t, stderr.String(), os.ErrClosed.Error())
		}
	}, testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "OTEL_TRACES_EXPORTER=console"))
}

func TestDoctorGivesEachRuleAsRead(t *testing.T) {
	testtool.Run(t, func() {
		got, _ := invoke(t, 1, "doctor")
		testtool.WantIn(t, got, "p99.9 keeps a request that is slower than 99.9%", "1.5s keeps", "error keeps",
			`PROBLEM  keep        SOT_KEEP: "slow\x1b[2J" is not a rule`, "OTEL_TRACES_SAMPLER=always_off")
		testtool.Want(t, "problems", strings.Count(got, "PROBLEM"), 1)
	}, testtool.Env(noCompiler, "XDG_CACHE_HOME="+t.TempDir(), "SOT_KEEP='P99.9; 1500 ms, slow\x1b[2J,error'\r", "OTEL_TRACES_EXPORTER=console"))
}

func TestDoctorReadsWhatABinaryCalls(t *testing.T) {
	testtool.Slow(t)
	testtool.NeedNative(t)
	testtool.Run(t, func() {
		dir := t.TempDir()
		build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", dir, "./examples/quickstart", "./cmd/rangebridge/testdata/ownprovider")
		build.Dir = testtool.Root()
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		t.Setenv("CC", "/no/such/cc")
		t.Setenv("XDG_CACHE_HOME", dir)
		got, _ := invoke(t, 1, "doctor", filepath.Join(dir, "quickstart"))
		testtool.WantIn(t, got, "kept requests go nowhere")
		got, _ = invoke(t, 0, "doctor", filepath.Join(dir, "ownprovider"))
		testtool.WantIn(t, got, "does not call otlp.Setup")
		got, _ = invoke(t, 1, "doctor", os.Args[0])
		testtool.WantIn(t, got, "has no flight recorder")
	}, testtool.Env("SOT_KEEP=p99", "SOT_MAX_PINNED=", "OTEL_TRACES_EXPORTER=none"))
}
