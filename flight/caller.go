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

// withAllowance returns the trace state for a client's or a producer's span, with how long the call
// may take. Nobody waits for a message, or for a request that has ended, so those get no limit.
func withAllowance(p *sdktrace.SamplingParameters, parent trace.Span, state trace.TraceState) trace.TraceState {
	rec, h := process.latest.Load(), spanIndex.find(keyOf(parent.SpanContext()))
	if h != nil {
		rec = h.outlet.recorder
	}
	if rec == nil || rec.judge.Load().Rules().Local() {
		return state
	}
	var a keep.Allowance
	waits := p.Kind == trace.SpanKindClient
	switch {
	case waits && h == nil: // the span is a root
		a = rec.judge.Load().LimitsOf(p.Name).AllowanceAt(0, keep.Allowance{})
	case waits:
		a, waits = h.allowanceForCall()
	}
	if deadline, has := p.ParentContext.Deadline(); has && waits {
		a = a.WithDeadline(time.Until(deadline))
	}
	return a.Into(state)
}

// allowanceForCall returns the allowance of a call that begins under h, and whether h's request is running.
func (h *heldSpan) allowanceForCall() (keep.Allowance, bool) {
	at, _ := h.lock()
	r := at.request
	defer r.unlock()
	if r.stage != running {
		return keep.Allowance{}, false
	}
	if !r.hasLimits {
		r.limits, r.hasLimits = r.outlet.recorder.judge.Load().LimitsOf(r.name()), true
	}
	return r.limits.AllowanceAt(r.timeOf(clock.Now()), r.caller), true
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
