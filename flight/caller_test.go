package flight_test

import (
	"context"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var asClient, asServer = trace.WithSpanKind(trace.SpanKindClient), trace.WithSpanKind(trace.SpanKindServer)

// calledWith returns the context of a call from another process.
func calledWith(ctx context.Context, state string) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceState: testtool.Must(trace.ParseTraceState(state)),
	}))
}

// passedOn returns the trace state of a call that a request makes after 30 ms.
func (r *rig) passedOn(ctx context.Context, kind trace.SpanStartOption) (state string) {
	r.span(ctx, "request", func(ctx context.Context) {
		r.work(ctx, "parse", 30*time.Millisecond)
		r.span(ctx, "call", func(ctx context.Context) {
			sc := trace.SpanContextFromContext(ctx)
			testtool.Want(r.t, "sampled", sc.IsSampled(), false)
			state = sc.TraceState().String()
		}, kind)
	}, asServer)
	return state
}

func TestACallIsToldWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		rules, given string
		kind         trace.SpanStartOption
		want         string
	}{
		"of its own limit":       {"100ms", "a=1", asClient, "rb=1:70000,a=1"},
		"of its caller's":        {"100ms", "a=1,rb=1:50000", asClient, "rb=1:20000,a=1"},
		"though that is nothing": {"error", "rb=1:10000", asClient, "rb=1:-20000"},
		"with no limit":          {"p99", "a=1", asClient, "a=1"},
		"a message":              {"100ms", "a=1,rb=1:50000", trace.WithSpanKind(trace.SpanKindProducer), "a=1"},
		"deciding alone":         {"100ms,local", "a=1,rb=1:50000", asClient, "a=1,rb=1:50000"},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Want(t, "the state", frozenRig(t, c.rules).passedOn(calledWith(background, c.given), c.kind), c.want)
		})
	}
}

func TestADeadlineLimitsACall(t *testing.T) {
	ctx, cancel := context.WithTimeout(background, 4*time.Hour)
	defer cancel()
	testtool.Want(t, "the state", frozenRig(t, "error").passedOn(ctx, asClient), "rb=1:10000000000")
}

func TestACalleeKeepsWhatMadeItsCallerSlow(t *testing.T) {
	r := frozenRig(t, "1h")
	serve := func(ctx context.Context, name string, opts ...trace.SpanStartOption) {
		r.span(ctx, name, func(ctx context.Context) { r.work(ctx, "fetch", 60*time.Millisecond) }, append(opts, asServer)...)
	}
	serve(calledWith(background, "rb=1:10000"), "too slow")
	serve(calledWith(background, "rb=1:-900000"), "late already")
	serve(calledWith(background, "rb=1:70000"), "in time")
	serve(calledWith(background, "rb=1:soon"), "unreadable")
	r.span(calledWith(background, "rb=1:0"), "message", func(ctx context.Context) { r.work(ctx, "fetch", time.Second) }, trace.WithSpanKind(trace.SpanKindConsumer))

	cancelled, cancel := context.WithCancel(calledWith(background, "rb=1:70000"))
	cancel()
	for name, code := range map[string][]attribute.KeyValue{
		"hung up": nil, "gRPC, answered": {attribute.Int("rpc.grpc.status_code", 0)}, "gRPC, hung up": {attribute.Int("rpc.grpc.status_code", 1)},
	} {
		r.serve(3, name, time.Millisecond)
		serve(cancelled, name, trace.WithAttributes(code...))
	}
	r.wantVerdicts(map[string]int{"too slow caller fetch": 1, "late already caller": 1, "hung up caller fetch": 1, "gRPC, hung up caller fetch": 1})
}

func TestASnapshotNamesTheSpansThatItCopies(t *testing.T) {
	r := frozenRig(t, "1s")
	ctx, end := r.start(background, "request")
	defer end()
	call, endCall := r.start(ctx, "call", asClient)
	defer endCall()
	r.pass(7 * time.Second)
	testtool.Want(t, "the original", valueOf(r.one("call"), "rangebridge.snapshot_of").AsString(), trace.SpanContextFromContext(call).SpanID().String())
}
