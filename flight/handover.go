package flight

import (
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// The watchdog looks at the goroutine that began a range, but that one may have handed the work to another. So
// the looks at a range are discarded if it ends on another goroutine. While it is open, they are discarded if
// its goroutine has since begun a span of another trace, or is idle and ranges of that name are known to be
// handed over.

// lastTraces has the trace of the last span that each goroutine began, above the 16 bits of its tag.
// One goroutine may take the place of another.
var lastTraces [1 << 12]atomic.Uint64

func lastTraceOf(g goroutine.Handle) *atomic.Uint64 { return &lastTraces[g.ID().Hash(12)] }

func markOf(g goroutine.Handle, id *trace.TraceID) uint64 {
	return binary.BigEndian.Uint64(id[8:])<<16 | uint64(g.Tag())
}

func noteSpanOn(g goroutine.Handle, id *trace.TraceID) {
	if last, mark := lastTraceOf(g), markOf(g, id); last.Load() != mark {
		last.Store(mark)
	}
}

// handedOver has a hash of the names of spans that have ended on another goroutine.
var (
	handedOver     [1 << 9]atomic.Uint64
	handedOverSeed = maphash.MakeSeed()
)

func placeOfName(e *entry) (place *atomic.Uint64, hash uint64) {
	if h := e.held.best(); h != nil {
		hash = maphash.String(handedOverSeed, h.span.Name())
	} else if e.label != nil {
		hash = maphash.String(handedOverSeed, e.name())
	}
	return &handedOver[hash%uint64(len(handedOver))], hash
}

// checkGoroutine discards the looks at a range that is ending on another goroutine than it began on. If its
// parent began on that same goroutine, the parent gets them. The request is locked.
func (r *request) checkGoroutine(ref tree.Ref, n *node) {
	if n.Value.goroutine == goroutine.CurrentHandle() || r.extra != nil && r.extra.cut != nil {
		return
	}
	if place, hash := placeOfName(&n.Value); place.Load() != hash {
		place.Store(hash)
	}
	if r.extra == nil {
		return
	}
	stays := r.extra.looks.Take(why.In(ref))
	if ref.Index != tree.Root && r.tree.At(n.Parent()).Value.goroutine == n.Value.goroutine {
		for _, s := range stays {
			s.HasChild = true
		}
		r.extra.looks.Put(stays, r.tree.RefOf(n.Parent()), 0)
	}
}

// trustedStays discards the stays that may show other work than their range's, and returns the rest. The
// request is locked.
func (r *request) trustedStays() []*why.Stay {
	if r.extra == nil || r.stage == gone {
		return nil
	}
	r.extra.looks.Take(func(s *why.Stay) bool {
		n := r.tree.Find(s.Range)
		if n == nil || n.Ended() {
			return n == nil || s.From > n.End // its end reached us late
		}
		g := n.Value.goroutine
		if last := lastTraceOf(g).Load(); n.Value.held != nil && uint16(last) == g.Tag() && last != markOf(g, &n.Value.held.key.trace) {
			return true
		}
		place, hash := placeOfName(&n.Value)
		return place.Load() == hash && (s.Cause == why.Channel || s.Cause == why.Wait || s.Cause == why.Sleep)
	})
	return r.extra.looks.Stays
}
