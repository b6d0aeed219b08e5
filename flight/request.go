package flight

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// stage is where a request is in its life. lifecycle.go has every move.
type stage uint8

const (
	// running lasts until the root ends.
	running stage = iota
	// judging is the moment in which the verdict is made. From here on, new work is a request of its own.
	judging
	// judged is the wait for the sender or, if it was not kept, for a request that it may yet follow.
	judged
	// lingering comes after it was sent. Its ids stay known, so that late work can follow it.
	lingering
	gone
)

// kind is what a request's root is.
type kind uint8

const (
	// ordinary is the only kind that has a verdict of its own. The others are sent if they follow a kept request.
	ordinary kind = iota
	batch
	// lateRegion has outlived its request, and holds only regions. Those cannot fail, and may never end.
	lateRegion
)

// request is what is held of a local root and all that is under it, or of a batch. Users' spans
// refer to it for as long as they live, so it is never reused; its tree's storage is.
type request struct {
	// outlet is the root's.
	outlet *outlet
	links  listLinks
	// origin is the root's start, from which the tree's times count. If that is on the monotonic
	// clock, originUptime is its place there, and ticks can be used.
	origin       time.Time
	originUptime time.Duration
	usesTicks    bool
	// inOtherBubble says that it goes by a synctest bubble's time, which its recorder cannot read.
	inOtherBubble bool
	// generation counts how often this work has outlived a root, and become a request of its own.
	generation uint8
	// isWatched says that it is on one of the watchdog's lists.
	isWatched atomic.Bool
	firstName string
	// caller is what its caller has allowed it.
	caller keep.Allowance
	// firstSpan saves an allocation for a root that is a span.
	firstSpan heldSpan

	mu    sync.Mutex
	stage stage
	kind  kind
	// kept says that it was handed to the sender.
	kept bool
	// evicted says that all but its root was given up, for lack of memory.
	evicted bool
	// limits is looked up at its first outgoing call after each tick, which sets hasLimits.
	hasLimits bool
	limits    keep.Limits
	marks
	// ctx is the context in which the root was started.
	ctx  context.Context
	tree tree.Tree[entry]
	account
	tickState
	// released lists the spans whose processors must be given them once mu is unlocked.
	released *heldSpan
	// extra is nil for most requests. Use [request.extras].
	extra *requestExtras
}

// marks say whether the request failed or was given to [Keep], and markedAt is its age when either first
// happened.
type marks struct {
	failed, byHand bool
	markedAt       time.Duration
}

// requestExtras is the part of a request that most do without.
type requestExtras struct {
	following
	// moved says where the ranges went that became requests of their own.
	moved map[tree.Ref]place
	// reasons is nil unless it was kept by a verdict of its own.
	reasons *reasons
	// cut is set if the root is being ended by force.
	cut *cut
	// afterUnlock is work that must wait until the request's lock is free.
	afterUnlock []func()
	watch       keep.Watch
	dropped     drops
	// looks is what the watchdog has seen, for which looksBytes were charged.
	looks      why.Log
	looksBytes int
}

func (r *request) extras() *requestExtras {
	if r.extra == nil {
		r.extra = &requestExtras{}
	}
	return r.extra
}

// entry is one range: a span of the SDK's, or else a region or a fine range.
type entry struct {
	held *heldSpan
	// label is set for a range with no span. notes is nil for most regions.
	label *engine.Label
	notes *notes
	// span is the id of its own span, or else of the nearest one above.
	span [8]byte
	// ctx is the context in which it began, which a span made for it is started with.
	ctx context.Context
	// goroutine is the one on which it began.
	goroutine goroutine.Handle
}

type node = tree.Node[entry]

// place is where a range is held. The zero place is nowhere.
type place struct {
	request *request
	ref     tree.Ref
}

// lock locks the request that holds the range now, and returns its place there. n is nil if it
// is no longer held.
func (p place) lock() (now place, n *node) {
	for {
		r := p.request
		r.mu.Lock()
		if r.stage != gone {
			n = r.tree.Find(p.ref)
		}
		if n != nil || r.extra == nil || r.extra.moved[p.ref].request == nil {
			return p, n
		}
		p = r.extra.moved[p.ref]
		r.mu.Unlock()
	}
}

// unlock unlocks the request, and then does the work that was put off because it runs the user's code.
func (r *request) unlock() {
	if r.released == nil && (r.extra == nil || r.extra.afterUnlock == nil) {
		r.mu.Unlock()
	} else {
		r.unlockAndRelease()
	}
}

func (r *request) unlockAndRelease() {
	spans, work := r.released, ([]func())(nil)
	r.released = nil
	if r.extra != nil {
		work, r.extra.afterUnlock = r.extra.afterUnlock, nil
	}
	r.mu.Unlock()
	for spans != nil {
		recoverPanic(func() {
			for spans != nil {
				h := spans
				s := h.span
				spans, h.nextReleased, h.span = h.nextReleased, nil, nil
				h.outlet.sendUnchanged(s)
			}
		})
	}
	for _, do := range work {
		do()
	}
}

func (r *request) afterUnlock(do func()) { r.extras().afterUnlock = append(r.extras().afterUnlock, do) }

// newRequest returns a running request with an empty root, locked. It returns nil if there is no room.
func newRequest(ctx context.Context, o *outlet, name string, start time.Time) *request {
	if o.closing.Load() {
		return nil
	}
	r := &request{outlet: o, ctx: ctx, firstName: names.Prefix(name, names.MaxBytes), origin: start}
	if !r.charge(requestBytes + openSpanBytes) {
		countAbandoned()
		return nil
	}
	if r.originUptime, r.usesTicks = clock.Uptime(start); !r.usesTicks && o.recorder.usesTicks {
		r.inOtherBubble = isInBubble()
	}
	r.mu.Lock()
	o.recorder.requests.add(r)
	if !r.inOtherBubble {
		o.recorder.watchdog.wake()
	}
	return r
}

// isInBubble reports whether the calling goroutine is in a synctest bubble.
func isInBubble() bool {
	_, monotonic := clock.Uptime(time.Now())
	return !monotonic
}

func (r *request) root() *node { return r.tree.At(tree.Root) }

// name returns what the root is called now.
func (r *request) name() string {
	root := &r.root().Value
	if root.held == nil {
		return root.name()
	}
	if s := root.held.best(); s != nil {
		return s.span.Name()
	}
	return r.firstName
}

// age returns the present, in the tree's time.
func (r *request) age() time.Duration { return r.outlet.recorder.now().Sub(r.origin) }

// timeOf converts a tick that was just read. A request in a synctest bubble goes by the bubble's time.
func (r *request) timeOf(tick clock.Tick) time.Duration {
	if r.usesTicks {
		return tick.Uptime() - r.originUptime
	}
	return r.age()
}

// mark sets one of the request's marks.
func (r *request) mark(which *bool) {
	if !r.failed && !r.byHand {
		r.markedAt = r.age()
	}
	*which = true
}
