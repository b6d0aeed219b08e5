package otlp_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// setUp points a provider at r, with further NAME=value settings.
func setUp(t *testing.T, r *otlptest.Receiver, vars ...string) *bridge.TracerProvider {
	t.Helper()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.Address)
	if r.HTTP {
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	}
	for _, kv := range vars {
		name, value, _ := strings.Cut(kv, "=")
		t.Setenv(name, value)
	}
	tp, err := otlp.Setup(t.Context(), otlp.WithServiceName("test"))
	if err != nil {
		t.Fatal(err)
	}
	return tp
}

func emit(n, bytes int) {
	g := bridge.NewGuard("range", bridge.WithLevel(0))
	for range n {
		_, span := g.Start(context.Background(), trace.WithAttributes(attribute.String("text", strings.Repeat("x", bytes))))
		span.End()
	}
}

// overBoth runs body in a fresh process for each protocol.
func overBoth(t *testing.T, body func(t *testing.T, r *otlptest.Receiver), warnings ...string) {
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			res := testtool.Run(t, func() { body(t, &otlptest.Receiver{HTTP: protocol == "http"}) })
			res.WantWarnings(t, warnings...)
			wantNoExporterLog(t, res)
		})
	}
}

func wantNoExporterLog(t *testing.T, res *testtool.Result) {
	t.Helper()
	if strings.Contains(res.Output, `"msg"=`) || strings.Contains(res.Output, "SECRET") {
		t.Errorf("the SDK logged, or a secret was printed:\n%s", res.Output)
	}
}

// wantAccount shuts down, and checks what was delivered and what was lost.
func wantAccount(t *testing.T, tp *bridge.TracerProvider, r *otlptest.Receiver, delivered, lost int) {
	t.Helper()
	err := tp.Shutdown(context.Background())
	if got, counted := r.Seen().Count, bridge.Status().LostSpans; got != delivered || counted != uint64(lost) {
		t.Errorf("%d spans were delivered and %d lost, want %d and %d: %v", got, counted, delivered, lost, err)
	}
	if (err != nil) != (lost > 0) || err != nil && (!strings.Contains(err.Error(), fmt.Sprintf(" %d spans", lost)) || strings.Contains(err.Error(), "SECRET")) {
		t.Errorf("Shutdown returned %v with %d spans lost", err, lost)
	}
}

// patient is for tests whose point is not the deadline.
const patient = "SOT_SHUTDOWN_TIMEOUT=3m"

func TestBurstArrivesWhole(t *testing.T) {
	testtool.Slow(t)
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.CountOnly = true
		stop := r.Start(t)
		tp := setUp(t, r, patient)
		emit(50_000, 0)
		emit(600, 20_000) // 512 of these make 10 MB
		emit(49_400, 0)
		wantAccount(t, tp, r, 100_000, 0)
		stop()
		testtool.WantNoGoroutines(t)
	})
}

func TestSmallerLimitAndOversizedSpan(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.MaxRequest = 100_000
		r.Start(t)
		tp := setUp(t, r, patient)
		emit(100, 10_000)
		emit(1, 200_000)
		emit(100, 10_000)
		wantAccount(t, tp, r, 200, 1)
	}, "1 spans were lost")
}

func TestPartialSuccessIsCounted(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = func(context.Context, int) (int, error) { return 3, nil }
		r.Start(t)
		tp := setUp(t, r, patient)
		emit(10, 0)
		if err := tp.ForceFlush(t.Context()); err == nil {
			t.Error("ForceFlush lost spans in silence")
		}
		wantAccount(t, tp, r, 7, 3)
	}, "3 spans were lost")
}

