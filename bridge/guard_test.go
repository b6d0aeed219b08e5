package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

func TestGuardOffTouchesNothing(t *testing.T) {
	testtool.SetLevel(t, 1)
	r := newRig()
	g := r.guard("off", bridge.WithLevel(2))
	parentCtx, parent := r.Tracer("t").Start(background, "parent")
	ctx, span := g.StartNamed(parentCtx, func() string { panic("formatted") })
	span.End()
	if ctx != parentCtx || span.IsRecording() || g.Enabled() || !parent.IsRecording() {
		t.Error("a guard that is off had an effect")
	}
	testtool.Want(t, "Do's error", g.Do(ctx, func(context.Context) error { return fs.ErrClosed }), fs.ErrClosed)
	testtool.Want(t, "spans", r.names(), nil)
}

func TestRangeAndSpanShareTheirIDs(t *testing.T) {
	res := underNVTX(t, func() {
		r := newRig()
		_ = r.guard("outer").Do(background, func(ctx context.Context) error {
			bridge.Mark(ctx, "here", attribute.Int("n", 1))
			return r.guard("inner", bridge.WithDomain("lib"), bridge.WithColor(0x112233), bridge.WithCategory(5)).Do(ctx, nothing)
		})
		inner := r.one(t, "inner")
		fmt.Println("ids", inner.SpanContext().TraceID(), inner.SpanContext().SpanID(), inner.Parent().SpanID())
		testtool.Want(t, "scope", inner.InstrumentationScope().Name, "lib")
		testtool.Want(t, "children", r.one(t, "outer").ChildSpanCount(), 1)
		testtool.Want(t, "event", r.one(t, "outer").Events()[0].Attributes, []attribute.KeyValue{attribute.Int("n", 1)})
	})
	res.NVTX.WantOutline(t, "outer outer/inner")
	outer, inner := res.NVTX.One(t, "outer"), res.NVTX.One(t, "inner")
	res.WantOutput(t, fmt.Sprintln("ids", inner.Fields["trace_id"], inner.Fields["span_id"], inner.Fields["parent_span_id"]))
	testtool.Want(t, "style", []string{outer.Domain, inner.Domain, inner.Fields["color"], inner.Fields["category"]},
		[]string{"rangebridge", "lib", "ff112233", "5"})
	testtool.Want(t, "the mark's span", res.NVTX.One(t, "here").Fields["span_id"], outer.Fields["span_id"])
}

func TestErrorsAndPanics(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		r := newRig()
		_ = r.guard("fails").Do(background, func(context.Context) error { return fs.ErrClosed })
		testtool.Want(t, "status", r.one(t, "fails").Status(), sdktrace.Status{Code: codes.Error, Description: fs.ErrClosed.Error()})

		_ = r.guard("nil inside").Do(background, func(context.Context) error { return (*fs.PathError)(nil) })
		testtool.Want(t, "status", r.one(t, "nil inside").Status().Description, "*fs.PathError")

		testtool.Want(t, "panic", panicOf(func() {
			_ = r.guard("panics").Do(background, func(context.Context) error { panic("boom") })
		}), "boom")
		span := r.one(t, "panics")
		testtool.Want(t, "status", span.Status().Code, codes.Error)
		testtool.Want(t, "panic event", span.Events()[0].Attributes[1].Value.AsString(), "boom")
	})
}

func TestBadInputDamagesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		r := newRig()
		otel.SetTracerProvider(r)
		var none context.Context
		for _, name := range []string{"", "a\x00b", "%s%n", "\xff", strings.Repeat("x", 1<<20)} {
			ctx, span := bridge.NewGuard(name, nil, bridge.WithDomain(name)).Start(none)
			bridge.Mark(ctx, name)
			bridge.Mark(none, name)
			_, named := r.guard("g").StartNamed(none, func() string { return name })
			_, ordinary := r.Tracer(name).Start(none, name)
			ordinary.End()
			named.End()
			span.End()
		}
		_, span := r.guard("own name").StartNamed(none, func() string { panic("bad formatter") })
		span.End()
		_, span = r.guard("batch").StartBatch(none, []context.Context{nil, background})
		span.End()
		r.one(t, "own name")
		testtool.Want(t, "spans", len(r.names()), 17)
	})
}

func TestWhichProvider(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		g := bridge.NewGuard("g")
		_ = g.Do(background, nothing) // before there is any

		global, local, chosen := newRig(), newRig(), newRig()
		otel.SetTracerProvider(global.TracerProvider)
		ctx, parent := local.Tracer("t").Start(background, "parent")
		defer parent.End()
		_ = g.Do(background, nothing)
		_ = g.Do(trace.ContextWithRemoteSpanContext(background, parent.SpanContext()), nothing)
		_ = g.Do(trace.ContextWithSpanContext(background, parent.SpanContext()), nothing)
		_ = g.Do(ctx, nothing)
		_ = chosen.guard("g").Do(ctx, nothing)
		testtool.Want(t, "spans", []int{len(global.names()), len(local.names()), len(chosen.names())}, []int{3, 1, 1})
	})
}

