package flight_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The tests here have several providers, or several of the recorder's processors.

func TestARequestAcrossProvidersIsOneRequest(t *testing.T) {
	r := frozenRig(t, "100ms")
	theirs := keptExporter{tracetest.NewInMemoryExporter()}
	service := resource.NewSchemaless(attribute.String("service.name", "database"))
	other := sdktrace.NewTracerProvider(setup{options: with(sdktrace.WithResource(service))}.providerOptions(theirs)...)
	serve := func(ctx context.Context, length time.Duration) {
		ctx, span := other.Tracer("t").Start(hop(ctx), "server", trace.WithTimestamp(r.now()))
		defer func() { span.End(trace.WithTimestamp(r.now())) }()
		defer region(ctx, "query").End()
		_, inner := other.Tracer("t").Start(ctx, "disk", trace.WithTimestamp(r.now()))
		r.pass(length)
		inner.End(trace.WithTimestamp(r.now()))
	}
	// Neither part is slow by itself.
	for _, length := range []time.Duration{time.Millisecond, 80 * time.Millisecond} {
		r.span(background, "root", func(ctx context.Context) {
			r.work(ctx, "render", 30*time.Millisecond)
			serve(ctx, length)
		})
	}
	testtool.Want(t, "Shutdown", bridge.Mirror(other).Shutdown(background), nil)
	r.wantPaths("root root/render")
	testtool.Want(t, "all", paths(append(r.spans(), theirs.GetSpans()...)), strings.Fields("root root/render root/server root/server/disk root/server/query"))
	for _, s := range theirs.GetSpans() {
		testtool.WantIn(t, s.Resource.String(), "service.name=database")
	}
	testtool.Want(t, "culprit", valueOf(r.one("root"), "rangebridge.culprit").AsString(), "disk")
}

func TestEachOfAProvidersProcessorsGetsTheRequest(t *testing.T) {
	second := keptExporter{tracetest.NewInMemoryExporter()}
	bothWays(t, setup{}, "manual", func(t *testing.T, r *rig) {
		second.Reset()
		r.RegisterSpanProcessor(flight.Processor(sdktrace.NewSimpleSpanProcessor(second)))
		r.request("root", func(ctx context.Context) {
			r.span(ctx, "child", func(ctx context.Context) { region(ctx, "region").End() })
			flight.Keep(ctx)
		})
		r.wantPaths("root root/child root/child/region")
		got := slices.DeleteFunc(second.GetSpans(), isPause)
		testtool.Want(t, "the second's spans", describe(got), describe(r.spans()))
		testtool.Want(t, "its rule", keptFor(got[slices.IndexFunc(got, func(s tracetest.SpanStub) bool { return s.Name == "root" })]), "manual")
	})
}

func TestAProviderThatShutsDownLeavesAnothersRequestRunning(t *testing.T) {
	for name, c := range map[string]struct {
		before time.Duration
		want   verdicts
		theirs int
	}{
		"while it is slow": {time.Second, verdicts{"root 100ms root #1": 1, "root 100ms root": 1}, 1},
		"before it is":     {0, verdicts{"root 100ms root": 1}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, theirs := frozenRig(t, "100ms"), keptExporter{tracetest.NewInMemoryExporter()}
			var open atomic.Int32
			next := &hooks{func(context.Context, sdktrace.ReadWriteSpan) { open.Add(1) }, func(sdktrace.ReadOnlySpan) { open.Add(-1) }}
			other := sdktrace.NewTracerProvider(setup{next: next}.providerOptions(theirs)...)
			ctx, end := r.start(background, "root")
			_, span := other.Tracer("t").Start(ctx, "theirs", trace.WithTimestamp(r.now()))
			span.End(trace.WithTimestamp(r.now()))
			r.pass(c.before)
			testtool.Want(t, "Shutdown", bridge.Mirror(other).Shutdown(background), nil)
			testtool.Want(t, "their spans that were sent, and left open", []int{len(theirs.GetSpans()), int(open.Load())}, []int{c.theirs, 0})

			trace.SpanFromContext(ctx).SetAttributes(attribute.Bool("late", true))
			r.pass(time.Second)
			end()
			r.wantVerdicts(c.want)
			root := r.spans()[len(r.spans())-1]
			testtool.Want(t, "the root", fmt.Sprint(valueOf(root, "late").AsBool(), valueOf(root, "rangebridge.dropped_ranges").AsInt64()), "true 1")
		})
	}
}

