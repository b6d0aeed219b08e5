package flight

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/flight/internal/site"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// addActivities adds what the looks at r show to the rows from first on, which is that of its root. r is locked.
func (c *copier) addActivities(r *request, first int) {
	w := r.outlet.recorder.watchdog
	if w == nil || w.looker.Load() == nil {
		return
	}
	byGoroutine, byRange := r.groupStays()
	shift := c.request.origin.Sub(r.origin)
	for i := first; i < len(c.last.Ranges); i++ {
		row, own := &c.last.Ranges[i], &c.last.sources[i]
		if own.request == r {
			row.Itself = why.Itself(byRange[own.ref])
		}
		parent, above := &c.last.Ranges[row.Parent], &c.last.sources[row.Parent]
		if row.Awaited || above.request != r {
			continue
		}
		inside := why.Stretch{From: row.Start, To: min(row.End, parent.End)}.Shift(shift)
		// The goroutines of a client library do the work of the call that waits.
		if row.Spawned && (above.span == nil || above.span.SpanKind() != trace.SpanKindClient) {
			row.Beside = why.Beside(inside, byGoroutine[above.goroutine], byGoroutine[own.goroutine])
		}
		if row.Beside == tree.Unclear && w.diversions.sawDuring(r) {
			row.Beside = tree.Diverted
		}
		if i == first || own.request != r || !mayBeLeftOpen(own.span) {
			continue
		}
		switch did := why.BesideOwnCall(inside, byGoroutine[own.goroutine]); {
		case did == tree.Occupied && !row.Spawned: // a goroutine of its own may have no other range to take the blame
			row.Beside = did
		case did >= tree.Diverted, did == tree.Unclear && w.leftCalls.sawDuring(r):
			row.Beside = max(row.Beside, tree.Diverted)
		}
	}
}

// mayBeLeftOpen reports whether the goroutine that began a span may go on while that is open. s may be nil.
func mayBeLeftOpen(s sdktrace.ReadOnlySpan) bool {
	return s != nil && s.SpanKind() == trace.SpanKindClient && site.LeavesCallsOpen(s.InstrumentationScope().Name)
}

// groupStays returns nil maps for a request that was never looked at. The request is locked.
func (r *request) groupStays() (byGoroutine map[goroutine.Handle][]*why.Stay, byRange map[tree.Ref][]*why.Stay) {
	if r.extra == nil || len(r.extra.looks.Stays) == 0 {
		return nil, nil
	}
	byGoroutine, byRange = map[goroutine.Handle][]*why.Stay{}, map[tree.Ref][]*why.Stay{}
	for _, s := range r.extra.looks.Stays {
		if n := r.tree.Find(s.Range); n != nil {
			byGoroutine[n.Value.goroutine] = append(byGoroutine[n.Value.goroutine], s)
			byRange[s.Range] = append(byRange[s.Range], s)
		}
	}
	return byGoroutine, byRange
}

// diversions has, by a hash of a request's name, the uptime at which a range of such a request was last
// seen to do something else than wait for its child. In a crowd, that speaks for those that get no look.
type diversions [1 << 8]atomic.Int64

var diversionSeed = maphash.MakeSeed()

func (d *diversions) of(r *request) *atomic.Int64 {
	return &d[maphash.String(diversionSeed, r.name())%uint64(len(d))]
}

// note takes in the latest looks at a locked request.
func (d *diversions) note(r *request) {
	for s := range r.extra.looks.Diverted {
		// The goroutines of a client library do the work of the call that waits.
		if h := r.tree.At(s.Range.Index).Value.held.best(); h == nil || h.span.SpanKind() != trace.SpanKindClient {
			d.add(r)
		}
	}
}

func (d *diversions) add(r *request) { d.of(r).Store(int64(r.outlet.recorder.uptime())) }

// sawDuring reports whether there was one since a locked request of that name began.
func (d *diversions) sawDuring(r *request) bool {
	at := time.Duration(d.of(r).Load())
	return at > 0 && at > r.outlet.recorder.uptime()-r.age()
}
