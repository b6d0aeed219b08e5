package spanqueue

import (
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// shortFile notes the number of spans on each line, and is full after room lines.
type shortFile struct {
	room  int
	spans []int
}

func (f *shortFile) Write(line []byte) (int, error) {
	if len(f.spans) == f.room {
		return 0, testtool.ErrFull
	}
	f.spans = append(f.spans, strings.Count(string(line), `"traceId"`))
	return len(line), nil
}

func (*shortFile) Close() error { return nil }

func TestEachTraceHasALineAndOnlyUnwrittenOnesAreLost(t *testing.T) {
	var spans []sdktrace.ReadOnlySpan
	for _, id := range []byte{1, 2, 1, 3, 1, 2, 4, 3} {
		spans = append(spans, tracetest.SpanStub{SpanContext: trace.SpanContext{}.WithTraceID(trace.TraceID{id})}.Snapshot())
	}
	file := &shortFile{room: 2}
	lost, err := Lines(file, "the file").Export(t.Context(), spans)
	testtool.Want(t, "the lines, the loss and its cause", []any{file.spans, lost, err}, []any{[]int{3, 2}, 3, testtool.ErrFull})
}

func TestTheRecordersFlushesDoNotSplitALine(t *testing.T) {
	batch := ForLines(settings(10_000))
	testtool.Want(t, "the delay is well within a second", batch.Delay <= time.Second/2, true)
	file := &shortFile{room: 9}
	q := New(Lines(file, "the file"), batch)
	q.kept.delay = time.Hour // so that a slow machine does not split it either
	for range 3 {
		end(asKept{q}, 600, 0)
		testtool.Want(t, "the flush", asKept{q}.ForceFlush(t.Context()), nil)
	}
	testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
	testtool.Want(t, "the lines", file.spans, []int{1800})
}