func TestAStuckProviderHoldsUpNoOther(t *testing.T) {
	r := newRig(t, "all")
	stuck := make(chan struct{})
	other := sdktrace.NewTracerProvider(setup{next: &hooks{end: func(sdktrace.ReadOnlySpan) { <-stuck }}}.providerOptions(tracetest.NewNoopExporter())...)
	_, span := other.Tracer("t").Start(background, "theirs")
	span.End()
	r.request("ours", func(context.Context) {})
	r.wantPaths("ours")
	close(stuck)
	testtool.Want(t, "Shutdown", other.Shutdown(background), nil)
}

func TestWrappingTwiceIsWrappingOnce(t *testing.T) {
	bothWays(t, setup{front: flight.Processor}, "all", func(t *testing.T, r *rig) {
		r.request("root", func(ctx context.Context) {
			r.span(ctx, "child", func(ctx context.Context) {
				for range 600 {
					region(ctx, "region").End()
				}
			})
		})
		all := paths(r.spans())
		testtool.Want(t, "spans", len(all), 602)
		testtool.Want(t, "paths", slices.Compact(all), []string{"root", "root/child", "root/child/region"})
		testtool.Want(t, "rule", keptFor(r.one("root")), "all")
	})
}

func TestAProcessorMayFlushItsProvider(t *testing.T) {
	var r *rig
	flushed := make(chan error, 1)
	r = setup{next: &hooks{end: func(s sdktrace.ReadOnlySpan) {
		if s.Name() == "root" {
			flushed <- r.ForceFlush(background)
		}
	}}}.rig(t, "all")
	r.request("root", func(context.Context) {})
	testtool.Want(t, "ForceFlush", <-flushed, nil)
}

// Newer SDKs tell no processor of a span once their own Shutdown has begun.
func TestWhatTheSDKsOwnShutdownCutsOffIsSentOrCounted(t *testing.T) {
	r, theirs := frozenRig(t, "100ms"), keptExporter{tracetest.NewInMemoryExporter()}
	other := sdktrace.NewTracerProvider(setup{}.providerOptions(theirs)...)
	other.Tracer("t").Start(background, "hung", trace.WithTimestamp(r.now()))
	r.pass(time.Second)
	before := bridge.Status().AbandonedRequests
	testtool.Want(t, "Shutdown", other.Shutdown(background), nil)
	sent := len(slices.DeleteFunc(theirs.GetSpans(), isPause))
	testtool.Want(t, "sent or abandoned", sent+int(bridge.Status().AbandonedRequests-before), 1)
}

func TestFirstSpansThatRaceGiveNoWarning(t *testing.T) {
	testtool.Run(t, func() {
		t.Setenv(flight.EnvVar, "manual")
		for range 1000 {
			tp := bridge.NewTracerProvider(setup{}.providerOptions(tracetest.NewNoopExporter())...)
			tracer := tp.Tracer("test")
			var ready atomic.Int32
			var both testtool.Group
			for range 2 {
				both.Go(func() {
					for ready.Add(1); ready.Load() < 2; {
						runtime.Gosched()
					}
					_, span := tracer.Start(background, "root")
					span.End()
				})
			}
			both.Wait()
			testtool.Want(t, "Shutdown", tp.Shutdown(background), nil)
		}
	}).WantWarnings(t)
}
