package flight

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// Processor returns a span processor that holds unsampled spans until their request is judged.
// With no rules it returns next.
//
// next sees each span start, live, and end once. The end of an unsampled span comes at the
// verdict: as a sampled span if its request is kept, and as it is if not. Kept spans come on the
// recorder's goroutine, which flushes next within a second, and turns a panic into a warning.
//
// ForceFlush and Shutdown hand next the kept spans that are waiting, until their context's
// deadline or else for SOT_SHUTDOWN_TIMEOUT. Shutdown also ends and sends the running requests
// that a rule would keep already. ForceFlush gives up early if a span that the recorder makes takes 200 ms to
// start, as that may be waiting for a lock of the caller's.
//
// The recorder stops after each 512 kept spans or 4 MiB, until next has flushed them, so the
// slowest of several exporters sets the pace. The SDK's batcher has one queue for kept and
// sampled spans, and what it drops is not counted, so add 512 to its WithMaxQueueSize. The SDK's
// syncer has no queue, so a slow export can fill the recorder, which then lets the oldest running
// requests go.
func Processor(next sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	rules := keep.Current()
	if rules == (keep.Rules{}) || next == nil {
		return next
	}
	wiring.processorMade()
	shutdown.OnPrepare(prepare)
	p := &processor{next: next, isSyncer: fmt.Sprintf("%T", next) == "*trace.simpleSpanProcessor"}
	p.stopped, p.stop = context.WithCancel(context.Background())
	join(p, rules)
	return p
}

type processor struct {
	next     sdktrace.SpanProcessor
	recorder *recorder
	// sender has the kept requests whose root is this processor's. errands is never held back by a flush.
	sender, errands *sender
	// restsUntil is the uptime before which no request waits for an errand.
	restsUntil atomic.Int64
	// starting is when the Start of a made span was called, until that returns.
	starting atomic.Pointer[time.Time]
	// isSyncer says that next is the SDK's syncer. That ignores an unsampled span, but only
	// after waiting for the export in progress.
	isSyncer bool
	// endsRewritten says that a processor in front has changed or withheld an ended span, and so may do that to
	// one that is still open.
	endsRewritten atomic.Bool
	outlets       outlets
	pace

	// closing says that the drain has begun. stopped is cancelled when nothing more may be sent.
	closing atomic.Bool
	stopped context.Context
	stop    context.CancelFunc
	// lost is the error of the one drain. shutDown says that Shutdown itself was called.
	draining sync.Once
	lost     error
	shutDown atomic.Bool
}

func (p *processor) OnStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	if parent, made := trace.SpanFromContext(ctx).(madeParent); made {
		parent.end.left.Add(1)
	} else if !p.closing.Load() {
		if h := p.hold(ctx, s); h != nil && process.several.Load() {
			h.starting.Store(true)
			defer h.starting.Store(false)
		}
	}
	p.next.OnStart(ctx, s)
	engine.Started(s)
}

func (p *processor) OnEnd(s sdktrace.ReadOnlySpan) {
	if reflect.TypeOf(s).String() != "*trace.snapshot" && !p.endsRewritten.Load() {
		p.endsRewritten.Store(true)
	}
	key := keyOf(s.SpanContext())
	if h := spanIndex.find(key); (h == nil || !h.end(p, s)) && !p.recorder.awaited.arrive(p, key, s) {
		p.sendUnchanged(s)
	}
}

// sendUnchanged gives next a span as it is.
func (p *processor) sendUnchanged(s sdktrace.ReadOnlySpan) {
	if !p.isSyncer || s.SpanContext().IsSampled() {
		p.next.OnEnd(s)
	}
}

// sendKept gives next a span that is sent only because it was kept.
func (p *processor) sendKept(by *sender, s sdktrace.ReadOnlySpan, links []sdktrace.Link) {
	if p.stopped.Err() != nil {
		diag.Flight.DroppedRanges.Add(1)
		return
	}
	p.next.OnEnd(sdkspan.Kept(s, links))
	p.sent(by, sdkspan.Size(s))
}

func (p *processor) ForceFlush(ctx context.Context) error {
	if shutdown.IsForRoom(ctx) { // p is behind another of its kind
		return p.next.ForceFlush(ctx)
	}
	limited, cancel := shutdown.Limit(ctx)
	defer cancel()
	early, cancelEarly := leavingTimeForNext(limited)
	defer cancelEarly()
	early, giveUp := context.WithCancelCause(early)
	watching := background.Begin(func() { p.cancelIfStartIsBlocked(early, giveUp) })
	sent := p.awaitSenders(early)
	giveUp(nil)
	<-watching
	var waiting error
	if !sent {
		waiting = fmt.Errorf("rangebridge: kept requests are still waiting for the span processors: %w", context.Cause(early))
		if p.sender.heldBack.Load() { // in a flush of next, which may be stuck
			return waiting
		}
	}
	return errors.Join(waiting, p.next.ForceFlush(shutdown.WithLimit(ctx, limited)))
}

// leavingTimeForNext returns a context that ends when an eighth of the time is left. ctx must have a deadline.
func leavingTimeForNext(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/8*7)
}

// awaitSenders reports whether next was given every kept span that is waiting, before ctx was done.
func (p *processor) awaitSenders(ctx context.Context) bool {
	var all []*sender
	for _, other := range p.recorder.processors() {
		all = append(all, other.errands, other.sender)
	}
	if slices.ContainsFunc(all, (*sender).isCaller) {
		return true // it would be waiting for itself
	}
	return !slices.ContainsFunc(all, func(s *sender) bool { return !s.await(ctx, p) })
}