func TestExactlyOneRangeWhateverTheProvider(t *testing.T) {
	underNVTX(t, func() {
		delegate := otel.GetTracerProvider()
		mirror := bridge.NewTracerProvider()
		otel.SetTracerProvider(mirror)
		for i, tp := range []trace.TracerProvider{
			noop.NewTracerProvider(), sdktrace.NewTracerProvider(), bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())),
			mirror, delegate, foreign{TracerProvider: mirror}, bridge.Mirror(foreign{TracerProvider: bridge.Mirror(delegate)}),
		} {
			g := bridge.NewGuard(fmt.Sprint(i), bridge.WithTracerProvider(tp))
			_ = g.Do(background, func(ctx context.Context) error {
				_, child := mirror.Tracer("t").Start(ctx, "c")
				child.End()
				return nil
			})
		}
	}).NVTX.WantOutline(t, "0 ~c 1 ~c 2 ~c 3 ~c 4 ~c 5 ~c 6 ~c")
}

func TestSpanLevel(t *testing.T) {
	bothWays(t, func(t *testing.T) {
		sampler.SetSpanLevel(1)
		r := newRig()
		ctx, step := r.guard("step").Start(background)
		err := r.guard("op", bridge.WithLevel(2)).Do(ctx, func(ctx context.Context) error {
			fine := trace.SpanFromContext(ctx)
			testtool.Want(t, "ids", fine.SpanContext(), step.SpanContext())
			fine.SetAttributes(attribute.Int("n", 1))
			fine.SetName("renamed")
			_ = r.guard("finer", bridge.WithLevel(3)).Do(ctx, func(ctx context.Context) error {
				return r.guard("coarse").Do(ctx, nothing)
			})
			return errors.New("failed")
		})
		testtool.Want(t, "error", err.Error(), "failed")
		testtool.Want(t, "spans before the step's end", r.names(), []string{"coarse"})
		step.End()

		got := r.one(t, "step")
		testtool.Want(t, "parent", r.one(t, "coarse").Parent(), got.SpanContext())
		testtool.Want(t, "attributes, events, children", []int{len(got.Attributes()), len(got.Events()), got.ChildSpanCount()}, []int{0, 1, 1})
		testtool.Want(t, "event", got.Events()[0].Attributes[0], attribute.String("rangebridge.range", "op"))
		testtool.Want(t, "status", got.Status().Code, codes.Unset)
	})
}

func TestFineRangesBorrowTheirAncestorsIDs(t *testing.T) {
	log := underNVTX(t, func() {
		r := newRig()
		_ = r.guard("step").Do(background, func(ctx context.Context) error {
			return r.guard("op", bridge.WithLevel(2)).Do(ctx, nothing)
		})
	}, testtool.Env("SOT_SPAN_LEVEL=1")).NVTX
	log.WantOutline(t, "step step/op")
	op := log.One(t, "op").Fields
	testtool.Want(t, "ids", []string{op["span_id"], op["own_span"]}, []string{log.One(t, "step").Fields["span_id"], "0"})
}

func TestBothToolsShareOnePin(t *testing.T) {
	res := underNVTX(t, func() {
		r := newRig()
		testtool.Elsewhere(func() {
			_ = r.guard("a").Do(background, func(ctx context.Context) error {
				return r.guard("b").Do(ctx, func(ctx context.Context) error {
					s := bridge.Status()
					if !s.NVTX || !s.ITT || s.Pinned > 1 {
						t.Errorf("status is %+v", s)
					}
					return r.guard("c", bridge.WithoutPin()).Do(ctx, nothing)
				})
			})
		})
		testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	}, testtool.ITT(), testtool.Env("SOT_MAX_PINNED=1"))
	res.NVTX.WantOutline(t, "a a/b ~c")
	res.ITT.WantOutline(t, "a a/b ~c")
	res.WantWarnings(t)
}

func TestBrokenToolLeavesSpansAlone(t *testing.T) {
	testtool.NeedNative(t)
	testtool.Run(t, func() {
		r := newRig()
		for range 3 {
			_ = r.guard("g").Do(background, nothing)
		}
		testtool.Want(t, "spans", len(r.names()), 3)
	}, testtool.Env("SOT_EVENT_LEVEL=1", "NVTX_INJECTION64_PATH=/no/such.so")).WantWarnings(t, "/no/such.so")
}

func TestTheMarkThatRenamesAFineRangeSaysWhich(t *testing.T) {
	res := underNVTX(t, func() {
		_, span := newRig().guard("step", bridge.WithLevel(2)).Start(background)
		span.SetName("decode")
		span.End()
	}, testtool.Env("SOT_SPAN_LEVEL=1"))
	testtool.Want(t, "the mark", res.NVTX.Calls("mark")[0].Name, "renamed: decode, was: step")
}
