package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestNothingListeningGivesTheSDKsOwnSpan(t *testing.T) {
	testtool.Run(t, func() {
		r := newRig()
		_, bare := r.Unwrap().Tracer("t").Start(background, "bare")
		calls := runtime.NumCgoCall()
		_, ordinary := r.Tracer("t").Start(background, "ordinary")
		_, guarded := r.guard("g").Start(background)
		guarded.End()
		testtool.Want(t, "types", fmt.Sprintf("%T %T", ordinary, guarded), fmt.Sprintf("%T %[1]T", bare))
		testtool.Want(t, "cgo calls", runtime.NumCgoCall()-calls, 0)
	}, testtool.Env("SOT_EVENT_LEVEL=1"))
}

func TestProviderBehavesLikeTheSDKs(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		r := newRig()
		if bridge.Mirror(r.TracerProvider) != r.TracerProvider || r.Tracer("a") != r.Tracer("a") || r.Tracer("a") == r.Tracer("b") { //nolint:staticcheck // two calls
			t.Error("a provider or a tracer is not the same one each time")
		}
		extra := tracetest.NewSpanRecorder()
		r.RegisterSpanProcessor(extra)
		_, span := r.Tracer("t").Start(background, "name")
		if rw, ok := span.(sdktrace.ReadWriteSpan); !ok || rw.Name() != "name" {
			t.Errorf("a %T cannot be read", span)
		}
		var all testtool.Group
		for range 8 {
			all.Go(func() { span.End() })
		}
		all.Wait()
		r.UnregisterSpanProcessor(extra)
		_ = r.guard("later").Do(background, nothing)
		testtool.Want(t, "recording after End", span.IsRecording(), false)
		if n := len(extra.Ended()); n < 1 || bridge.Status().NVTX && n != 1 {
			t.Errorf("the processor saw %d spans", n)
		}
		testtool.Want(t, "errors", errors.Join(r.ForceFlush(background), r.Shutdown(background), r.Shutdown(background)), nil)
		_, span = r.Tracer("after").Start(background, "after Shutdown")
		span.End()
	})
}

func TestUnsampledSpansKeepTheirRange(t *testing.T) {
	log := underNVTX(t, func() {
		tp := bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample()))
		ctx, span := tp.Tracer("t").Start(background, "parent")
		if _, ok := span.(sdktrace.ReadOnlySpan); ok {
			t.Error("an unsampled span can be cast, unlike the SDK's")
		}
		// As a library with tracing turned off does.
		_, handedBack := noop.Tracer{}.Start(ctx, "noop")
		handedBack.End()
		// As otelhttp does.
		_, child := span.TracerProvider().Tracer("t").Start(ctx, "child")
		child.End()
		// As otelgrpc does.
		if fromCtx := trace.SpanFromContext(ctx); fromCtx.IsRecording() {
			fromCtx.End()
		}
	}).NVTX
	log.WantOutline(t, "~parent ~child")
	if parent := log.One(t, "parent"); parent.End < log.One(t, "child").End || parent.Fields["sampled"] != "0" || parent.Domain != "t" {
		t.Errorf("the parent is %+v", parent)
	}
}

func TestCallsOnASpanBecomeMarks(t *testing.T) {
	log := underNVTX(t, func() {
		other := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		tracer := foreign{TracerProvider: bridge.NewTracerProvider()}.Tracer("t")
		ctx, span := tracer.Start(background, "span", trace.WithLinks(trace.Link{SpanContext: other}))
		span.AddEvent("event")
		span.AddLink(trace.Link{SpanContext: other})
		span.SetName("new")
		span.RecordError(os.ErrClosed)
		bridge.Mark(ctx, "once")
		span.End()
		span.AddEvent("too late")
	}).NVTX
	var got []string
	for _, m := range log.Calls("mark") {
		got = append(got, m.Name+m.Fields["link_span_id"])
		testtool.Want(t, "span", m.Domain+m.Fields["span_id"], "t"+log.One(t, "span").Fields["span_id"])
	}
	testtool.Want(t, "marks", got, []string{"link0200000000000000", "event", "link0200000000000000", "renamed: new", "exception", "once"})
}

func TestSpansWithNoRange(t *testing.T) {
	underNVTX(t, func() {
		spans := tracetest.NewSpanRecorder()
		tp := bridge.Mirror(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
			bridge.WithScopeFilter(func(scope string) bool { return scope != "noisy" }))
		ctx, past := tp.Tracer("t").Start(background, "past", trace.WithTimestamp(time.Now().Add(-time.Hour)))
		ctx, filtered := tp.Tracer("noisy").Start(ctx, "filtered")
		_, live := past.TracerProvider().Tracer("t").Start(ctx, "live")
		live.End()
		filtered.End()
		past.End()
		testtool.Want(t, "spans", len(spans.Ended()), 3)
	}).NVTX.WantOutline(t, "~live")
}

func TestMirrorOfTheGlobalNeverLoops(t *testing.T) {
	body := func() {
		early := otel.Tracer("early")
		otel.SetTracerProvider(bridge.Mirror(foreign{TracerProvider: otel.GetTracerProvider()}))
		_, span := early.Start(background, "span")
		span.End()
		_ = bridge.NewGuard("guard", bridge.WithLevel(0)).Do(background, nothing)
	}
	t.Run("alone", func(t *testing.T) { testtool.Run(t, body).WantWarnings(t, "Mirror of itself") })
	t.Run("attached", func(t *testing.T) { underNVTX(t, body).NVTX.WantOutline(t, "~span guard") })
}

