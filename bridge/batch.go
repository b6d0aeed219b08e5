package bridge

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// StartBatch is [Guard.Start] for work that serves several requests at once. It
// links the batch to the span in each member's context, and each of those back.
//
// If a member is sampled, and the span in ctx is not or opts ask for a new root,
// the batch becomes a child of the first sampled member, so that the sampler keeps
// it. Deadlines and values still come from ctx. The SDK keeps only a span's last 128
// links by default, so links to sampled members are added last.
func (g *Guard) StartBatch(ctx context.Context, members []context.Context, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	if !g.Enabled() {
		return ctx, inert
	}
	ctx = orBackground(ctx)
	var unsampled, sampled []trace.Span
	for _, member := range members {
		span := trace.SpanFromContext(member)
		switch {
		case !span.SpanContext().IsValid():
		case span.SpanContext().IsSampled():
			sampled = append(sampled, span)
		default:
			unsampled = append(unsampled, span)
		}
	}
	spans := slices.Concat(unsampled, sampled)
	links := make([]trace.Link, len(spans))
	for i, span := range spans {
		links[i].SpanContext = span.SpanContext()
	}

	opts = append(slices.Clip(opts), trace.WithLinks(links...))
	if g.isWindowOnly() {
		return g.start(ctx, g.site.Name, opts)
	}
	if len(sampled) > 0 {
		config := trace.NewSpanStartConfig(opts...)
		if config.NewRoot() || !trace.SpanContextFromContext(ctx).IsSampled() {
			ctx, opts = trace.ContextWithSpan(ctx, sampled[0]), withoutNewRoot(&config)
		}
	}

	ctx, batch := g.startServing(ctx, g.site.Name, opts, members)
	if back := (trace.Link{SpanContext: batch.SpanContext()}); back.SpanContext.IsValid() {
		for _, span := range spans {
			// A batch with no span of its own goes by its parent's ids.
			if span.SpanContext().SpanID() != back.SpanContext.SpanID() {
				span.AddLink(back)
			}
		}
	}
	return ctx, batch
}

func withoutNewRoot(config *trace.SpanConfig) []trace.SpanStartOption {
	return []trace.SpanStartOption{
		trace.WithAttributes(config.Attributes()...), trace.WithLinks(config.Links()...),
		trace.WithSpanKind(config.SpanKind()), trace.WithTimestamp(config.Timestamp()),
	}
}
