package spanqueue

import (
	"context"
	"io"
	"slices"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/sender"
)

// Exporter is where a queue's spans go. Two Exports may run at once, and Close comes after the last.
type Exporter interface {
	// Export returns how many spans were lost and, if any were, a cause fit to print.
	Export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (lost int, err error)
	Close()
	// String names the destination in messages.
	String() string
}

// linger is how long after Shutdown has given up an export may still be answered.
const linger = 10 * time.Second

type collector struct {
	sender *sender.Sender
	name   string
	remark diag.Once
}

// Collector returns an exporter to d. A request has d's timeout or this one, whichever
// is shorter, to outlast an outage or a rate limit.
func Collector(d otelenv.Destination, timeout time.Duration) (Exporter, error) {
	d.Timeout = min(d.Timeout, timeout)
	s, err := sender.New(&d, sender.Options{Patience: d.Timeout, Linger: linger})
	if err != nil {
		return nil, err
	}
	return &collector{sender: s, name: d.String()}, nil
}

func (c *collector) Export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (int, error) {
	converted, err := toOTLP(ctx, spans)
	if err != nil {
		return len(spans), err
	}
	result := c.sender.Send(ctx, converted)
	if result.Remark != "" {
		c.remark.Warnf("%s took every span, and says: %s", c.name, result.Remark)
	}
	return result.Lost(), result.Err
}

func (c *collector) Close()         { c.sender.Close() }
func (c *collector) String() string { return c.name }

func toOTLP(ctx context.Context, spans []sdktrace.ReadOnlySpan) ([]*tracepb.ResourceSpans, error) {
	var converted capture
	err := otlptrace.NewUnstarted(&converted).ExportSpans(ctx, spans)
	addLinkStates(converted.spans, spans)
	return converted.spans, err
}

// capture is a client that keeps what it is given. It is the only way to reach
// OpenTelemetry's conversion of spans to OTLP.
type capture struct{ spans []*tracepb.ResourceSpans }

func (*capture) Start(context.Context) error { return nil }
func (*capture) Stop(context.Context) error  { return nil }

func (c *capture) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	c.spans = spans
	return nil
}

// addLinkStates adds the links' trace states, which OpenTelemetry's conversion leaves out.
func addLinkStates(converted []*tracepb.ResourceSpans, spans []sdktrace.ReadOnlySpan) {
	type ids struct {
		trace trace.TraceID
		span  trace.SpanID
	}
	links := map[ids][]sdktrace.Link{}
	for _, s := range spans {
		if slices.ContainsFunc(s.Links(), func(l sdktrace.Link) bool { return l.SpanContext.TraceState().Len() > 0 }) {
			links[ids{s.SpanContext().TraceID(), s.SpanContext().SpanID()}] = s.Links()
		}
	}
	if len(links) == 0 {
		return
	}
	for _, resource := range converted {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				from := links[ids{trace.TraceID(s.GetTraceId()), trace.SpanID(s.GetSpanId())}]
				for i := range min(len(from), len(s.GetLinks())) {
					s.Links[i].TraceState = from[i].SpanContext.TraceState().String()
				}
			}
		}
	}
}

type console struct{ exporter *stdouttrace.Exporter }

// Console returns an exporter that prints each span to stdout as a line of JSON.
func Console(stdout io.Writer) (Exporter, error) {
	exporter, err := stdouttrace.New(stdouttrace.WithWriter(stdout))
	return console{exporter}, err
}

// Export prints the spans singly, so that one that JSON cannot hold costs no other.
func (c console) Export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (lost int, cause error) {
	for i := range spans {
		if err := c.exporter.ExportSpans(ctx, spans[i:i+1]); err != nil {
			lost, cause = lost+1, err
		}
	}
	return lost, cause
}

func (console) Close()         {}
func (console) String() string { return "standard output" }
