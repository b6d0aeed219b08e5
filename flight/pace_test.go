package flight_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// queue is a processor that notes the most spans that it ever held. A flush empties it, after any stall.
type queue struct {
	stall            func(context.Context) error
	held, most, seen atomic.Int64
	// limit is the deadline that its Shutdown would keep to.
	limit time.Time
}

func (*queue) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

func (q *queue) OnEnd(s sdktrace.ReadOnlySpan) {
	if !s.SpanContext().IsSampled() {
		return
	}
	q.most.Store(max(q.most.Load(), q.held.Add(1)))
	q.seen.Add(1)
}

func (q *queue) ForceFlush(ctx context.Context) error {
	defer q.held.Store(0)
	if q.stall == nil {
		return nil
	}
	return q.stall(ctx)
}

func (q *queue) Shutdown(ctx context.Context) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	q.limit, _ = ctx.Deadline()
	return nil
}

// keepInto keeps every request, and hands its spans to q.
func keepInto(t *testing.T, q *queue) *rig {
	return setup{next: q, base: sdktrace.ParentBased(sdktrace.NeverSample())}.rig(t, "all")
}

// stuckQueue finishes no flush until the test ends.
func stuckQueue(t *testing.T) *queue {
	return &queue{stall: func(context.Context) error {
		<-t.Context().Done()
		return nil
	}}
}

func (r *rig) requestOf(regions int) {
	r.request("root", func(ctx context.Context) {
		for range regions {
			region(ctx, "r").End()
		}
	})
}

func TestAQueueIsNeverOverfilled(t *testing.T) {
	for name, result := range map[string]error{"healthy": nil, "failing": errors.New("no route"), "slow": context.DeadlineExceeded} {
		t.Run(name, func(t *testing.T) {
			q := &queue{stall: func(context.Context) error { return result }}
			keepInto(t, q).requestOf(5000)
			testtool.Await(t, "every span", func() bool { return q.seen.Load() > 5000 })
			testtool.Want(t, "the most that it held", q.most.Load(), 512)
		})
	}
}

func TestShutdownWaitsForTheQueueWithinOneLimit(t *testing.T) {
	var cutShort atomic.Bool
	var lastFlush time.Time
	q := &queue{stall: func(ctx context.Context) error {
		lastFlush = time.Now()
		cutShort.Store(cutShort.Load() || shutdown.Yield(ctx).Err() != nil)
		return nil
	}}
	r := keepInto(t, q)
	// A range that is still open is sent only by Shutdown itself.
	r.request("root", func(ctx context.Context) {
		for range 2000 {
			_, _ = r.tracer.Start(ctx, "open")
		}
	})
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	testtool.Want(t, "spans", len(slices.DeleteFunc(r.exported.GetSpans(), isPause)), 2001)
	testtool.Want(t, "a flush was cut short", cutShort.Load(), false)
	if left := q.limit.Sub(lastFlush); left >= shutdown.Timeout()/10*9 {
		t.Errorf("the processor's Shutdown had %v more", left)
	}
}

func TestNothingIsSentOnceTimeHasRunOut(t *testing.T) {
	q := &queue{stall: func(ctx context.Context) error {
		<-shutdown.Yield(ctx).Done()
		return nil
	}}
	r, before := keepInto(t, q), bridge.Status().AbandonedRequests
	for range 3 {
		r.requestOf(1000)
	}
	testtool.Await(t, "the first flush", func() bool { return q.seen.Load() == 512 })
	ctx, cancel := context.WithTimeout(background, 200*time.Millisecond)
	defer cancel()
	testtool.WantIn(t, fmt.Sprint(r.Shutdown(ctx)), "3 kept requests were not sent whole")
	testtool.Want(t, "abandoned", bridge.Status().AbandonedRequests-before, 3)
	testtool.Want(t, "spans", q.seen.Load(), 512)
}

func TestLargeSpansAreFlushedSooner(t *testing.T) {
	q := &queue{}
	tracer := keepInto(t, q).tracer
	for i := range 200 {
		_, root := tracer.Start(background, "root", bulky(i))
		root.End()
	}
	testtool.Await(t, "every span", func() bool { return q.seen.Load() >= 200 })
	// GC pauses are spans too, and count for next to nothing.
	if most := q.most.Load(); most > 150 {
		t.Errorf("the queue held %d spans of 100 kB", most)
	}
}

