package flight

import (
	"context"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/history"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

// passOn returns the trace state for a client's or a producer's span, with how long the call may
// take. Nobody waits for a message, so that gets no limit.
func passOn(p *sdktrace.SamplingParameters, parent trace.SpanContext, state trace.TraceState) trace.TraceState {
	rec := process.latest.Load()
	var r *request
	if h := spanIndex.find(keyOf(parent)); h != nil {
		at, _ := h.lock()
		r, rec = at.request, at.request.outlet.recorder
	}
	// With no request, the span is a root.
	name, age, own, waits := p.Name, time.Duration(0), keep.Allowance{}, p.Kind == trace.SpanKindClient
	if r != nil {
		if waits = waits && r.stage == running; waits {
			name, age, own = r.name(), r.timeOf(clock.Now()), r.caller
		}
		r.unlock()
	}
	if rec == nil || rec.judge.Load().Rules().Local() {
		return state
	}
	var a keep.Allowance
	if waits {
		a = rec.judge.Load().AllowanceFor(name, age, own)
		if deadline, has := p.ParentContext.Deadline(); has {
			a = a.WithDeadline(time.Until(deadline))
		}
	}
	return a.Into(state)
}

// allowanceOf returns what the caller of a root has allowed it.
func allowanceOf(root sdktrace.ReadOnlySpan, parent trace.SpanContext) keep.Allowance {
	if !parent.IsRemote() || parent.TraceState().Len() == 0 || root.SpanKind() == trace.SpanKindConsumer {
		return keep.Allowance{}
	}
	return keep.AllowanceIn(parent.TraceState())
}

// wasGivenUpOn reports whether the caller of a request that has just ended had stopped waiting, after a long time.
func (r *request) wasGivenUpOn() bool {
	root := r.root()
	h := root.Value.held.best()
	if !r.caller.Given || root.End < history.ShortestStall || h == nil || !isDone(r.ctx) {
		return false
	}
	// gRPC cancels the context of every call before its span ends.
	for _, kv := range h.span.Attributes() {
		switch kv.Key {
		case "rpc.grpc.status_code":
			return kv.Value.AsInt64() == 1
		case "rpc.response.status_code":
			return kv.Value.AsString() == "CANCELLED"
		}
	}
	return true
}

func isDone(ctx context.Context) bool { return ctx != nil && ctx.Err() != nil }
