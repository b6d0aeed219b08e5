package otlp

import (
	"context"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// newProcessor returns the provider's first processor. The flight recorder has its turn before
// the program's processors, since they must see the spans that it ends and makes. The queues
// then export beside them, so that neither side's delay or error costs the other its spans.
func newProcessor(queues []sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	return &recorderStage{SpanProcessor: flight.Processor(queueStage{spanqueue.Group(queues...)})}
}

// recorderStage leaves time for later processors when the recorder is waiting for room in a queue.
type recorderStage struct {
	sdktrace.SpanProcessor
	closed atomic.Bool
}

func (s *recorderStage) ForceFlush(ctx context.Context) error {
	return shutdown.Beside(ctx, 0.5, s.SpanProcessor.ForceFlush)
}

// Shutdown does nothing the second time. The recorder itself stops short of the deadline.
func (s *recorderStage) Shutdown(ctx context.Context) error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.SpanProcessor.Shutdown(ctx)
}

// queueStage does not keep later processors waiting for the collector.
type queueStage struct{ sdktrace.SpanProcessor }

func (s queueStage) ForceFlush(ctx context.Context) error {
	return shutdown.Beside(ctx, 0, s.SpanProcessor.ForceFlush)
}

func (s queueStage) Shutdown(ctx context.Context) error {
	return shutdown.Beside(ctx, 0, s.SpanProcessor.Shutdown)
}
