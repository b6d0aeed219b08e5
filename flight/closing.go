package flight

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// prepare drains the processors of a provider that is about to be shut down.
func prepare(ctx context.Context, provider shutdown.Stopper) {
	var its []*processor
	for _, p := range liveProcessors() {
		if p.serves(provider) {
			p.closing.Store(true)
			its = append(its, p)
		}
	}
	var all sync.WaitGroup
	for _, p := range its {
		all.Add(1)
		go func() {
			defer all.Done()
			p.drainOnce(ctx)
		}()
	}
	all.Wait()
}

func (p *processor) serves(provider shutdown.Stopper) (found bool) {
	for known := range p.outlets.all.Range {
		found = found || known == any(provider)
	}
	return found
}

func (p *processor) drainOnce(ctx context.Context) {
	p.closing.Store(true)
	p.draining.Do(func() { p.lost = p.drain(ctx) })
}

func (p *processor) Shutdown(ctx context.Context) error {
	if p.shutDown.Swap(true) {
		return p.next.Shutdown(ctx)
	}
	defer leave(p)
	limited, cancel := shutdown.Limit(ctx)
	defer cancel()
	p.drainOnce(limited)
	lost := p.lost
	if lost == nil {
		return p.next.Shutdown(shutdown.WithLimit(ctx, limited))
	}
	// next may wait for the call that the sender is stuck in, whatever its context says.
	result := make(chan error, 1)
	if err := shutdown.Await(limited, func() { result <- p.next.Shutdown(limited) }); err != nil {
		return errors.Join(lost, err)
	}
	return errors.Join(lost, <-result)
}

// drain hands next all that is to be sent, and forgets the rest. ctx must have a deadline.
func (p *processor) drain(ctx context.Context) error {
	ctx, cancel := leavingTimeForNext(ctx)
	defer cancel()
	rec := p.recorder
	var untoldRoot atomic.Bool
	stuck := shutdown.Await(ctx, func() { untoldRoot.Store(rec.cutOff(p)) })
	p.awaitQueueInFront(ctx, untoldRoot.Load())
	abandoned := 0
	if !p.awaitSenders(ctx) {
		for _, other := range rec.processors() {
			abandoned += other.sender.abandon(p)
		}
	}
	p.stop()
	stuck = errors.Join(stuck, shutdown.Await(ctx, func() { rec.forget(p) }))
	if abandoned == 0 && stuck == nil {
		return nil
	}
	const text = "time ran out at shutdown, so %d kept requests were not sent whole; the exporter or a processor may be stuck, " +
		"or Shutdown may need a later deadline or a higher " + shutdown.TimeoutEnvVar
	diag.Warnf(text, abandoned)
	return fmt.Errorf("rangebridge: "+text, abandoned)
}

// awaitQueueInFront gives a processor in front of p a moment to pass on the ends that are missing: first a root's,
// if one is untold, and then those of the spans that are made for it. ctx must have a deadline.
func (p *processor) awaitQueueInFront(ctx context.Context, untoldRoot bool) {
	deadline, _ := ctx.Deadline()
	moment := min(50*time.Millisecond, time.Until(deadline)/8)
	if untoldRoot {
		time.Sleep(moment)
	}
	if p.awaitSenders(ctx) && p.recorder.awaited.count.Load() > 0 {
		time.Sleep(min(moment, time.Until(deadline)/2))
	}
}

// ignoresSpans reports whether the provider has stopped telling its processors of spans, as newer SDKs
// do when their Shutdown begins. A flush with no time fails only if there is a processor to flush.
func (o *outlet) ignoresSpans() bool {
	provider, ok := o.provider.(shutdown.Provider)
	if !ok || !o.closing.Load() {
		return false
	}
	done, cancel := context.WithCancel(context.Background())
	cancel()
	return provider.ForceFlush(done) == nil
}

var ignoredSpansWarning diag.Once

func warnOfIgnoredSpans() {
	ignoredSpansWarning.Warnf("this OpenTelemetry SDK takes no spans once Shutdown has begun, so the flight recorder lost some that it wanted; " +
		"shut the provider down with bridge.Mirror(provider).Shutdown")
}
