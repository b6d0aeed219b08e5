package spanqueue

import (
	"context"
	"errors"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Group returns one processor that gives each span to all of these, and flushes and
// shuts them down at the same time. A provider takes its processors in turn, and skips
// the rest once a stuck one has used up the time.
func Group(processors ...sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	if len(processors) == 1 {
		return processors[0]
	}
	return &group{processors}
}

type group struct{ members []sdktrace.SpanProcessor }

func (g *group) OnStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	for _, p := range g.members {
		p.OnStart(ctx, s)
	}
}

func (g *group) OnEnd(s sdktrace.ReadOnlySpan) {
	for _, p := range g.members {
		p.OnEnd(s)
	}
}

func (g *group) ForceFlush(ctx context.Context) error {
	return g.each(ctx, sdktrace.SpanProcessor.ForceFlush)
}

func (g *group) Shutdown(ctx context.Context) error {
	return g.each(ctx, sdktrace.SpanProcessor.Shutdown)
}

func (g *group) each(ctx context.Context, do func(sdktrace.SpanProcessor, context.Context) error) (err error) {
	results := make(chan error)
	for _, p := range g.members {
		go func() { results <- do(p, ctx) }()
	}
	for range g.members {
		err = errors.Join(err, <-results)
	}
	return err
}
