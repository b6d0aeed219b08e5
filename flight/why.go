package flight

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/flight/internal/holdup"
	"github.com/rangebridge/rangebridge/flight/internal/site"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// rowStay is a stay, in a copy's time, with the row of its range there.
type rowStay struct {
	why.Stay
	row int32
}

// addWhy completes a verdict on the last copy. Hold no lock.
func (c *copier) addWhy(v *keep.Verdict) {
	w := c.request.outlet.recorder.watchdog
	if w == nil || v.Rule == "" || v.Lost <= 0 || c.last.partial {
		return
	}
	rows := c.last.Ranges
	known := why.Case{Window: v.Window, Lost: v.Lost, Holdups: w.holdups.During(c.request.origin, v.Window)}
	if found := v.Culprit; found != nil {
		known.Self, known.UsualSelf, known.Open = found.Self, found.UsualSelf, rows[found.Range].Open
		if known.Open {
			at, _ := c.last.sources[found.Range].lock()
			at.request.unlock()
			at.request.confirm(w)
		}
	}
	c.gatherStays()
	for _, s := range c.last.stays {
		if c.last.bearsOn(v, s) {
			known.Stays = append(known.Stays, s.Stay)
		}
	}
	v.SetWhy(known.Answer())
}

// bearsOn reports whether a stay was in the culprit's self time or, with no culprit, in anyone's.
func (c *requestCopy) bearsOn(v *keep.Verdict, s rowStay) bool {
	found := v.Culprit
	switch {
	case found == nil:
		return !s.HasChild
	case int(s.row) == found.Range: // a child that it does not wait for may be open
		return !s.HasChild || s.To >= found.Gap.From && s.From <= found.Gap.To
	default:
		return !s.HasChild && s.row != 0 && found.Range != 0 && c.Ranges[s.row].Key == c.Ranges[found.Range].Key
	}
}

// confirm looks at a request that hangs until it is sure where. In a crowd the watchdog may never have.
func (r *request) confirm(w *watchdog) {
	r.mu.Lock()
	targets := r.targets()
	r.mu.Unlock()
	began := time.Now()
	for i := 0; i < why.EnoughLooks && w.mayConfirm(0); i++ {
		if i > 0 {
			time.Sleep(time.Millisecond)
		}
		if stayed, _ := r.lookAt(w, targets, holdup.CPU()); stayed > 0 {
			break
		}
	}
	w.mayConfirm(time.Since(began))
}

// gatherStays copies what was seen of the last copy's ranges.
func (c *copier) gatherStays() {
	copied := c.last
	rows, requests := make(map[place]int32, len(copied.sources)), map[*request]bool{}
	for i := range copied.sources {
		rows[copied.sources[i].place], requests[copied.sources[i].request] = int32(i), true
	}
	for r := range requests {
		r.mu.Lock()
		for _, s := range r.trustedStays() {
			if row, found := rows[place{r, s.Range}]; found {
				copied.stays = append(copied.stays, rowStay{s.Shift(r.origin.Sub(c.request.origin)), row})
			}
		}
		r.mu.Unlock()
	}
	slices.SortStableFunc(copied.stays, func(a, b rowStay) int { return cmp.Compare(a.From, b.From) })
}

// A look shows the goroutine that began a range, which may have handed the work to another. So what
// was seen of a range is given up if it ends elsewhere, or while it is open if that goroutine has
// since begun another request.

// lastRoots has when each goroutine last began a request, in microseconds of uptime, above the 16
// bits of its tag. One goroutine may take the place of another.
var lastRoots [1 << 12]atomic.Int64

func lastRootOf(g goroutine.Handle) *atomic.Int64 { return &lastRoots[g.ID().Hash(12)] }

func (r *request) noteRootOn(g goroutine.Handle) {
	if r.usesTicks {
		lastRootOf(g).Store(r.originUptime.Microseconds()<<16 | int64(g.Tag()))
	}
}

// trustedStays needs the request locked.
func (r *request) trustedStays() []*why.Stay {
	if r.rare == nil || r.stage == gone || len(r.rare.looks.Stays) == 0 {
		return nil
	}
	for _, n := range r.tree.Open {
		g := n.Value.goroutine
		if last := lastRootOf(g).Load(); r.usesTicks && uint16(last) == g.Tag() && last>>16 > (r.originUptime+n.Start).Microseconds() {
			r.rare.looks.Forget(uint64(g), n.Start)
		}
	}
	return r.rare.looks.Stays
}

// checkGoroutine is for a range that is ending on the calling goroutine. If it began on another,
// that one was in the range's parent, or in none. The request is locked.
func (r *request) checkGoroutine(ref tree.Ref, n *node) {
	if r.rare == nil || r.rare.cut != nil || len(r.rare.looks.Stays) == 0 || n.Value.goroutine == goroutine.CurrentHandle() {
		return
	}
	stays := r.rare.looks.Take(ref)
	if ref.Index != tree.Root && r.tree.At(n.Parent()).Value.goroutine == n.Value.goroutine {
		for _, s := range stays {
			s.HasChild = true
		}
		r.rare.looks.Put(stays, r.tree.RefOf(n.Parent()), 0)
	}
}

// maxInferred caps the inferred spans of one request. The longest are sent.
const maxInferred = 32

// appendInferred adds a span for each run of looks that agree. under returns a span of the
// recorder's below that row, or nil.
func appendInferred(ranges []outgoing, stays []rowStay, origin time.Time, under func(row int32) *madeSpan) []outgoing {
	stays = slices.DeleteFunc(slices.Clone(stays), func(s rowStay) bool { return s.Looks < why.EnoughLooks })
	slices.SortStableFunc(stays, func(a, b rowStay) int { return cmp.Compare(b.Length(), a.Length()) })
	for _, s := range stays[:min(len(stays), maxInferred)] {
		m, parent := under(s.row), &ranges[s.row]
		if m == nil {
			continue
		}
		start := min(max(s.From, parent.start), parent.end)
		list := []attribute.KeyValue{attribute.Bool("rangebridge.inferred", true), why.CauseKey.String(string(s.Cause))}
		if s.At != "" {
			list = append(list, why.AtKey.String(s.At))
		}
		m.domain, m.name, m.start, m.options = engine.OwnDomain, s.Name, origin.Add(start), []trace.SpanStartOption{trace.WithAttributes(list...)}
		o := outgoing{parent: s.row, start: start, end: max(start, min(s.To, parent.end)), made: m}
		if len(s.Stack) > 0 {
			o.say = func(span trace.Span) {
				span.SetAttributes(attribute.String("code.stacktrace", site.StackTrace(s.Site)))
			}
		}
		ranges = append(ranges, o)
	}
	return ranges
}
