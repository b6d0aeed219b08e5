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

// next lets the batch in progress succeed, and returns the size of the one that follows.
func (s steppedExporter) next() int {
	s.results <- nil
	return <-s.sizes
}

// smallQueue sends sampled spans 5 at a time, and kept ones 7 at a time.
var smallQueue = otelenv.Batch{QueueSize: 11, Size: 7, Delay: time.Hour, Timeout: time.Hour}

func TestEachLaneHasItsOwnRoom(t *testing.T) {
	const text = 1 << 20
	const sampled, kept = MaxBytes/heapgrowth.PerLiveByte/text - 1, MaxKeptBytes/heapgrowth.PerLiveByte/text - 1
	f := &fakeExporter{gate: make(chan struct{})}
	q := New(f, settings(10_000))
	end(q, 1, largeText) // this one takes no room, once its export has begun
	testtool.Await(t, "an export", func() bool { return f.requests.Load() == 1 })
	end(q, sampled+3, text)
	end(asKept{q}, kept+2, text)
	close(f.gate)
	testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, time.Minute))), "the queue is full (3 of them); the lane for kept requests is full (2 of them)")
	testtool.Want(t, "spans", f.exported.Load(), 1+sampled+kept)
}

func TestLanesTakeTurns(t *testing.T) {
	e := newSteppedExporter()
	q := New(e, smallQueue)
	end(q, 11, 0)
	sizes := []int{<-e.sizes}
	end(asKept{q}, 3*7+2, 0)
	result := make(chan error)
	go func() { result <- q.Shutdown(within(t, time.Minute)) }()
	testtool.Await(t, "Shutdown to begin", func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.closing
	})
	for range 6 {
		sizes = append(sizes, e.next())
	}
	e.results <- nil
	testtool.Want(t, "batches", sizes, []int{5, 7, 5, 7, 1, 7, 2})
	testtool.Want(t, "Shutdown's error", <-result, nil)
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
	testtool.Want(t, "the batches that it started", []int{<-e.sizes, e.next()}, []int{2, 1})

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
	// Which lane goes second depends on whose turn it is.
	for name, keptWentLast := range map[string]bool{"sampled": true, "kept": false} {
		t.Run(name+" first", func(t *testing.T) {
			e := newSteppedExporter()
			q := New(e, smallQueue)
			if keptWentLast {
				end(asKept{q}, 7, 0)
				<-e.sizes
				e.results <- nil
			}
			end(q, 1, 0)
			end(asKept{q}, 2, 0)
			result := make(chan error)
			go func() { result <- q.ForceFlush(within(t, time.Minute)) }()
			<-e.sizes
			second := e.next()
			testtool.Want(t, "the kept lane went second", second == 2, keptWentLast)
			testtool.WantIn(t, fmt.Sprint(q.ForceFlush(within(t, 10*time.Millisecond))), fmt.Sprintf("%d spans are still waiting", second))
			e.results <- errors.New("the second failed")
			testtool.WantIn(t, fmt.Sprint(<-result), "the second failed")
			testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, time.Minute))), "the second failed")
		})
	}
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
		testtool.Await(t, "an export", func() bool { return f.requests.Load() == 1 })
		testtool.WantIn(t, fmt.Sprint(q.Shutdown(within(t, 0))), "21 spans", "time ran out", "an export of 7 unanswered")
		close(f.gate)
		<-q.stopped
		testtool.Want(t, "spans exported and lost", []int64{f.exported.Load(), int64(diag.LostSpans.Load() - before)}, []int64{7, 14})
	})
}
