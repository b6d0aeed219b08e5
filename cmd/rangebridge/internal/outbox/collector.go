package outbox

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/sender"
)

// patience is how long one request waits out a collector's rate limit.
const patience = 5 * time.Minute

// Collector sends spans to an OTLP endpoint.
type Collector struct {
	// Rejected counts the spans that the collector turned down while it took others.
	Rejected int
	// RejectedFor is the first reason that it gave.
	RejectedFor error

	sender   *sender.Sender
	scope    Scope
	resource *resourcepb.Resource
	messages protoBuffer
	warn     func(string)
	remarked bool
}

// NewCollector returns a Collector that does not connect until it first sends. It
// calls warn, once for each cause, with a line for the user. Close it.
func NewCollector(d *otelenv.Destination, scope Scope, resource []attribute.KeyValue, warn func(string)) (*Collector, error) {
	throttled := "so spans wait for it; if it is overloaded, --min-duration sends fewer"
	if scope == Imported {
		throttled = "so the import waits for it; if it is overloaded, --rate sends more slowly"
	}
	var once sync.Once
	onThrottle := func(_ time.Duration, answer string) {
		once.Do(func() { warn("the collector is unavailable or limiting the rate (" + answer + "), " + throttled) })
	}
	s, err := sender.New(d, sender.Options{Patience: patience, OnThrottle: onThrottle})
	if err != nil {
		return nil, err
	}
	attributes := new(protoBuffer).attributes(resource)
	return &Collector{sender: s, scope: scope, resource: &resourcepb.Resource{Attributes: attributes}, warn: warn}, nil
}

// Close releases the connection.
func (c *Collector) Close() { c.sender.Close() }

// Send is a [Sender]. Spans that are rejected are counted, and are no error, since
// the collector may well take the rest.
func (c *Collector) Send(ctx context.Context, spans []Span) (taken int, err error) {
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: string(c.scope)}, Spans: c.messages.spans(spans)}
	result := c.sender.Send(ctx, []*tracepb.ResourceSpans{{Resource: c.resource, ScopeSpans: []*tracepb.ScopeSpans{scope}}})
	if result.Remark != "" && !c.remarked {
		c.remarked = true
		c.warn("the collector took the spans, and said: " + result.Remark)
	}
	c.Rejected += result.Rejected
	if result.Failed > 0 {
		return result.Delivered, result.Err
	}
	if c.RejectedFor == nil {
		c.RejectedFor = result.Err
	}
	return result.Delivered, nil
}