func TestTLSAndHeaders(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.TLS = true
		r.Start(t)
		tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_CERTIFICATE="+r.CertificateFile, "OTEL_EXPORTER_OTLP_COMPRESSION=GZIP",
			"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20SECRET==, x-scope-orgid = 7,",
			"OTEL_RESOURCE_ATTRIBUTES=team=ml", "OTEL_TRACES_SAMPLER= 'Always_On'")
		emit(1, 0)
		wantAccount(t, tp, r, 1, 0)
		seen := r.Seen()
		if seen.Header.Get("Authorization") != "Basic SECRET==" || seen.Header.Get("X-Scope-Orgid") != "7" {
			t.Error("the headers did not arrive")
		}
		host, _ := os.Hostname()
		for key, want := range map[string]string{"service.name": `"test"`, "team": `"ml"`, "host.name": host, "process.pid": fmt.Sprint(os.Getpid())} {
			if !strings.Contains(seen.Resource[key], want) {
				t.Errorf("%s is %s, want %s", key, seen.Resource[key], want)
			}
		}
	})
}

func TestRefusalIsReportedOnceWithoutTheHeader(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = func(context.Context, int) (int, error) {
			return 0, status.Error(codes.Unauthenticated, "bad token SECRET")
		}
		r.Start(t)
		tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20SECRET")
		emit(5000, 0)
		_ = tp.ForceFlush(t.Context())
		wantAccount(t, tp, r, 0, 5000)
	}, "bad token [redacted]", "5000 spans were lost")
}

func TestDeadCollector(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Address = otlptest.FreeAddress(t)
		// Only the shutdown's own deadline can end the export.
		tp := setUp(t, r, "SOT_SHUTDOWN_TIMEOUT=300ms", "OTEL_EXPORTER_OTLP_TIMEOUT=0", "OTEL_BSP_EXPORT_TIMEOUT=0")
		emit(2000, 0)
		wantAccount(t, tp, r, 0, 2000)
	}, "2000 spans were lost")
}

func TestStuckCollectorCostsBoundedMemory(t *testing.T) {
	testtool.Slow(t)
	for name, c := range map[string]struct{ spans, bytes int }{"small spans": {300_000, 1}, "large spans": {9000, 33_000}} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				release := make(chan struct{})
				r := &otlptest.Receiver{CountOnly: true, Answer: func(context.Context, int) (int, error) { <-release; return 0, nil }}
				r.Start(t)
				var tp *bridge.TracerProvider
				testtool.WantHeapWithin(t, 64<<20, func() {
					tp = setUp(t, r, patient, "OTEL_EXPORTER_OTLP_TIMEOUT=0", "OTEL_BSP_EXPORT_TIMEOUT=0")
					emit(c.spans, c.bytes) // would never return, if it waited
				})
				lost := int(bridge.Status().LostSpans)
				close(release)
				wantAccount(t, tp, r, c.spans-lost, max(lost, 1))
			}).WantWarnings(t, "the queue is full", "the queue is full")
		})
	}
}

func TestRestartLosesNothing(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Address = otlptest.FreeAddress(t)
		tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_TIMEOUT=60000", "OTEL_BSP_EXPORT_TIMEOUT=60000")
		emit(2000, 0)
		time.Sleep(500 * time.Millisecond) // a few attempts fail
		r.Start(t)
		wantAccount(t, tp, r, 2000, 0)
	})
}

func TestCancelledContextStillFlushes(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Start(t)
		ctx, cancel := context.WithCancel(t.Context())
		tp := setUp(t, r, patient)
		emit(10, 0)
		cancel()
		if err := tp.Shutdown(ctx); err != nil || r.Seen().Count != 10 {
			t.Errorf("%d spans arrived: %v", r.Seen().Count, err)
		}
	})
}

func TestShutdownRacesWithSpans(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{CountOnly: true}
		r.Start(t)
		tp := setUp(t, r, patient)
		emit(100, 0)
		var all testtool.Group
		for range 4 {
			all.Go(func() { emit(3000, 0) })
			all.Go(func() { _ = tp.ForceFlush(context.Background()) })
		}
		_ = tp.Shutdown(context.Background())
		all.Wait()
		if got, lost := r.Seen().Count, int(bridge.Status().LostSpans); got < 100 || got+lost > 12_100 {
			t.Errorf("%d spans were delivered and %d lost, of 12100", got, lost)
		}
	})
}

