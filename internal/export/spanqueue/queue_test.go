package spanqueue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// fakeExporter counts spans. With a gate, each export first waits for it, whatever its context.
type fakeExporter struct {
	gate               chan struct{}
	err                error
	requests, exported atomic.Int64
}

func (f *fakeExporter) Export(_ context.Context, spans []sdktrace.ReadOnlySpan) (int, error) {
	f.requests.Add(1)
	if f.gate != nil {
		<-f.gate
	}
	if f.err != nil {
		return len(spans), f.err
	}
	f.exported.Add(int64(len(spans)))
	return 0, nil
}

func (*fakeExporter) Close()         {}
func (*fakeExporter) String() string { return "the fake" }

func span(attrs ...attribute.KeyValue) sdktrace.ReadOnlySpan {
	sampled := trace.NewSpanContext(trace.SpanContextConfig{TraceFlags: trace.FlagsSampled})
	return tracetest.SpanStub{Name: "span", SpanContext: sampled, Attributes: attrs}.Snapshot()
}

func end(p sdktrace.SpanProcessor, n, bytes int) {
	s := span(attribute.String("text", strings.Repeat("x", bytes)))
	for range n {
		p.OnEnd(s)
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func settings(queueSize int) otelenv.Batch {
	return otelenv.Batch{QueueSize: queueSize, Size: 512, Delay: time.Hour}
}

func TestWhatStartsAnExport(t *testing.T) {
	for name, c := range map[string]struct {
		settings     otelenv.Batch
		spans, bytes int
	}{
		"a full batch":          {settings(10_000), 512, 0},
		"half of a small queue": {settings(100), 50, 0},
		"a request's bytes":     {settings(10_000), 7, 500_000},
		"one large span":        {settings(10_000), 1, 4 << 20},
		"the delay":             {otelenv.Batch{QueueSize: 100, Size: 10, Delay: time.Millisecond}, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fakeExporter{}
			q := New(f, c.settings)
			end(q, c.spans, c.bytes)
			testtool.Await(t, "an export", func() bool { return f.exported.Load() > 0 })
			testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
			testtool.Want(t, "spans", f.exported.Load(), int64(c.spans))
		})
	}
}

func TestBurstsFromManyGoroutinesDoNotWaitForTheExporter(t *testing.T) {
	f := &fakeExporter{gate: make(chan struct{})}
	q := New(f, settings(otelenv.MaxQueue))
	var all testtool.Group
	for range 8 {
		all.Go(func() { end(q, 10_000, 0) })
	}
	all.Wait()
	close(f.gate)
	testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
	testtool.Want(t, "spans", f.exported.Load(), 80_000)
	testtool.Want(t, "requests", f.requests.Load(), 80_000/512+1)
}

func TestFlushesThatGiveUpLeaveBatchesWhole(t *testing.T) {
	f := &fakeExporter{gate: make(chan struct{})}
	q := New(f, settings(10_000))
	for range 200 {
		end(q, 1, 0)
		if err := q.ForceFlush(within(t, 0)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal("ForceFlush returned", err)
		}
	}
	close(f.gate)
	testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
	if spans, requests := f.exported.Load(), f.requests.Load(); spans != 200 || requests > 2 {
		t.Errorf("%d spans went in %d requests, want 200 in 2 at most", spans, requests)
	}
}

func TestEachKindOfLossIsCountedAndNamed(t *testing.T) {
	before := diag.LostSpans.Load()
	f := &fakeExporter{gate: make(chan struct{}), err: errors.New("no route")}
	q := New(f, settings(10))
	end(q, 13, 0)
	q.OnEnd(tracetest.SpanStub{Name: "not sampled"}.Snapshot())
	close(f.gate)
	testtool.WantIn(t, q.Shutdown(within(t, time.Minute)).Error(), "13 spans", "the fake", "no route (10 of them); the queue is full (3 of them)")
	end(q, 2, 0)
	testtool.Want(t, "lost spans", diag.LostSpans.Load()-before, 15)
}

func TestStuckExporterIsWrittenOffOnceAndSparesTheOther(t *testing.T) {
	before := diag.LostSpans.Load()
	stuck, healthy := &fakeExporter{gate: make(chan struct{}), err: errors.New("late")}, &fakeExporter{}
	first := New(stuck, settings(10_000))
	both := Group(first, New(healthy, settings(10_000)))
	end(both, 600, 0)
	ctx, giveUp := context.WithCancel(within(t, time.Hour))
	result := make(chan error)
	go func() { result <- both.Shutdown(ctx) }()
	testtool.Await(t, "both exporters", func() bool { return healthy.exported.Load() == 600 && stuck.requests.Load() == 1 })
	giveUp()
	testtool.WantIn(t, (<-result).Error(), "600 spans", "time ran out")
	close(stuck.gate)
	<-first.stopped
	testtool.Want(t, "lost spans", diag.LostSpans.Load()-before, 600)
}

func TestConsoleLosesOnlyWhatItCannotPrint(t *testing.T) {
	var out strings.Builder
	spans := []sdktrace.ReadOnlySpan{span(), span(attribute.Float64("loss", math.NaN())), span()}
	lost, err := testtool.Must(Console(&out)).Export(t.Context(), spans)
	if printed := strings.Count(out.String(), "\n"); printed < 2 || printed+lost != 3 || (err != nil) != (lost > 0) {
		t.Errorf("%d spans were printed and %d lost: %v", printed, lost, err)
	}
}

func BenchmarkOnEnd(b *testing.B) {
	q := New(&fakeExporter{}, settings(otelenv.MaxQueue))
	s := span(attribute.String("key", "value"))
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			q.OnEnd(s)
		}
	})
	if err := q.Shutdown(b.Context()); err != nil {
		b.Log(err)
	}
}

