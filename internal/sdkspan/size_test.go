package sdkspan

import (
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSizeCountsEachTraceStateThatIsCopied(t *testing.T) {
	const bytes = 250
	sc := trace.SpanContext{}.WithTraceState(testtool.Must(trace.TraceState{}.Insert("k", strings.Repeat("x", bytes))))
	with := tracetest.SpanStub{SpanContext: sc, Parent: sc, Links: []sdktrace.Link{{SpanContext: sc}}}
	without := tracetest.SpanStub{Links: []sdktrace.Link{{}}}
	if added := Size(with.Snapshot()) - Size(without.Snapshot()); added < 3*bytes {
		t.Errorf("three states of %d bytes add %d", bytes, added)
	}
}
