package profiler_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
	"github.com/rangebridge/rangebridge/sampler"
)

// midWindow runs work inside the handler's window, which is when the handler moves the deadline.
type midWindow struct {
	*httptest.ResponseRecorder
	work func()
}

func (w midWindow) SetWriteDeadline(time.Time) error {
	w.work()
	return nil
}

// oneRequest makes a range of level 1 with three of level 3 inside, and returns how many spans it made.
func oneRequest(t *testing.T) (spans int) {
	made := tracetest.NewSpanRecorder()
	tp := bridge.NewTracerProvider(sdktrace.WithSpanProcessor(made))
	defer tp.Shutdown(t.Context())
	ctx, request := bridge.NewGuard("request", bridge.WithTracerProvider(tp)).Start(t.Context())
	for range 3 {
		_ = bridge.NewGuard("kernel", bridge.WithLevel(3)).Do(ctx, func(context.Context) error { return nil })
	}
	request.End()
	return len(made.Ended())
}

// summaryOfOneRequest asks a handler for a summary, at level 1.
func summaryOfOneRequest(t *testing.T, query string, opts ...profiler.WindowOption) (summary string, spans int) {
	testtool.SetLevel(t, 1)
	w := midWindow{httptest.NewRecorder(), func() { spans = oneRequest(t) }}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?seconds=0.001&format=summary.txt&"+query, nil)
	profiler.Handler(profiler.WithWindowOptions(opts...)).ServeHTTP(w, request)
	testtool.Want(t, query, []int{w.Code, sampler.Level(), sampler.SpanLevel()}, []int{http.StatusOK, 1, sampler.NoLimit})
	return w.Body.String(), spans
}

func TestAWindowsExtraRangesMakeNoSpansUnlessAsked(t *testing.T) {
	for _, c := range []struct {
		query  string
		option profiler.WindowOption
		spans  int
	}{
		{"level=3", nil, 1},
		{"", profiler.WithLevel(3), 1},
		{"level=3&span_level=3", nil, 4},
		{"level=3", profiler.WithSpanLevel(3), 4},
		{"level=3&span_level=3", profiler.WithSpanLevel(1), 4},
		{"level=3&span_level=0", nil, 0},
	} {
		summary, spans := summaryOfOneRequest(t, c.query, c.option)
		if spans != c.spans || !strings.Contains(summary, "\nkernel ") {
			t.Errorf("%+v made %d spans, and:\n%s", c, spans, summary)
		}
	}
}

func TestAWindowMakesTheSpansThatWereMadeBeforeIt(t *testing.T) {
	defer sampler.SetSpanLevel(sampler.SpanLevel())
	for _, levels := range [][2]int{{0, sampler.NoLimit}, {1, sampler.NoLimit}, {3, sampler.NoLimit}, {1, 0}, {1, 3}, {3, 1}} {
		testtool.SetLevel(t, levels[0])
		sampler.SetSpanLevel(levels[1])
		before := oneRequest(t)
		record(t, func() { testtool.Want(t, fmt.Sprint("spans at ", levels), oneRequest(t), before) }).wantSlices(t, "request, kernel, kernel, kernel")
		testtool.Want(t, "the levels after", [2]int{sampler.Level(), sampler.SpanLevel()}, levels)
	}
}

func TestAnExtraRangeThatBeginsAsItsWindowClosesMakesNoSpan(t *testing.T) {
	testtool.SetLevel(t, 0)
	w := testtool.Must(profiler.Start(profiler.WithLevel(1)))
	_, span := guard("late").StartNamed(t.Context(), func() string {
		testtool.Must(w.Stop())
		return "late"
	})
	defer span.End()
	testtool.Want(t, "it has ids", span.SpanContext().IsValid(), false)
}

func TestHandlerTakesTheOrderAndTheDetail(t *testing.T) {
	summary, _ := summaryOfOneRequest(t, "level=3&sort=Calls")
	if strings.Index(summary, "\nkernel ") > strings.Index(summary, "\nrequest ") {
		t.Errorf("the most calls are not first:\n%s", summary)
	}
	summary, _ = summaryOfOneRequest(t, "level=3&detail=opdetail", profiler.WithSummary(profiler.ByP99, profiler.DefaultDetail))
	testtool.WantIn(t, summary, "sorted by p99", "\n  kernel ")
}

func TestASpanLevelSetDuringAWindowStays(t *testing.T) {
	defer sampler.SetSpanLevel(sampler.SpanLevel())
	record(t, func() {
		testtool.Want(t, "spans", oneRequest(t), 1)
		sampler.SetSpanLevel(2)
	}, profiler.WithSpanLevel(1))
	testtool.Want(t, "the span level", sampler.SpanLevel(), 2)
}
