package spanqueue

import (
	"context"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// maxRequest keeps a request under the 4 MiB that gRPC receivers take by default.
const maxRequest = 3 << 20

// sender is the exporter that the batcher sees. It returns no errors, because
// the batcher would log every one; they go to the ledger.
type sender struct {
	exporter sdktrace.SpanExporter
	timeout  time.Duration
	ledger   *ledger
	explain  func(error) string
	// Exports run under alive, and not under the batcher's context: a
	// ForceFlush that gives up must not take a batch with it.
	alive context.Context
	abort context.CancelFunc
}

func newSender(exporter sdktrace.SpanExporter, timeout time.Duration, l *ledger, explain func(error) string) *sender {
	s := &sender{exporter: exporter, timeout: timeout, ledger: l, explain: explain}
	s.alive, s.abort = context.WithCancel(context.Background())
	return s
}

func (s *sender) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	// Once aborted, what is left is for the ledger to write off.
	for len(spans) > 0 && s.alive.Err() == nil {
		n, bytes := 1, sizeOf(spans[0])
		for ; n < len(spans); n++ {
			size := sizeOf(spans[n])
			if bytes+size > maxRequest {
				break
			}
			bytes += size
		}
		lost, cause := s.send(spans[:n])
		s.ledger.settle(int64(n), bytes, int64(lost), cause)
		spans = spans[n:]
	}
	return nil
}

// send halves a request for as long as the receiver finds it too large.
func (s *sender) send(spans []sdktrace.ReadOnlySpan) (lost int, cause string) {
	ctx, cancel := context.WithTimeout(s.alive, s.timeout)
	defer cancel()
	err := s.exporter.ExportSpans(ctx, spans)
	if err == nil {
		return 0, ""
	}
	if half := len(spans) / 2; half > 0 && otelenv.TooLarge(err) {
		lost, cause = s.send(spans[:half])
		if more, why := s.send(spans[half:]); more > 0 {
			return lost + more, why
		}
		return lost, cause
	}
	return otelenv.Rejected(err, len(spans)), s.explain(err)
}

func (s *sender) Shutdown(context.Context) error {
	defer s.abort()
	// Nothing is left to lose, and the batcher would only log the error.
	_ = s.exporter.Shutdown(s.alive)
	return nil
}