func TestTheQueueDoesNotKeepExcerptsSourcesAlive(t *testing.T) {
	f, excerpt := &fakeExporter{gate: make(chan struct{})}, testtool.Excerpt
	q := New(f, settings(10_000))
	const spans = 20
	testtool.WantHeapWithin(t, 1<<20, func() {
		for range spans {
			list := func() []attribute.KeyValue { return []attribute.KeyValue{attribute.String("k", excerpt())} }
			s := tracetest.SpanStubFromReadOnlySpan(span(list()...))
			s.Name, s.Status.Description = excerpt(), excerpt()
			s.Events, s.Links = []sdktrace.Event{{Name: excerpt(), Attributes: list()}}, []sdktrace.Link{{Attributes: list()}}
			s.SpanContext = testtool.ExcerptInState().WithTraceFlags(trace.FlagsSampled)
			s.Parent, s.Links[0].SpanContext = testtool.ExcerptInState(), testtool.ExcerptInState()
			q.OnEnd(s.Snapshot())
		}
	})
	close(f.gate)
	testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
	testtool.Want(t, "spans", f.exported.Load(), spans)
}

// Go lets the heap grow to twice what is live, so a lane that is full must hold half of its cap.
func TestAFullLaneTakesTheHeapThatItsCapSays(t *testing.T) {
	testtool.Slow(t)
	for name, c := range map[string]struct{ bytes, batchSize int }{
		"small": {100, 512}, "just past a size class": {2049, 512}, "just past a page": {33_000, 512}, "batches of one": {1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			e := newSteppedExporter()
			q := New(e, otelenv.Batch{QueueSize: otelenv.MaxQueue, Size: c.batchSize})
			end(q, 1, 0)
			end(asKept{q}, 1, 0)
			<-e.sizes
			<-e.sizes
			for lane, limit := range map[sdktrace.SpanProcessor]int64{q: MaxBytes, asKept{q}: MaxKeptBytes} {
				before, lost := testtool.Heap(), diag.LostSpans.Load()
				for diag.LostSpans.Load() == lost {
					end(lane, 100, c.bytes)
				}
				if heap := 2 * (testtool.Heap() - before); heap > limit+limit/100 || heap < limit*9/10 {
					t.Errorf("a lane of %d bytes takes %d", limit, heap)
				}
			}
			testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "is full")
			close(e.results)
			<-q.stopped
		})
	}
}

func TestNoExportBeginsTooLateForItsAnswer(t *testing.T) {
	f, before := &fakeExporter{gate: make(chan struct{})}, diag.LostSpans.Load()
	q := New(f, settings(10_000))
	end(q, 600, 0)
	testtool.Await(t, "an export", func() bool { return f.requests.Load() == 1 })
	ctx := within(t, 400*time.Millisecond)
	time.AfterFunc(300*time.Millisecond, func() { close(f.gate) })
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(ctx)), "time ran out")
	<-q.stopped
	testtool.Want(t, "requests, and spans exported and lost", []int64{f.requests.Load(), f.exported.Load(), int64(diag.LostSpans.Load() - before)}, []int64{1, 512, 88})
}

func TestSpansKeepTheirOwnTracers(t *testing.T) {
	var out strings.Builder
	q := New(testtool.Must(Console(&out)), settings(100))
	tp := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(q))
	for _, name := range []string{"a", "b", "a"} {
		_, s := tp.Tracer(name).Start(t.Context(), name)
		s.End()
	}
	testtool.Want(t, "Shutdown's error", tp.Shutdown(within(t, time.Minute)), nil)
	testtool.Want(t, "lines", strings.Count(out.String(), "\n"), 3)
	for line := range strings.Lines(out.String()) {
		name, _, _ := strings.Cut(line, ",")
		testtool.WantIn(t, line, `"InstrumentationScope":`+name)
	}
}

func TestAFullQueueCopiesNothing(t *testing.T) {
	f := &fakeExporter{gate: make(chan struct{})}
	q := New(f, otelenv.Batch{QueueSize: 100, Size: 10, Delay: time.Hour})
	end(q, 101, 0)
	testtool.Await(t, "an export", func() bool { return f.requests.Load() == 1 })
	s := span(attribute.String("k", "v"))
	testtool.Want(t, "allocations", testing.AllocsPerRun(100, func() { q.OnEnd(s) }), 0)
	close(f.gate)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, time.Minute))), "the queue is full")
}
