package flight

import (
	"sync"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// maxAwaited caps the ends that are waited for. A filter in front of our processor never passes them on.
const maxAwaited = 10_000

// endedSpan is a span as one processor was given it. Others in front of that one may have rewritten it.
type endedSpan struct {
	to   *processor
	span sdktrace.ReadOnlySpan
}

// awaitedEnd is the end of a span that no request holds: a made span, or one that was withheld until its
// request had been sent.
type awaitedEnd struct {
	// left counts the processors that have yet to see the end.
	left atomic.Int32
	// until is the uptime at which it is given up.
	until time.Duration

	mu sync.Mutex
	// ended has the ends that came before it was taken. Later ones are sent with what kept has, or as they are if that is nil.
	ended []endedSpan
	taken bool
	kept  *additions
}

// additions is what a kept span gains. reasons may be nil.
type additions struct {
	reasons *reasons
	links   []sdktrace.Link
}

func (e *awaitedEnd) soFar() []endedSpan {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.ended
}

// take returns the ends so far, and says what becomes of later ones.
func (e *awaitedEnd) take(kept *additions) []endedSpan {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.taken, e.kept = true, kept
	return e.ended
}

// arrive reports whether the end has been dealt with.
func (e *awaitedEnd) arrive(p *processor, s sdktrace.ReadOnlySpan) bool {
	e.mu.Lock()
	taken, kept := e.taken, e.kept
	if !taken {
		e.ended = append(e.ended, endedSpan{p, s})
	}
	e.mu.Unlock()
	if !taken || kept == nil || s.SpanContext().IsSampled() {
		return !taken
	}
	send := func() { p.sender.sendEnded(endedSpan{p, s}, kept) }
	added := p.sender.add(&job{do: send, isPart: true, bytes: sdkspan.Size(s), processors: []*processor{p}})
	if !added {
		diag.Flight.DroppedRanges.Add(1)
	}
	return added
}

// awaitedEnds finds them by the span's ids. When count is 0, OnEnd skips the look-up.
type awaitedEnds struct {
	byKey sync.Map
	count atomic.Int32
}

// await has an end waited for, while end runs and then for as long as a processor has yet to see it.
func (rec *recorder) await(key spanKey, e *awaitedEnd, end func()) {
	all := &rec.awaited
	e.until = rec.uptime() + mayComeWithin
	e.left.Add(1)
	all.count.Add(1)
	if _, replaced := all.byKey.Swap(key, e); replaced { // an id generator has repeated itself
		all.count.Add(-1)
	}
	end()
	if e.left.Add(-1) <= 0 || all.count.Load() > maxAwaited {
		all.remove(key)
	}
}

// arrive reports whether s was awaited, and has been dealt with.
func (all *awaitedEnds) arrive(p *processor, key spanKey, s sdktrace.ReadOnlySpan) bool {
	if all.count.Load() == 0 {
		return false
	}
	found, _ := all.byKey.Load(key)
	e, awaited := found.(*awaitedEnd)
	if !awaited {
		return false
	}
	if e.left.Add(-1) <= 0 {
		all.remove(key)
	}
	return e.arrive(p, s)
}

func (all *awaitedEnds) remove(key any) {
	if _, found := all.byKey.LoadAndDelete(key); found {
		all.count.Add(-1)
	}
}

func (all *awaitedEnds) expire(now time.Duration) {
	for key, value := range all.byKey.Range {
		if e, _ := value.(*awaitedEnd); now > e.until {
			all.remove(key)
		}
	}
}