func TestPastTheBacklogRequestsAreDroppedWhole(t *testing.T) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(stalled) })
	r := keepInto(t, &queue{stall: func(context.Context) error {
		announce()
		<-resume
		return nil
	}})
	before := bridge.Status()
	r.requestOf(600)
	<-stalled
	live, liveRoot := r.tracer.Start(background, "live")
	region(live, "step").End()
	const requests = 1000
	for i := range requests {
		ctx, root := r.tracer.Start(background, "small")
		// The batch is what crosses the cap, after its request has been accepted.
		_, batch := r.guard("batch", 1).StartBatch(background, []context.Context{ctx}, bulky(i))
		batch.End()
		root.End()
	}
	after := bridge.Status()
	sampled := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled})
	ctx, root := r.tracer.Start(trace.ContextWithRemoteSpanContext(background, sampled), "sampled")
	for range 7000 {
		region(ctx, "refused").End()
	}
	root.End()
	close(resume)
	r.spans()
	liveRoot.End()

	arrived := map[string]int{}
	for _, s := range r.spans() {
		arrived[s.Name]++
	}
	sent := requests - int(after.AbandonedRequests-before.AbandonedRequests)
	testtool.Want(t, "spans", arrived, map[string]int{"root": 1, "r": 600, "live": 1, "step": 1, "small": sent, "batch": sent, "sampled": 1})
	testtool.Want(t, "dropped, as a sampled root says", valueOf(r.one("sampled"), "rangebridge.dropped_for_memory").AsInt64(), 7000)
	if held := after.HeldBytes - before.HeldBytes; held < 30*mib || held > 34*mib {
		t.Errorf("%d bytes waited, in %d requests", held, sent)
	}
}

func TestARequestThatIsLetGoAndThenDroppedCountsOnce(t *testing.T) {
	testtool.Run(t, func() {
		var stalled atomic.Bool
		r := keepInto(t, &queue{stall: func(context.Context) error {
			stalled.Store(true)
			<-t.Context().Done()
			return nil
		}})
		r.requestOf(600)
		testtool.Await(t, "the first flush", stalled.Load)
		// With a batch of 6 MB each, these pass the backlog's cap.
		for range 7 {
			r.request("small", func(ctx context.Context) {
				text := attribute.String("text", strings.Repeat("x", 6_000_000))
				_, batch := r.guard("batch", 1).StartBatch(background, []context.Context{ctx}, trace.WithAttributes(text))
				batch.End()
			})
		}
		before := bridge.Status().AbandonedRequests
		// These fill the rest, and the first of them is let go.
		var roots []trace.Span
		for i := 0; bridge.Status().HeldBytes <= 56*mib && bridge.Status().AbandonedRequests == before; i++ {
			ctx, root := r.tracer.Start(background, "running")
			_, child := r.tracer.Start(ctx, "child", bulky(i))
			child.End()
			roots = append(roots, root)
		}
		testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 48*mib })
		before = bridge.Status().AbandonedRequests
		roots[0].End()
		testtool.Want(t, "abandoned again", bridge.Status().AbandonedRequests-before, 0)
		roots[len(roots)-1].End()
		testtool.Want(t, "abandoned, of those that were whole", bridge.Status().AbandonedRequests-before, 1)
	}).WantWarnings(t, "not keeping up", "filled its 64 MiB")
}

// busyQueue takes no span until free is closed, as when the sender gets no processor time.
type busyQueue struct {
	queue
	free chan struct{}
}

func (q *busyQueue) OnEnd(sdktrace.ReadOnlySpan) { <-q.free }

func TestABurstMayPassTheBacklogWhileTheQueueHasRoom(t *testing.T) {
	q := &busyQueue{free: make(chan struct{})}
	r := setup{next: q}.rig(t, "all")
	const requests = 380 // 41 MiB
	for i := range requests {
		_, root := r.tracer.Start(background, "root", bulky(i))
		root.End()
	}
	close(q.free)
	testtool.Want(t, "requests", len(r.spans()), requests)
}

func TestRequestsWhoseLateRangesAreNotSentAreCounted(t *testing.T) {
	r := keepInto(t, stuckQueue(t))
	before := bridge.Status().AbandonedRequests
	for _, open := range []int{600, 0, 600, 600} {
		r.request("root", func(ctx context.Context) {
			for range open {
				_, _ = r.tracer.Start(ctx, "open")
			}
			if open > 0 {
				_, _ = r.guard("an open batch, which is no request", 1).StartBatch(background, []context.Context{ctx})
			}
		})
	}
	testtool.Await(t, "the roots", func() bool { return len(slices.DeleteFunc(r.exported.GetSpans(), isPause)) >= 4 })
	ctx, cancel := context.WithTimeout(background, 500*time.Millisecond)
	defer cancel()
	testtool.WantIn(t, fmt.Sprint(r.Shutdown(ctx)), "so 3 kept requests were not sent whole")
	testtool.Want(t, "abandoned", bridge.Status().AbandonedRequests-before, 3)
}

func TestFlushesThatGiveUpLeaveNoGoroutines(t *testing.T) {
	q := stuckQueue(t)
	r := keepInto(t, q)
	r.requestOf(600)
	testtool.Await(t, "the first flush", func() bool { return q.seen.Load() == 512 })
	ended, cancel := context.WithTimeout(background, 0)
	defer cancel()
	before := runtime.NumGoroutine()
	for range 100 {
		testtool.WantIn(t, fmt.Sprint(r.ForceFlush(shutdown.WithLimit(background, ended))), "still waiting")
	}
	if grown := runtime.NumGoroutine() - before; grown > 50 {
		t.Errorf("%d goroutines were left", grown)
	}
}
