package bridge

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// The sites of the spans that are not a guard's. Tools and windows show ordinary ones, and not spanOnly ones.
var (
	ordinary engine.Site
	spanOnly = engine.Site{SpanOnly: true}
)

type tracer struct {
	embedded.Tracer
	source

	site   *engine.Site
	domain atomic.Pointer[engine.Domain] // nil until somebody listens
	// labels holds the first name of each length, which spares most spans a look-up.
	labels [16]atomic.Pointer[engine.Label]
}

func (t *tracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	wanted := engine.Default.Wants(t.site)
	if !wanted && t.transparent() {
		return t.sdk.Start(ctx, name, opts...)
	}
	ctx = orBackground(ctx)
	parent := trace.SpanFromContext(ctx)
	if sole := engine.Default.SoleSDKObserver(); sole != nil && t.sdk != nil && isRecorded(parent) {
		ctx, span := t.sdk.Start(t.innerContext(ctx, parent, true), name, opts...)
		if engine.Started(span); !isRecorded(span) {
			sole.Dropped(span.SpanContext().SpanID())
		}
		return ctx, span
	}
	args := startArgs{name: name, opts: opts, site: t.site, owner: t.owner()}
	var outer *claim
	// Looking for a claim walks the context, and with no range only a loop could need one.
	if wanted || t.sdk == nil {
		outer = takeClaim(ctx, args.owner)
	}
	if wanted && (outer == nil || !outer.hasRange) {
		args.label = t.label(name)
	}
	return t.start(ctx, parent, &args, outer)
}

func (t *tracer) label(name string) *engine.Label {
	slot := &t.labels[len(name)%len(t.labels)]
	known := slot.Load()
	if known != nil && known.Text == name {
		return known
	}
	domain := t.domain.Load()
	if domain == nil {
		domain = engine.Default.Domain(t.scope)
		t.domain.Store(domain)
	}
	label := engine.Default.Label(domain, name)
	if known == nil && label.Listed {
		slot.Store(label)
	}
	return label
}
