package spanqueue

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// asKept uses a queue as the flight recorder does.
type asKept struct{ *Queue }

func (k asKept) OnEnd(s sdktrace.ReadOnlySpan) { k.Queue.OnEnd(sdkspan.Kept(s, nil)) }

func (k asKept) ForceFlush(ctx context.Context) error {
	return k.Queue.ForceFlush(shutdown.ForRoom(ctx))
}

// steppedExporter announces the size of each batch, and then waits to be told the result.
type steppedExporter struct {
	sizes   chan int
	results chan error
}

func newSteppedExporter() steppedExporter { return steppedExporter{make(chan int), make(chan error)} }

func (s steppedExporter) Export(_ context.Context, spans []sdktrace.ReadOnlySpan) (int, error) {
	s.sizes <- len(spans)
	if err := <-s.results; err != nil {
		return len(spans), err
	}
	return 0, nil
}

func (steppedExporter) Close()         {}
func (steppedExporter) String() string { return "the stepped" }

// next lets the batch in progress succeed, and waits for the one that follows.
func (s steppedExporter) next() {
	s.results <- nil
	<-s.sizes
}

// smallQueue sends sampled spans 5 at a time, and kept ones 7 at a time.
var smallQueue = otelenv.Batch{QueueSize: 11, Size: 7, Delay: time.Hour, Timeout: time.Hour}

func TestEachLaneHasItsOwnRoom(t *testing.T) {
	const text = 1 << 20
	const sampled, kept = MaxBytes/heapgrowth.PerLiveByte/text - 1, MaxKeptBytes/heapgrowth.PerLiveByte/text - 1
	f := &fakeExporter{gate: make(chan struct{})}
	q := New(f, settings(10_000))
	end(q, 1, largeText) // these take no room, once their exports have begun
	end(asKept{q}, 1, largeText)
	testtool.Await(t, "an export of each lane", func() bool { return f.requests.Load() == 2 })
	end(q, sampled+3, text)
	end(asKept{q}, kept+2, text)
	close(f.gate)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, time.Minute))), "the queue is full (3 of them); the lane for kept requests is full (2 of them)")
	testtool.Want(t, "spans", f.exported.Load(), 2+sampled+kept)
}

func TestNeitherLaneWaitsForTheOthersAnswer(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, smallQueue)
	end(q, 5, 0)
	testtool.Want(t, "the sampled batch", <-e.sizes, 5)
	end(asKept{q}, 7, 0)
	testtool.Want(t, "the kept batch", <-e.sizes, 7)
	close(e.results)
	testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
}

// largeText makes a span that is a batch by itself.
const largeText = 4 << 20

// fillKeptLane leaves less than the headroom, until two exports have ended.
func fillKeptLane(q *Queue) {
	end(asKept{q}, (MaxKeptBytes/heapgrowth.PerLiveByte-keptHeadroom)/largeText+1, largeText)
}

func TestAFlushOfKeptSpansWaitsOnlyForRoom(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, smallQueue)
	end(q, 1, 0)
	end(asKept{q}, 2, 0)
	testtool.Want(t, "with room", asKept{q}.ForceFlush(within(t, time.Minute)), nil)
	testtool.Want(t, "the spans whose export it started", <-e.sizes+<-e.sizes, 2+1)
	e.results <- nil

	fillKeptLane(q)
	testtool.Want(t, "after a yield", asKept{q}.ForceFlush(shutdown.WithYield(t.Context(), within(t, 0))), nil)
	e.next()
	e.results <- errors.New("a failure makes room too")
	<-e.sizes
	testtool.Want(t, "with too little", asKept{q}.ForceFlush(within(t, 10*time.Millisecond)), context.DeadlineExceeded)
	result := make(chan error)
	go func() { result <- asKept{q}.ForceFlush(within(t, time.Minute)) }()
	e.next()
	testtool.Want(t, "with enough", <-result, nil)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "time ran out")
	e.results <- nil
}

func TestAStuckExporterIsWaitedForOnce(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, otelenv.Batch{QueueSize: 10, Size: 5, Timeout: time.Millisecond})
	fillKeptLane(q)
	<-e.sizes
	testtool.Want(t, "the first flush", asKept{q}.ForceFlush(within(t, time.Minute)), nil)
	q.stuckAfter = time.Hour
	testtool.Want(t, "the second", asKept{q}.ForceFlush(within(t, time.Minute)), nil)
	e.next()
	testtool.Want(t, "one after an export has ended", asKept{q}.ForceFlush(within(t, 10*time.Millisecond)), context.DeadlineExceeded)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "time ran out")
	e.results <- nil
}

func TestASharedQueueThatIsSlowIsWaitedForOnceUntilItHasRoom(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, otelenv.Batch{QueueSize: 10, Size: 5, Timeout: time.Hour})
	q.ShareRecorder()
	fillKeptLane(q)
	<-e.sizes
	testtool.Want(t, "the first flush", asKept{q}.ForceFlush(within(t, time.Minute)), nil)
	q.stuckAfter = time.Hour
	e.next()
	testtool.Want(t, "one after an export has ended", asKept{q}.ForceFlush(within(t, time.Minute)), nil)
	e.next()
	fillKeptLane(q)
	testtool.Want(t, "one after it has had room", asKept{q}.ForceFlush(within(t, 10*time.Millisecond)), context.DeadlineExceeded)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "time ran out")
	e.results <- nil
}

func TestAFlushOfTheQueueWaitsForBothLanes(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, smallQueue)
	end(q, 2, 0)
	end(asKept{q}, 2, 0)
	result := make(chan error)
	go func() { result <- q.ForceFlush(within(t, time.Minute)) }()
	<-e.sizes
	<-e.sizes
	e.results <- nil
	testtool.WantIn(t, fmt.Sprint(q.ForceFlush(within(t, 10*time.Millisecond))), "spans are still waiting")
	e.results <- errors.New("the second failed")
	testtool.WantIn(t, fmt.Sprint(<-result), "the second failed")
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, time.Minute))), "the second failed")
}

func TestTheQueueAnswersForItsKeptSpans(t *testing.T) {
	t.Run("the delay", func(t *testing.T) {
		f := &fakeExporter{}
		q := New(f, smallQueue)
		q.mu.Lock()
		q.kept.delay = time.Millisecond
		q.mu.Unlock()
		end(q, 1, 0)
		end(asKept{q}, 2, 0)
		testtool.Await(t, "an export", func() bool { return f.exported.Load() == 2 })
		testtool.Want(t, "Shutdown's error", q.Shutdown(within(t, time.Minute)), nil)
	})
	t.Run("a shutdown that runs out of time", func(t *testing.T) {
		f, before := &fakeExporter{gate: make(chan struct{})}, diag.LostSpans.Load()
		q := New(f, smallQueue)
		end(q, 1, 0)
		end(asKept{q}, 20, 0)
		testtool.Want(t, "the recorder's flush", asKept{q}.ForceFlush(t.Context()), nil)
		testtool.Await(t, "an export of each lane", func() bool { return f.requests.Load() == 2 })
		testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "21 spans", "time ran out", "with 8 unanswered")
		close(f.gate)
		<-q.stopped
		testtool.Want(t, "spans exported and lost", []int64{f.exported.Load(), int64(diag.LostSpans.Load() - before)}, []int64{8, 13})
	})
}
