package profiler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

func sayEverything(s trace.Span, text string) {
	s.SetName(text)
	s.SetAttributes(attribute.Bool(text, true))
	s.AddEvent(text)
	s.RecordError(errors.New(text))
	s.SetStatus(codes.Error, text)
	s.AddLink(trace.Link{Attributes: []attribute.KeyValue{attribute.Bool(text, true)}})
}

// exportedAround describes the spans of a request that runs body, and of a member for a batch.
func exportedAround(body func(ctx, member context.Context)) string {
	spans := tracetest.NewSpanRecorder()
	tp := bridge.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	ctx, request := tp.Tracer("test").Start(context.Background(), "request")
	memberCtx, member := tp.Tracer("test").Start(context.Background(), "member")
	body(ctx, memberCtx)
	member.End()
	request.End()
	_ = tp.Shutdown(context.Background())

	var text strings.Builder
	for _, s := range spans.Ended() {
		fmt.Fprintln(&text, s.Name(), s.Attributes(), s.Status(), len(s.Links()), s.Parent().IsValid())
		for _, e := range s.Events() {
			fmt.Fprintln(&text, " ", e.Name, e.Attributes)
		}
	}
	return text.String()
}

func TestAWindowsOwnRangesLeaveSpansAsTheyWere(t *testing.T) {
	testtool.SetLevel(t, 2)
	defer sampler.SetSpanLevel(sampler.SpanLevel())
	sampler.SetSpanLevel(1)
	stage, op := bridge.NewGuard("stage", bridge.WithLevel(2)), bridge.NewGuard("op", bridge.WithLevel(3))
	sayToBoth := func(ctx context.Context, own trace.Span) {
		sayEverything(trace.SpanFromContext(ctx), "context")
		sayEverything(own, "own")
		for _, s := range []trace.Span{own, trace.SpanFromContext(ctx)} {
			_, child := s.TracerProvider().Tracer("test").Start(ctx, "child", trace.WithLinks(trace.Link{SpanContext: s.SpanContext()}))
			child.End()
		}
		own.End()
	}
	for name, body := range map[string]func(ctx, member context.Context){
		"Start": func(ctx, member context.Context) {
			sayToBoth(op.Start(ctx, trace.WithLinks(trace.LinkFromContext(member))))
		},
		"nested": func(ctx, _ context.Context) {
			ctx, outer := op.Start(ctx)
			defer outer.End()
			sayToBoth(op.Start(ctx))
		},
		"in the program's own fine range": func(ctx, _ context.Context) {
			ctx, outer := stage.Start(ctx)
			defer outer.End()
			sayToBoth(op.Start(ctx))
			sayEverything(outer, "stage")
		},
		"a handled error": func(ctx, _ context.Context) {
			_ = op.Do(ctx, func(context.Context) error { return errors.New("miss") })
		},
		"a batch": func(ctx, member context.Context) { sayToBoth(op.StartBatch(ctx, []context.Context{member})) },
		"a batch with no span": func(_, member context.Context) {
			sayToBoth(op.StartBatch(context.Background(), []context.Context{member}))
		},
		"a cast, and an End in a panic": func(ctx, _ context.Context) {
			defer func() { _ = recover() }()
			ctx, _ = op.Start(ctx)
			s, _ := trace.SpanFromContext(ctx).(sdktrace.ReadWriteSpan)
			s.SetName(s.Name() + " again")
			defer trace.SpanFromContext(ctx).End()
			panic("boom")
		},
	} {
		want := exportedAround(body)
		window := testtool.Must(profiler.Start(profiler.WithLevel(3)))
		got := exportedAround(body)
		rows := fmt.Sprint(testtool.Must(window.Stop()).Rows())
		testtool.Want(t, name, got, want)
		if !strings.Contains(rows, "op ") && !strings.Contains(rows, "own ") {
			t.Errorf("%s: the window lacks its range: %s", name, rows)
		}
	}
}
