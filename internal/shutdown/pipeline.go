package shutdown

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
)

// Pipeline is a tracer provider, with all that flushing and stopping it takes. It is the seam
// between the constructors: package otlp makes one, and package bridge drives it.
type Pipeline struct {
	trace.TracerProvider
	// Queue, if set, is a processor of the provider's that is shut down even if the SDK skips it.
	Queue Stopper
}

// Stopper is a provider or a processor that can be shut down.
type Stopper interface{ Shutdown(context.Context) error }

// PipelineOf returns tp if it is a Pipeline, and otherwise one with no queue.
func PipelineOf(tp trace.TracerProvider) Pipeline {
	if p, ok := tp.(Pipeline); ok {
		return p
	}
	return Pipeline{TracerProvider: tp}
}

// HoldsSpans reports whether the provider must be flushed and shut down before the process ends.
func (p Pipeline) HoldsSpans() bool {
	_, ok := p.TracerProvider.(Provider)
	return ok
}

// ForceFlush flushes the provider, if that has a way to.
func (p Pipeline) ForceFlush(ctx context.Context) error {
	provider, ok := p.TracerProvider.(interface{ ForceFlush(context.Context) error })
	if !ok {
		return nil
	}
	return Together(ctx, provider.ForceFlush)
}

// Shutdown drains the flight recorder, and then stops the provider and the queue, all within one
// [Limit]. Newer SDKs tell processors of no span once their own Shutdown has begun.
func (p Pipeline) Shutdown(ctx context.Context) error {
	provider, ok := p.TracerProvider.(Stopper)
	if !ok {
		return nil
	}
	if prepare := preparer.Load(); prepare != nil {
		limited, cancel := Limit(ctx)
		defer cancel()
		(*prepare)(limited, provider)
		ctx = WithLimit(ctx, limited)
	}
	return Together(ctx, func(ctx context.Context) error {
		err := provider.Shutdown(ctx)
		if p.Queue != nil {
			err = join(err, p.Queue.Shutdown(ctx))
		}
		return err
	})
}

var preparer atomic.Pointer[func(context.Context, Stopper)]

// OnPrepare sets how a [Pipeline] drains the flight recorder, which no constructor can see among
// the SDK's options. There is one recorder in a process. prepare's context has a deadline.
func OnPrepare(prepare func(context.Context, Stopper)) { preparer.Store(&prepare) }
