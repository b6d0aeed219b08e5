package outbox

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/heapgrowth"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestSendingGoesOnAfterAFailure(t *testing.T) {
	down, calls, warnings := errors.New("down"), 0, 0
	o := Start(func(_ context.Context, spans []Span) (int, error) {
		calls++
		if calls <= 2 {
			return 0, down
		}
		return len(spans), nil
	}, func(error) { warnings++ })
	for range 3*BatchSpans + 1 {
		o.Add(Span{})
	}
	testtool.Want(t, "result", o.Close(t.Context(), time.Minute), Result{Delivered: BatchSpans + 1, Undelivered: 2 * BatchSpans, Err: down})
	testtool.Want(t, "warnings", warnings, 1)
}

func TestAStalledSenderCostsBoundedMemoryAndTime(t *testing.T) {
	o := Start(func(ctx context.Context, _ []Span) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}, func(err error) { t.Error(err) })
	const spans = 1000
	big := Span{Name: strings.Repeat("x", 1<<20)}
	for range spans {
		o.Add(big)
	}
	result := o.Close(t.Context(), time.Millisecond)
	if result.Undelivered != MaxBytes/heapgrowth.PerLiveByte/big.Footprint() || result.Overflowed+result.Undelivered != spans || result.Err == nil {
		t.Errorf("%+v", result)
	}
}

func TestGivingUpSaysWhatTheSenderWasWaitingFor(t *testing.T) {
	o := Start(func(ctx context.Context, _ []Span) (int, error) {
		<-ctx.Done()
		return 0, errors.New("connection refused")
	}, func(err error) { t.Error(err) })
	o.Add(Span{})
	testtool.WantIn(t, o.Close(t.Context(), time.Millisecond).Err.Error(), "SOT_SHUTDOWN_TIMEOUT", "connection refused")
}

func TestTheCapHoldsForTheHeap(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := live()
	o := Start(func(ctx context.Context, _ []Span) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}, func(err error) { t.Error(err) })
	defer o.Close(t.Context(), time.Millisecond)
	for o.overflowed == 0 {
		o.Add(Span{Name: strings.Repeat("x", 32), Attributes: []attribute.KeyValue{attribute.Int("a", 1), attribute.Int("b", 2), attribute.Int("c", 3)}})
	}
	heap := 2 * (live() - before)
	t.Logf("with garbage, %.1f MiB of %d", float64(heap)/(1<<20), MaxBytes>>20)
	if heap > MaxBytes || heap < MaxBytes/2 {
		t.Errorf("the heap can grow by %d bytes", heap)
	}
}

func TestAFullQueueWaitsForASenderThatIsGettingOn(t *testing.T) {
	const spans = 200
	big := Span{Name: strings.Repeat("x", 1<<20)}
	for _, mayWait := range []bool{true, false} {
		full := make(chan struct{})
		release := sync.OnceFunc(func() { close(full) })
		q := Start(func(_ context.Context, spans []Span) (int, error) {
			<-full
			return len(spans), nil
		}, func(err error) { t.Error(err) })
		q.MayWait = func() bool {
			if mayWait {
				release()
			}
			return mayWait
		}
		for range spans {
			q.Add(big)
		}
		release()
		testtool.Want(t, "whether all arrived", q.Close(t.Context(), time.Minute).Delivered == spans, mayWait)
	}
}