// spanMaker is a span processor that makes spans of its own.
type spanMaker struct {
	*tracetest.SpanRecorder
	tracer trace.Tracer
}

func (s spanMaker) OnStart(ctx context.Context, _ sdktrace.ReadWriteSpan) {
	_, span := s.tracer.Start(ctx, "processor's")
	span.End()
}

func TestAClaimCoversOneSpan(t *testing.T) {
	underNVTX(t, func() {
		tp := bridge.NewTracerProvider(sdktrace.WithSpanProcessor(spanMaker{tracetest.NewSpanRecorder(), bridge.NewTracerProvider().Tracer("t")}))
		_ = bridge.NewGuard("g", bridge.WithTracerProvider(foreign{TracerProvider: tp})).Do(background, nothing)
	}).NVTX.WantOutline(t, "~processor's g")
}

// printer is an exporter whose work outlives the process.
type printer struct{ stuck bool }

func (p printer) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	if p.stuck {
		select {}
	}
	for _, s := range spans {
		fmt.Println("exported", s.Name())
	}
	return nil
}

func (printer) Shutdown(context.Context) error { return nil }

func TestEnding(t *testing.T) {
	for name, end := range map[string]func(*bridge.TracerProvider){
		"Exit": func(*bridge.TracerProvider) { bridge.Exit(7) },
		"Shutdown after a signal": func(tp *bridge.TracerProvider) {
			ctx, cancel := context.WithCancel(background)
			cancel()
			if tp.Shutdown(ctx) == nil {
				os.Exit(7)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			res := underNVTX(t, func() {
				tp := bridge.NewTracerProvider(sdktrace.WithBatcher(printer{}, sdktrace.WithBatchTimeout(time.Hour)))
				otel.SetTracerProvider(tp)
				ctx, _ := bridge.NewGuard("open").Start(background)
				ctx, _ = tp.Tracer("t").Start(ctx, "loose")
				_ = bridge.NewGuard("ended").Do(ctx, nothing)
				end(tp)
			}, testtool.ITT(), testtool.ExitCode(7))
			res.WantOutput(t, "exported ended")
			res.NVTX.WantOutline(t, "open ~loose open/ended")
			res.ITT.WantBalanced(t)
			testtool.Want(t, "tasks, of which two are the marks of what was cut", len(res.ITT.Ranges()), 5)
		})
	}
}

func TestExitDoesNotWaitForEver(t *testing.T) {
	testtool.Run(t, func() {
		const never = 1e6
		shutdown.ExitStages = shutdown.Stages{Flush: 75, Window: never, Spans: 85, Count: never, Warnings: never, GiveUp: never, End: never}
		otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithBatcher(printer{stuck: true})))
		_ = bridge.NewGuard("g", bridge.WithLevel(0)).Do(background, nothing)
		bridge.Exit(3)
	}, testtool.Env("SOT_SHUTDOWN_TIMEOUT=100ms"), testtool.ExitCode(3)).WantWarnings(t, "deadline")
}

func TestShutdownSparesOtherProvidersAndLateEnds(t *testing.T) {
	res := underNVTX(t, func() {
		a, b := newRig(), newRig()
		_, other := b.Tracer("t").Start(background, "other")
		_, own := a.guard("own").Start(background)
		testtool.Want(t, "Shutdown", a.Shutdown(background), nil)
		_ = b.guard("between").Do(background, nothing)
		own.End()
		other.End()
	})
	res.NVTX.WantOutline(t, "~other own between")
	res.WantWarnings(t)
	if res.NVTX.One(t, "other").End < res.NVTX.One(t, "between").End {
		t.Error("another provider's range was closed")
	}
}

func TestOnlyTheLastShutdownClosesUnownedRanges(t *testing.T) {
	log := underNVTX(t, func() {
		a, b := newRig(), newRig()
		bridge.NewGuard("unowned", bridge.WithoutPin()).Start(background)
		testtool.Want(t, "Shutdown", a.Shutdown(background), nil)
		_ = b.guard("between").Do(background, nothing)
		testtool.Want(t, "Shutdown", b.Shutdown(background), nil)
	}).NVTX
	log.WantOutline(t, "~unowned between")
	if log.One(t, "unowned").End < log.One(t, "between").End {
		t.Error("an unrelated provider closed the range")
	}
}

// gate is a processor whose Shutdown says that it has begun, and then takes a while.
type gate struct {
	*tracetest.SpanRecorder
	begun    chan struct{}
	finished atomic.Bool
}

func (g *gate) Shutdown(context.Context) error {
	close(g.begun)
	time.Sleep(50 * time.Millisecond)
	g.finished.Store(true)
	return nil
}

func TestSecondShutdownWaitsForTheFirst(t *testing.T) {
	g := &gate{SpanRecorder: tracetest.NewSpanRecorder(), begun: make(chan struct{})}
	tp := bridge.NewTracerProvider(sdktrace.WithSpanProcessor(g))
	go tp.Shutdown(background)
	<-g.begun
	testtool.Want(t, "error, and whether the first had finished", fmt.Sprint(tp.Shutdown(background), g.finished.Load()), "<nil> true")
}