func TestExporterChoices(t *testing.T) {
	for setting, want := range map[string]struct{ sent, printed int }{
		"OTEL_TRACES_EXPORTER=none": {0, 0}, "OTEL_TRACES_EXPORTER=console": {0, 1},
		"OTEL_TRACES_EXPORTER=Console, otlp": {1, 1}, "OTEL_SDK_DISABLED=True": {0, 0},
	} {
		t.Run(setting, func(t *testing.T) {
			res := testtool.Run(t, func() {
				r := &otlptest.Receiver{}
				r.Start(t)
				tp := setUp(t, r, patient, setting)
				emit(1, 0)
				wantAccount(t, tp, r, want.sent, 0)
			}, testtool.NVTX())
			res.NVTX.WantOutline(t, "range")
			if n := strings.Count(res.Output, `{"Name":"range"`); n != want.printed {
				t.Errorf("%d spans were printed, want %d", n, want.printed)
			}
		})
	}
}

func TestPropagators(t *testing.T) {
	for list, want := range map[string]string{"": "[baggage traceparent tracestate]", "none": "[]", "Jaeger, baggage": "[baggage uber-trace-id]"} {
		setUp(t, &otlptest.Receiver{}, "OTEL_SDK_DISABLED=true", "OTEL_PROPAGATORS="+list)
		if got := fmt.Sprint(slices.Sorted(slices.Values(otel.GetTextMapPropagator().Fields()))); got != want {
			t.Errorf("%q gives %s, want %s", list, got, want)
		}
	}
}

func TestBadSettingChangesNothing(t *testing.T) {
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_CERTIFICATE"} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				before := otel.GetTracerProvider()
				tp, err := otlp.Setup(t.Context(), otlp.WithEndpoint(otlptest.FreeAddress(t)))
				if tp != nil || err == nil || !strings.Contains(err.Error(), name) || otel.GetTracerProvider() != before {
					t.Errorf("Setup returned %v, %v", tp, err)
				}
			}, testtool.Env(name+"=pigeon://loft"))
		})
	}
}

// stuck sets up a provider whose collector never answers, with 100 spans waiting.
func stuck(t *testing.T, vars ...string) (tp *bridge.TracerProvider, r *otlptest.Receiver, asked <-chan struct{}) {
	arrived := make(chan struct{}, 1)
	r = &otlptest.Receiver{Answer: func(ctx context.Context, _ int) (int, error) {
		arrived <- struct{}{}
		<-ctx.Done()
		return 0, ctx.Err()
	}}
	r.Start(t)
	tp = setUp(t, r, append(vars, "OTEL_EXPORTER_OTLP_TIMEOUT=0", "OTEL_BSP_EXPORT_TIMEOUT=0")...)
	emit(100, 0)
	return tp, r, arrived
}

func TestFlushInFlightDoesNotHoldUpShutdown(t *testing.T) {
	testtool.Run(t, func() {
		tp, r, asked := stuck(t, "SOT_SHUTDOWN_TIMEOUT=300ms")
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		go tp.ForceFlush(ctx) //nolint:errcheck // Shutdown's is the one
		<-asked
		wantAccount(t, tp, r, 0, 100)
	})
}

type slowWriter struct{}

func (slowWriter) Write(p []byte) (int, error) {
	time.Sleep(50 * time.Millisecond)
	return len(p), nil
}

func TestExitWithAWindowAndAStuckCollector(t *testing.T) {
	res := testtool.Run(t, func() {
		const never = 1e6
		shutdown.ExitStages = shutdown.Stages{Flush: 75, Window: never, Spans: 85, Count: never, Warnings: never, GiveUp: never, End: never}
		stuck(t, "SOT_SHUTDOWN_TIMEOUT=200ms")
		s := profiler.NewStepper(profiler.Options{
			BatchRange: [2]int{0, 9}, State: profiler.CPU, ProfilePath: os.Getenv("DIR") + "/", Output: slowWriter{},
		})
		if _, err := s.Step(); err != nil {
			t.Fatal(err)
		}
		bridge.Exit(4)
	}, testtool.NVTX(), testtool.Env("DIR="+t.TempDir()), testtool.ExitCode(4))
	res.WantOutput(t, "100 spans were lost")
	testtool.Want(t, "Exit gave up", strings.Contains(res.Output, "Exit ran out of time"), false)
	res.NVTX.WantBalanced(t)
	res.NVTX.One(t, "window")
}
