package bridge_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"math/rand/v2"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// counter makes the same ids in each run of a script.
type counter struct{ n uint64 }

func (c *counter) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	binary.BigEndian.PutUint64(id[8:], (c.n+1)*0x9e3779b97f4a7c15)
	return id, c.NewSpanID(ctx, id)
}

func (c *counter) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	c.n++
	binary.BigEndian.PutUint64(id[:], c.n)
	return id
}

type step struct {
	Op          string
	Span, Other int
}

func drawScript(r *rand.Rand) []step {
	ops := strings.Fields("start start start root remote linked via end end elsewhere panic event link name attribute status error")
	return testtool.Several(r, 40, func() step { return step{testtool.Pick(r, ops...), r.IntN(10), r.IntN(10)} })
}

// play runs a script, and returns the ids of the spans that it started. via
// gives the provider that a span leads to.
func play(tp trace.TracerProvider, script []step, via func(trace.Span) trace.TracerProvider) (started []string) {
	ctxs, spans := []context.Context{background}, []trace.Span{trace.SpanFromContext(background)}
	start := func(tp trace.TracerProvider, ctx context.Context, opts ...trace.SpanStartOption) {
		ctx, span := tp.Tracer(fmt.Sprint("scope", len(spans)%2)).Start(ctx, fmt.Sprint("span", len(spans)), opts...)
		ctxs, spans, started = append(ctxs, ctx), append(spans, span), append(started, span.SpanContext().SpanID().String())
	}
	for _, s := range script {
		ctx, span, other := ctxs[s.Span%len(ctxs)], spans[s.Span%len(spans)], spans[s.Other%len(spans)].SpanContext()
		switch s.Op {
		case "start":
			start(tp, ctx, trace.WithAttributes(attribute.Int("n", s.Other)), trace.WithSpanKind(trace.SpanKind(s.Other%5)))
		case "root":
			start(tp, ctx, trace.WithNewRoot())
		case "remote":
			start(tp, trace.ContextWithRemoteSpanContext(ctx, other))
		case "linked":
			start(tp, ctx, trace.WithLinks(trace.Link{SpanContext: other}))
		case "via":
			if span.SpanContext().IsValid() {
				start(via(span), ctx)
			}
		case "end":
			trace.SpanFromContext(ctx).End()
		case "elsewhere":
			testtool.Elsewhere(func() { span.End() })
		case "panic":
			if p := panicOf(func() { defer span.End(); panic(os.ErrClosed) }); p != any(os.ErrClosed) {
				panic(fmt.Sprint("the panic became ", p))
			}
		case "event":
			span.AddEvent("event", trace.WithAttributes(attribute.Int("n", s.Other)))
		case "link":
			span.AddLink(trace.Link{SpanContext: other, Attributes: []attribute.KeyValue{attribute.Bool("b", true)}})
		case "name":
			span.SetName(fmt.Sprint("renamed\x00", s.Other))
		case "attribute":
			span.SetAttributes(attribute.Int("n", s.Other))
		case "status":
			span.SetStatus(codes.Code(s.Other%3), "why")
		case "error":
			span.RecordError(errors.New("failed"))
		}
	}
	for _, span := range spans {
		span.End()
	}
	return started
}

func describe(spans []sdktrace.ReadOnlySpan) string {
	var b strings.Builder
	for _, s := range spans {
		fmt.Fprintln(&b, s.Name(), s.SpanContext(), s.Parent(), s.SpanKind(), s.Attributes(), s.Links(), s.Status(),
			s.InstrumentationScope(), s.ChildSpanCount())
		for _, e := range s.Events() {
			fmt.Fprintln(&b, "  ", e.Name, e.Attributes)
		}
	}
	return b.String()
}

// switched lets the one global delegate lead to a new provider for each script.
type switched struct {
	trace.TracerProvider
}

func TestRecordsWhatTheSDKDoes(t *testing.T) {
	type stack = func(trace.TracerProvider) trace.TracerProvider
	mirror := func(tp trace.TracerProvider) trace.TracerProvider { return bridge.Mirror(tp) }
	wrapped := func(tp trace.TracerProvider) trace.TracerProvider { return foreign{TracerProvider: tp} }
	delegate, target := otel.GetTracerProvider(), &switched{}
	global := func(tp trace.TracerProvider) trace.TracerProvider {
		target.TracerProvider = tp
		otel.SetTracerProvider(target)
		return delegate
	}
	// Each is also run with no mirrors, as the oracle.
	for name, layers := range map[string][]stack{
		"direct": {nil}, "behind the global delegate": {nil, global}, "behind a wrapper": {nil, wrapped},
		"on both sides of a wrapper": {nil, wrapped, nil},
	} {
		t.Run(name, func(t *testing.T) {
			res := underNVTX(t, func() {
				var started []string
				var base uint64
				testtool.Check(t, 300, func(r *rand.Rand) {
					script := drawScript(r)
					base += 100
					run := func(ours bool) (string, []string) {
						spans := tracetest.NewSpanRecorder()
						sdk := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithIDGenerator(&counter{base}),
							sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.7))))
						tp := trace.TracerProvider(sdk)
						for _, layer := range layers {
							if layer != nil {
								tp = layer(tp)
							} else if ours {
								tp = mirror(tp)
							}
						}
						via := trace.Span.TracerProvider
						if !ours && layers[len(layers)-1] == nil {
							// A mirror's spans lead back to it, and so through all that it wraps.
							via = func(trace.Span) trace.TracerProvider { return tp }
						}
						ids := play(tp, script, via)
						return describe(spans.Ended()), ids
					}
					bare, _ := run(false)
					ours, ids := run(true)
					if started = append(started, ids...); ours != bare {
						t.Fatalf("ours recorded\n%s\nand the SDK\n%s", ours, bare)
					}
				})
				fmt.Println("started", started)
			})
			res.NVTX.WantBalanced(t)
			var ranges []string
			for _, e := range res.NVTX.Ranges() {
				ranges = append(ranges, e.Fields["span_id"])
			}
			if len(ranges) < 300 || !slices.Contains(strings.Split(res.Output, "\n"), fmt.Sprint("started ", ranges)) {
				t.Errorf("the %d ranges are not one for each span", len(ranges))
			}
		})
	}
}
