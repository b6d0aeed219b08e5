package otlp_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// spansIn returns the spans on the whole lines of a file.
func spansIn(t *testing.T, path string) []*otlptest.Span {
	text := string(testtool.Must(os.ReadFile(path)))
	return otlptest.ReadJSON(t, strings.NewReader(text[:strings.LastIndex(text, "\n")+1]))
}

func TestAKeptRequestReachesTheFileWithNoFlush(t *testing.T) {
	testtool.Run(t, func() {
		dir := t.TempDir()
		t.Chdir(dir)
		tp := testtool.Must(otlp.Setup(t.Context(), otlp.WithServiceName("shop")))
		t.Chdir(t.TempDir())
		path := fmt.Sprintf("%s/kept.%d.jsonl", dir, os.Getpid())
		emit(1, 0)
		ctx, root := tp.Tracer("test").Start(t.Context(), "root", trace.WithSpanKind(trace.SpanKindServer))
		bridge.NewGuard("step", bridge.WithLevel(0)).Region(ctx).End()
		flight.Keep(ctx)
		root.End()

		testtool.Await(t, "the request", func() bool { return len(spansIn(t, path)) == 2 })
		for _, s := range spansIn(t, path) {
			testtool.Want(t, "the trace", s.TraceID, root.SpanContext().TraceID().String())
		}
		testtool.WantIn(t, string(testtool.Must(os.ReadFile(path))), `"rangebridge.kept"`, `{"key":"service.name","value":{"stringValue":"shop"}}`)
		testtool.Want(t, "Shutdown", tp.Shutdown(t.Context()), nil)
		testtool.WantNoGoroutines(t)
	}, testtool.Env("SOT_OUTPUT=kept.%p.jsonl", "SOT_KEEP=manual", "OTEL_TRACES_SAMPLER=always_off", "OTEL_BSP_SCHEDULE_DELAY=1h", "GOGC=off", patient,
		"OTEL_TRACES_EXPORTER=none")).WantWarnings(t)
}

func TestAStuckCollectorCostsTheFileNothing(t *testing.T) {
	testtool.Run(t, func() {
		r, path := &otlptest.Receiver{CountOnly: true}, t.TempDir()+"/kept.jsonl"
		defer gate(r)()
		r.Start(t)
		setUp(t, r, append(noTimeouts, "SOT_OUTPUT="+path, "SOT_KEEP=all", "OTEL_TRACES_SAMPLER=always_off")...)
		// These crowd the collector's lane, at which it would hold the recorder back.
		const size = 1 << 20
		for sent := int64(0); sent < 24*size; {
			emit(4, size)
			sent += 4 * size
			testtool.Await(t, "the file to grow", func() bool { return testtool.Must(os.Stat(path)).Size() > sent })
		}
	})
}

func TestABrokenFileCostsTheCollectorNothing(t *testing.T) {
	for name, c := range map[string]struct {
		path     func(t *testing.T) string
		warnings []string
	}{
		"a folder":    {(*testing.T).TempDir, []string{"SOT_OUTPUT names", "it is a folder"}},
		"a full disk": {func(*testing.T) string { return "/dev/full" }, []string{`"/dev/full": no space left on device`}},
	} {
		t.Run(name, func(t *testing.T) {
			res := testtool.Run(t, func() {
				r := &otlptest.Receiver{}
				r.Start(t)
				tp := setUp(t, r, patient, "SOT_OUTPUT="+c.path(t))
				emit(100, 0)
				wantAccount(t, tp, r, 100, 100)
			})
			testtool.WantIn(t, res.Output, c.warnings...)
		})
	}
}

func TestAStuckFileHoldsUpNothingAndIsCounted(t *testing.T) {
	testtool.Run(t, func() {
		// This folder outlasts the process. Once the lock is free, the writer would make its file again in one that is being removed.
		r, path := &otlptest.Receiver{}, os.TempDir()+"/kept.jsonl"
		r.Start(t)
		holder := testtool.Must(os.Create(path))
		defer holder.Close()
		testtool.Want(t, "locking", syscall.Flock(int(holder.Fd()), syscall.LOCK_EX), nil)
		tp := setUp(t, r, "SOT_OUTPUT="+path, "SOT_SHUTDOWN_TIMEOUT=50ms")
		emit(1024, 0)
		testtool.Await(t, "the collector's spans", func() bool { return r.Seen().Count == 1024 })
		testtool.WantIn(t, fmt.Sprint(tp.Shutdown(t.Context())), fmt.Sprintf("1024 spans were lost on the way to %q", path))
	})
}

func TestStandardOutputGetsTheSameLines(t *testing.T) {
	for _, setting := range []string{"OTEL_TRACES_EXPORTER=OTLP/stdout", "SOT_OUTPUT=-", "SOT_OUTPUT=/dev/stderr"} {
		t.Run(strings.ReplaceAll(setting, "/", " "), func(t *testing.T) {
			res := testtool.Run(t, func() {
				tp := testtool.Must(otlp.Setup(t.Context()))
				emit(2, 0)
				testtool.Want(t, "Shutdown", tp.Shutdown(t.Context()), nil)
			}, testtool.Env(patient, "OTEL_TRACES_EXPORTER=none", setting))
			testtool.Want(t, "lines", strings.Count(res.Output, "\n"+`{"resourceSpans":[{"resource":{"attributes":[`), 2)
		})
	}
}

func TestAClosedStandardOutputDoesNotEndTheProcess(t *testing.T) {
	for _, exporter := range []string{"otlp/stdout", "console"} {
		t.Run(strings.ReplaceAll(exporter, "/", " "), func(t *testing.T) {
			testtool.Run(t, func() {
				var pipe [2]int
				usual := testtool.Must(syscall.Dup(1))
				testtool.Want(t, "closing it", []error{syscall.Pipe(pipe[:]), syscall.Close(pipe[0]), syscall.Dup3(pipe[1], 1, 0)}, make([]error, 3))
				tp := testtool.Must(otlp.Setup(t.Context()))
				emit(3, 0)
				err := tp.Shutdown(t.Context())
				testtool.Want(t, "restoring it", syscall.Dup3(usual, 1, 0), nil)
				testtool.WantIn(t, fmt.Sprint(err), "3 spans were lost on the way to standard output: ", "broken pipe")
			}, testtool.Env(patient, "OTEL_TRACES_EXPORTER="+exporter))
		})
	}
}
