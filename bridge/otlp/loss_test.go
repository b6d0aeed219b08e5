package otlp_test

import (
	"context"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// noTimeouts leaves a request to a stuck collector in flight until the test ends it.
var noTimeouts = []string{patient, "OTEL_EXPORTER_OTLP_TIMEOUT=0", "OTEL_BSP_EXPORT_TIMEOUT=0"}

// gate makes r hold every request until open is called.
func gate(r *otlptest.Receiver) (open func()) {
	opened := make(chan struct{})
	r.Answer = func(context.Context, int) (int, error) {
		<-opened
		return 0, nil
	}
	return func() { close(opened) }
}

func TestAWebPageIsNotADelivery(t *testing.T) {
	for name, c := range map[string]struct {
		proxy http.HandlerFunc
		says  string
	}{
		"page": {otlptest.WebPage, "200 OK with a web page"},
		"302":  {otlptest.RedirectToPage(http.StatusFound), "/login was not followed"},
		"307":  {otlptest.RedirectToPage(http.StatusTemporaryRedirect), "/login answered 200 OK with a web page"},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				r := &otlptest.Receiver{HTTP: true, Intercept: func(*http.Request) http.HandlerFunc { return c.proxy }}
				r.Start(t)
				tp := setUp(t, r, patient)
				emit(10, 0)
				wantAccount(t, tp, r, 0, 10)
			}).WantWarnings(t, c.says)
		})
	}
}

func TestLargeSpansAreSentBeforeTheQueueFills(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		r := &otlptest.Receiver{CountOnly: true}
		r.Start(t)
		tp := setUp(t, r, append(noTimeouts, "OTEL_BSP_SCHEDULE_DELAY=3600000")...)
		// The collector keeps up: the program is never more than 50 MB ahead of it.
		for made := range 300 {
			testtool.Await(t, "an export", func() bool { return made-r.Seen().Count < 100 })
			emit(1, 500_000)
		}
		wantAccount(t, tp, r, 300, 0)
	}).WantWarnings(t)
}

func TestFlushesThatTimeOutCostNoRoom(t *testing.T) {
	testtool.Slow(t)
	testtool.Run(t, func() {
		r := &otlptest.Receiver{CountOnly: true}
		open := gate(r)
		r.Start(t)
		tp := setUp(t, r, append(noTimeouts, "OTEL_BSP_MAX_QUEUE_SIZE=20000")...)
		emit(600, 0)
		var all testtool.Group
		for range 200 {
			all.Go(func() {
				for range 25 {
					ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
					_ = tp.ForceFlush(ctx)
					cancel()
				}
			})
		}
		all.Wait()
		emit(19_400, 0)
		open()
		testtool.Want(t, "ForceFlush's error", tp.ForceFlush(t.Context()), nil)
		emit(20_000, 0)
		wantAccount(t, tp, r, 40_000, 0)
	}).WantWarnings(t)
}

func TestAnExportThatOutlastsShutdownIsCountedOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		asked, answer := make(chan struct{}), make(chan struct{})
		r.Answer = func(context.Context, int) (int, error) {
			close(asked)
			<-answer
			return 2, nil
		}
		r.Start(t)
		tp := setUp(t, r, append(noTimeouts, "SOT_SHUTDOWN_TIMEOUT=50ms")...)
		emit(600, 0)
		<-asked
		wantAccount(t, tp, r, 0, 600)
		close(answer)
		testtool.Await(t, "the count to be put right", func() bool { return bridge.Status().LostSpans == 90 })
		testtool.Want(t, "spans received", r.Seen().Count, 510)
	}, "with 512 unanswered, which may yet arrive")
}

func TestInvalidTextCostsNoBatch(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Start(t)
		tp := setUp(t, r, patient)
		emit(10, 0)
		_, span := tp.Tracer("test").Start(t.Context(), "GET /\xff")
		span.End()
		wantAccount(t, tp, r, 11, 0)
	})
}

func TestALinkKeepsItsTraceState(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		r.Start(t)
		tp := setUp(t, r, patient)
		plain := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}})
		withState := plain.WithTraceState(testtool.Must(trace.ParseTraceState("a=b,c=d")))
		_, span := tp.Tracer("test").Start(t.Context(), "batch", trace.WithLinks(trace.Link{SpanContext: plain}, trace.Link{SpanContext: withState}))
		span.End()
		wantAccount(t, tp, r, 1, 0)
		links := r.Seen().Spans[0].GetLinks()
		testtool.Want(t, "the states", []string{links[0].GetTraceState(), links[1].GetTraceState()}, []string{"", "a=b,c=d"})
	})
}

// tracingWriter is a log writer that makes a span for each line.
type tracingWriter struct{ lines *atomic.Int64 }

func (w tracingWriter) Write(p []byte) (int, error) {
	emit(1, 0)
	defer w.lines.Add(1)
	return os.Stderr.Write(p)
}

func TestLogWriterThatMakesSpansWhileTheQueueIsFull(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		open := gate(r)
		r.Start(t)
		tp := setUp(t, r, append(noTimeouts, "OTEL_BSP_MAX_QUEUE_SIZE=10")...)
		var lines atomic.Int64
		log.SetOutput(tracingWriter{&lines})
		emit(10, 0)
		go log.Print("the first span to be lost ends under the logger's lock")
		testtool.Await(t, "the line and the warning", func() bool { return lines.Load() == 2 })
		open()
		wantAccount(t, tp, r, 10, 2)
	}).WantWarnings(t, "1 spans were lost", "2 spans were lost")
}

func TestStuckHandlerHoldsUpNothing(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Answer = func(context.Context, int) (int, error) { return 1, nil }
		r.Start(t)
		tp := setUp(t, r, patient)
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { select {} }))
		emit(1024, 0)
		testtool.Await(t, "both requests", func() bool { return bridge.Status().LostSpans == 2 })
		wantAccount(t, tp, r, 1022, 2)
	}, "1 spans were lost", "2 spans were lost") // on standard error
}
