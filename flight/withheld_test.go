package flight_test

import (
	"context"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// buffering passes each end on when it is told to.
type buffering struct {
	sdktrace.SpanProcessor
	mu    sync.Mutex
	ended []sdktrace.ReadOnlySpan
}

func bufferedRig(t *testing.T, rules string) (*rig, *buffering) {
	b := &buffering{}
	return setup{frozen: true, front: b.inFrontOf}.rig(t, rules), b
}

func (b *buffering) inFrontOf(p sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	b.SpanProcessor = p
	return b
}

func (b *buffering) OnEnd(s sdktrace.ReadOnlySpan) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = append(b.ended, s)
}

// passOn passes on the ends of that name, or all if it is empty.
func (b *buffering) passOn(name string) {
	b.mu.Lock()
	ended := b.ended
	b.ended = nil
	b.mu.Unlock()
	for _, s := range ended {
		if name == "" || s.Name() == name {
			b.SpanProcessor.OnEnd(s)
		} else {
			b.OnEnd(s)
		}
	}
}

func TestEndsThatComeLateAreKept(t *testing.T) {
	for name, delays := range map[string][2]time.Duration{"of a child": {3 * time.Second, 0}, "of the root too": {0, 20 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			r, front := bufferedRig(t, "error")
			r.span(background, "root", func(ctx context.Context) {
				r.work(ctx, "region", 0)
				r.span(ctx, "db", r.fail)
				r.pass(delays[0])
			})
			r.pass(delays[1])
			front.passOn("")
			r.wantPaths("root root/db")
			front.passOn("")
			r.wantPaths("root root/db root/region")
			r.wantVerdicts(map[string]int{"root error": 1})
		})
	}
}

func TestAnEndThatComesAfterItsRequestWasSentFollowsIt(t *testing.T) {
	r, front := bufferedRig(t, "error")
	r.span(background, "root", func(ctx context.Context) {
		r.span(ctx, "db", func(context.Context) {})
		r.pass(3 * time.Second)
		r.fail(ctx)
	})
	front.passOn("root")
	r.wantPaths("root")
	r.pass(20 * time.Second)
	front.passOn("")
	r.wantPaths("root root/db")
}

func TestASnapshotThatComesLateHasItsVerdict(t *testing.T) {
	r, front := bufferedRig(t, "1s")
	r.start(background, "hung")
	r.pass(7 * time.Second)
	r.wantPaths("")
	front.passOn("")
	r.wantVerdicts(map[string]int{"hung 1s #1": 1})
}

func TestLooksAfterASpansEndAreNotPutUnderIt(t *testing.T) {
	needLooks(t)
	front := &buffering{}
	r := setup{watched: true, front: front.inFrontOf}.rig(t, "5ms")
	r.request("request", func(ctx context.Context) {
		_, db := r.tracer.Start(ctx, "db")
		db.End()
		stall(30)
	})
	front.passOn("")
	r.wantPaths("request request/db")
	front.passOn("")
	testtool.Want(t, "inferred spans", len(r.inferred()), 0)
}

func TestEndsThatNeverComeAreGivenUp(t *testing.T) {
	r, front := bufferedRig(t, "error")
	r.span(background, "root", func(ctx context.Context) {
		r.work(ctx, "region", 0)
		r.fail(ctx)
	})
	front.passOn("root")
	r.wantPaths("root")
	for range 3000 {
		r.span(background, "filtered", r.fail)
	}
	all := bridge.Status().HeldBytes
	r.pass(2 * time.Second)
	if held := bridge.Status().HeldBytes; held > all/2 || held == 0 {
		t.Errorf("%d of %d bytes are held", held, all)
	}
	r.pass(30 * time.Second)
	testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
	front.passOn("")
	r.wantPaths("root")
}

func TestAWithheldRootIsNotUnfinished(t *testing.T) {
	r, _ := bufferedRig(t, "1s")
	before := bridge.Status()
	r.span(background, "filtered", func(context.Context) {})
	r.pass(3 * time.Second)
	r.span(background, "filtered just now", func(context.Context) {})
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	after := bridge.Status()
	testtool.Want(t, "requests", after.UnfinishedRequests+after.KeptRequests, before.UnfinishedRequests+before.KeptRequests)
	testtool.Want(t, "bytes held", after.HeldBytes, 0)
}

// besideAFilter returns a rig whose provider has a further processor, behind a filter of "secret".
func besideAFilter(t *testing.T, rules string) *rig {
	r := frozenRig(t, rules)
	r.RegisterSpanProcessor(withholding{flight.Processor(tracetest.NewSpanRecorder()), "secret"})
	return r
}

func TestAChildThatOneExporterFiltersStaysInItsRequest(t *testing.T) {
	r := besideAFilter(t, "all")
	r.span(background, "root", func(ctx context.Context) { r.span(ctx, "secret", func(context.Context) {}) })
	r.wantPaths("root root/secret")
	r.wantVerdicts(map[string]int{"root all": 1})
}

func TestShutdownSendsARequestThatOneExporterFilters(t *testing.T) {
	r := besideAFilter(t, "1s")
	r.start(background, "secret and hung")
	r.span(background, "secret and slow", func(context.Context) { r.pass(2 * time.Second) })
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	r.wantPaths("secret and hung secret and slow")
}

func TestABurstOfFilteredRootsIsGivenBack(t *testing.T) {
	testtool.Slow(t)
	r := setup{frozen: true, front: func(p sdktrace.SpanProcessor) sdktrace.SpanProcessor { return withholding{p, "secret"} }}.rig(t, "1s")
	abandoned := bridge.Status().AbandonedRequests
	for range 80_000 {
		r.span(background, "secret", func(context.Context) {})
		if bridge.Status().HeldBytes > 57*mib {
			testtool.Await(t, "room", func() bool { return bridge.Status().HeldBytes <= 56*mib })
		}
	}
	r.pass(32 * time.Second)
	testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
	testtool.Want(t, "abandoned", bridge.Status().AbandonedRequests, abandoned)
}
