package sender

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func overBoth(t *testing.T, body func(t *testing.T, r *otlptest.Receiver)) {
	t.Parallel()
	t.Run("grpc", func(t *testing.T) { body(t, &otlptest.Receiver{}) })
	t.Run("http", func(t *testing.T) { body(t, &otlptest.Receiver{HTTP: true}) })
}

func destination(r *otlptest.Receiver) *otelenv.Destination {
	return &otelenv.Destination{HTTP: r.HTTP, Address: r.Address, Path: "/v1/traces", Timeout: time.Minute, Standard: true}
}

func start(t *testing.T, r *otlptest.Receiver, options Options) *Sender {
	r.Start(t)
	s := testtool.Must(New(destination(r), options))
	t.Cleanup(s.Close)
	return s
}

func named(names ...string) []*tracepb.ResourceSpans {
	scope := &tracepb.ScopeSpans{}
	for _, name := range names {
		scope.Spans = append(scope.Spans, &tracepb.Span{Name: name})
	}
	return []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{scope}}}
}

// inTurn answers with each error once, and then accepts.
func inTurn(errs ...error) func(context.Context, int) (int, error) {
	var calls atomic.Int64
	return func(context.Context, int) (int, error) {
		if i := int(calls.Add(1)) - 1; i < len(errs) {
			return 0, errs[i]
		}
		return 0, nil
	}
}

func wantResult(t *testing.T, got, want Result, cause ...string) {
	t.Helper()
	testtool.WantIn(t, fmt.Sprint(got.Err), cause...)
	if len(cause) > 0 {
		want.Err = got.Err
	}
	testtool.Want(t, "the result", got, want)
}

func TestARemarkIsASuccess(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Remark = "upgrade\x1b"
		wantResult(t, start(t, r, Options{}).Send(t.Context(), named("a", "b")), Result{Delivered: 2, Remark: `upgrade\x1b`})
	})
}

func TestNoMoreAreRejectedThanWereSent(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = func(context.Context, int) (int, error) { return 3, nil }
		s := start(t, r, Options{})
		wantResult(t, s.Send(t.Context(), named("a", "b")), Result{Rejected: 2}, "too large a trace")
		wantResult(t, s.Send(t.Context(), named("a", "b", "c", "d")), Result{Delivered: 1, Rejected: 3}, "too large a trace")
	})
}

func TestSplittingLosesOnlyTheSpanThatCannotFit(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.MaxRequest = 1000
		fits, huge := strings.Repeat("a", 600), strings.Repeat("a", 2000)
		spans := append(named(fits, huge, fits), named(fits, fits)...)
		wantResult(t, start(t, r, Options{}).Send(t.Context(), spans), Result{Delivered: 4, Rejected: 1}, "one span is more than")
		testtool.Want(t, "spans", r.Seen().Count, 4)
	})
}

func TestCutKeepsEachSpanUnderItsScope(t *testing.T) {
	spans := append(named("a", "b"), named("c", "d")...)
	for i, resource := range spans {
		resource.SchemaUrl = fmt.Sprint("r", i)
		resource.ScopeSpans[0].Scope = &commonpb.InstrumentationScope{Name: fmt.Sprint("s", i)}
	}
	outline := func(list []*tracepb.ResourceSpans) (text string) {
		for _, resource := range list {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					text += resource.GetSchemaUrl() + scope.GetScope().GetName() + span.GetName() + " "
				}
			}
		}
		return text
	}
	first, rest := cut(spans, 3)
	testtool.Want(t, "the parts", outline(first)+"| "+outline(rest), "r0s0a r0s0b r1s1c | r1s1d ")
}

func TestRateLimitsAreWaitedOut(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = inTurn(otlptest.RateLimit(0), otlptest.RateLimit(time.Second))
		var waits []time.Duration
		s := start(t, r, Options{Patience: time.Hour, OnThrottle: func(wait time.Duration, _ string) { waits = append(waits, wait) }})
		began := time.Now()
		wantResult(t, s.Send(t.Context(), named("a", "b")), Result{Delivered: 2})
		if took := time.Since(began); len(waits) != 2 || waits[1] != time.Second || took < waits[0]+waits[1] {
			t.Errorf("the waits were %v, in %v", waits, took)
		}
	})
}

func TestAWaitBeyondPatienceFailsAndHoldsTheNextRequest(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		const patience = 300 * time.Millisecond
		r.Answer = inTurn(otlptest.RateLimit(time.Hour))
		s, began := start(t, r, Options{Patience: patience}), time.Now()
		wantResult(t, s.Send(t.Context(), named("a", "b")), Result{Failed: 2}, "limiting the rate", "ingestion rate")
		wantResult(t, s.Send(t.Context(), named("c")), Result{Delivered: 1})
		if took := time.Since(began); took < patience {
			t.Errorf("the next request went after %v", took)
		}
	})
}

func TestCancellingEndsAWaitAndTheOtherHalf(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.MaxRequest, r.Answer = 1000, inTurn(otlptest.RateLimit(time.Hour))
		ctx, cancel := context.WithCancel(t.Context())
		s := start(t, r, Options{Patience: 2 * time.Hour, OnThrottle: func(time.Duration, string) { cancel() }})
		fits := strings.Repeat("a", 600)
		wantResult(t, s.Send(ctx, named(fits, fits)), Result{Failed: 2}, "ingestion rate")
	})
}

func TestARefusalIsNotRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = inTurn(status.Error(codes.InvalidArgument, "bad id"))
		wantResult(t, start(t, r, Options{Patience: time.Hour}).Send(t.Context(), named("a")), Result{Failed: 1}, "bad id")
	})
}

func TestInvalidTextCostsNoSpan(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		spans := named("a", "b\xff")
		spans[0].ScopeSpans[0].Spans[0].Attributes = []*commonpb.KeyValue{
			{Key: "key", Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: "c\xff"}}},
		}
		wantResult(t, start(t, r, Options{}).Send(t.Context(), spans), Result{Delivered: 2})
		got := r.Seen().Spans
		testtool.Want(t, "the texts", got[1].GetName()+got[0].GetAttributes()[0].GetValue().GetStringValue(), "b\uFFFDc\uFFFD")
	})
}

func TestProbe(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = inTurn(nil, status.Error(codes.Unauthenticated, "who is this"))
		r.Start(t)
		testtool.Want(t, "the first error", Probe(t.Context(), destination(r)), nil)
		testtool.WantIn(t, fmt.Sprint(Probe(t.Context(), destination(r))), "who is this")
	})
}

func TestExplainHidesSecretsAndNothingElse(t *testing.T) {
	s := secretsOf(map[string]string{"authorization": "Bearer a.b+c", "key": "a.b+c-long", "quoted": `x"yz`, "tenant": "7", "empty": ""})
	testtool.Want(t, "the text", s.explain(`:4317: Bearer a.b+c, a.b+c, a.b+c-long, "x\"yz", tenant 7`+"\n"),
		`:4317: [redacted], [redacted], [redacted], "[redacted]", tenant [redacted]\n`)
	if got := s.explain(strings.Repeat(" ", maxExplanation-3) + "a.b+c"); strings.Contains(got, "a.b") {
		t.Error("the start of a secret was left where the text was cut")
	}
}
