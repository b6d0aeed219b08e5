package flight_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The tests here check that the recorder keeps nothing alive that its caps do not count.

func TestExcerptsDoNotKeepTheirSourceAlive(t *testing.T) {
	testtool.Slow(t)
	list := func() []attribute.KeyValue {
		return []attribute.KeyValue{
			attribute.String("value", testtool.Excerpt()), attribute.Int(testtool.Excerpt(), 1),
			attribute.StringSlice("values", []string{"", testtool.Excerpt()}),
		}
	}
	link := func() trace.Link {
		return trace.Link{SpanContext: testtool.ExcerptInState(), Attributes: list()}
	}
	r := frozenRig(t, "manual")
	speak := func(ctx context.Context, start func(context.Context, string, ...trace.SpanStartOption) (context.Context, trace.Span)) trace.Span {
		_, span := start(ctx, testtool.Excerpt(), trace.WithTimestamp(r.now()), trace.WithAttributes(list()...), trace.WithLinks(link()))
		span.SetAttributes(list()...)
		span.AddEvent(testtool.Excerpt(), trace.WithAttributes(list()...))
		span.RecordError(errors.New(testtool.Excerpt()))
		span.AddLink(link())
		span.SetStatus(codes.Error, testtool.Excerpt())
		span.SetName(testtool.Excerpt())
		return span
	}
	fine := func(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
		return r.guard(name, 2).Start(ctx, opts...)
	}
	const requests = 10
	var roots []trace.Span
	testtool.WantHeapWithin(t, requests/2*mib, func() {
		for range requests {
			ctx, root := r.tracer.Start(background, "root", trace.WithTimestamp(r.now()))
			speak(ctx, r.tracer.Start).End(trace.WithTimestamp(r.now()))
			// A fine range also tells the span above it of errors and links, so that must end too.
			ctx, endAbove := r.start(ctx, "above")
			speak(ctx, fine).End()
			endAbove()
			roots = append(roots, root)
		}
		r.pass(70 * time.Second)
	})
	for _, root := range roots {
		flight.Keep(trace.ContextWithSpan(background, root))
		root.End(trace.WithTimestamp(r.now()))
	}
	spans := slices.DeleteFunc(r.spans(), func(s tracetest.SpanStub) bool { return s.Name == "root" || s.Name == "above" })
	testtool.Want(t, "spans", len(spans), 2*requests)
	want := list()
	for _, s := range spans {
		testtool.Want(t, "texts", []string{s.Name, s.Events[0].Name, s.Status.Description}, []string{"excerpt", "excerpt", "excerpt"})
		for _, sc := range []trace.SpanContext{s.Links[0].SpanContext, s.Links[1].SpanContext} {
			testtool.Want(t, "state", sc.TraceState().String(), "k=excerpt")
		}
		for _, got := range [][]attribute.KeyValue{s.Attributes[len(s.Attributes)-len(want):], s.Events[0].Attributes, s.Links[0].Attributes, s.Links[1].Attributes} {
			testtool.Want(t, "attributes", got, want)
		}
	}
}

func TestTheCallersListIsLeftAlone(t *testing.T) {
	r, text := newRig(t, "all"), strings.Repeat("x", 10)
	list := []attribute.KeyValue{attribute.String("k", text)}
	link := trace.Link{Attributes: list}
	_, span := r.tracer.Start(background, "root", trace.WithAttributes(list...), trace.WithLinks(link))
	span.SetAttributes(list...)
	span.AddEvent("event", trace.WithAttributes(list...))
	span.AddLink(link)
	span.End()
	if unsafe.StringData(list[0].Value.AsString()) != unsafe.StringData(text) {
		t.Error("the list was written to, which races with a caller who shares it")
	}
}

func TestReplacedAttributesAreLetGo(t *testing.T) {
	r := newRig(t, "manual")
	r.request("root", func(ctx context.Context) {
		large := attribute.String("same", strings.Repeat("x", 30_000))
		filler := make([]attribute.KeyValue, 100)
		testtool.WantHeapWithin(t, 9*mib, func() {
			for i := range 1000 {
				trace.SpanFromContext(ctx).SetAttributes(append(filler, attribute.String(fmt.Sprint(i), "small"), large)...)
			}
		})
	})
}

func TestRootsThatNeverEndKeepLittleAlive(t *testing.T) {
	testtool.Slow(t)
	type key struct{}
	bothWays(t, setup{frozen: true}, "manual", func(t *testing.T, r *rig) {
		// The first hundred stay as they are. The others have 2 MiB each behind them.
		testtool.WantHeapWithin(t, 210*mib, func() {
			for range 300 {
				ctx := context.WithValue(background, key{}, testtool.Excerpt())
				r.start(ctx, "root", trace.WithAttributes(attribute.String("text", testtool.Excerpt())))
			}
			r.pass(62 * time.Second)
		})
	})
}

func TestChildrenThatNeverEndKeepFewContextsAlive(t *testing.T) {
	type key struct{}
	for name, level := range map[string]int{"spans": 1, "fine ranges": 2} {
		t.Run(name, func(t *testing.T) {
			r := frozenRig(t, "manual")
			guard := r.guard("never ends", level)
			// The first hundred keep theirs, which have 1 MiB each behind them.
			testtool.WantHeapWithin(t, 110*mib, func() {
				for range 250 {
					r.span(context.WithValue(background, key{}, testtool.Excerpt()), "root", func(ctx context.Context) {
						guard.Start(ctx, trace.WithTimestamp(r.now()))
					})
				}
				r.pass(time.Second)
			})
		})
	}
}

func TestChildrenThatNeverEndStayWithinTheCap(t *testing.T) {
	testtool.Slow(t)
	r := frozenRig(t, "manual")
	testtool.WantHeapWithin(t, 64*mib, func() {
		for range 60 {
			for range 1000 {
				r.span(background, "root", func(ctx context.Context) { r.start(ctx, "never ends") })
			}
			r.pass(flight.TickEvery)
		}
	})
}

func TestRegionsThatNeverEndKeepNoContextAlive(t *testing.T) {
	type key struct{}
	r := newRig(t, "manual")
	testtool.WantHeapWithin(t, 10*mib, func() {
		testtool.Elsewhere(func() {
			for range 100 {
				ctx, root := r.tracer.Start(context.WithValue(background, key{}, testtool.Excerpt()), "root")
				region(ctx, "never ends")
				root.End()
			}
		})
	})
}

func TestTraceStateIsCounted(t *testing.T) {
	var members []string
	for i := range 32 {
		members = append(members, fmt.Sprintf("k%d=%s", i, strings.Repeat("x", 250)))
	}
	state := testtool.Must(trace.ParseTraceState(strings.Join(members, ",")))
	caller := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceState: state})
	r, before := frozenRig(t, "all"), bridge.Status().HeldBytes
	link := trace.Link{SpanContext: caller}
	_, root := r.tracer.Start(trace.ContextWithRemoteSpanContext(background, caller), "root", trace.WithLinks(link), trace.WithTimestamp(r.now()))
	root.AddLink(link)
	r.pass(2 * time.Second)
	if held := bridge.Status().HeldBytes - before; held < 3*32*250 {
		t.Errorf("%d bytes are held", held)
	}
	root.End(trace.WithTimestamp(r.now()))
	testtool.Want(t, "the state", r.one("root").SpanContext.TraceState().String(), state.String())
}
