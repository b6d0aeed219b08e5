package flight

import (
	"context"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// maxCopied caps the ranges of a request and its followers that are copied. Further followers are only their roots.
const maxCopied = 50_000

// copier copies a request, with its followers under the ranges that they belong to. It implements keep.Ranges.
type copier struct {
	request *request
	// withNotes asks for what a snapshot needs of fine ranges.
	withNotes bool
	last      *requestCopy
}

// requestCopy has a source for each of its ranges.
type requestCopy struct {
	tree.Flat
	sources []source
	// stays is set by [copier.addWhy].
	stays []rowStay
	// partial says that the request had been evicted, or was gone.
	partial bool
}

// source is what a range was copied from.
type source struct {
	place
	// span and outlet are set for a span that is held, and label for a range with no span.
	span      sdktrace.ReadOnlySpan
	outlet    *outlet
	label     *engine.Label
	notes     *notes
	ctx       context.Context
	goroutine goroutine.Handle
}

func (c *copier) Flatten(shortest time.Duration) *tree.Flat {
	r := c.request
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.tree.Len()
	c.last = &requestCopy{Flat: tree.Flat{Ranges: make([]tree.Range, 0, n)}, sources: make([]source, 0, n), partial: r.evicted || r.stage == gone}
	c.add(r, 0, shortest, r.age(), map[*request]bool{})
	return &c.last.Flat
}

// add copies a locked request under the range at index parent. now is in the first request's time.
func (c *copier) add(r *request, parent int32, shortest, now time.Duration, seen map[*request]bool) {
	into, shift := c.last, r.origin.Sub(c.request.origin)
	var rows map[tree.Ref]int32
	if r.extra != nil && len(r.extra.followers) > 0 {
		rows = make(map[tree.Ref]int32, len(r.extra.followers))
		for _, f := range r.extra.followers {
			rows[f.under] = -1
		}
	}
	root, first := r.root(), len(into.Ranges)
	onlyRoot := r != c.request && (root.Ended() && root.End < shortest || len(into.Ranges) > maxCopied)
	r.tree.AppendTo(&into.Flat, parent, now-shift, shift, func(ref tree.Ref, n *node) bool {
		if _, wanted := rows[ref]; wanted {
			rows[ref] = int32(len(into.sources))
		}
		into.sources = append(into.sources, c.sourceOf(place{r, ref}, &n.Value, &into.Ranges[len(into.sources)]))
		if onlyRoot {
			into.Ranges[len(into.Ranges)-1].Dropped = n.End
		}
		return !onlyRoot
	})
	defer c.addActivities(r, first) // work that has outlived its parent is among the followers
	if rows == nil || onlyRoot {
		return
	}
	for _, f := range r.extra.followers {
		if under := rows[f.under]; under >= 0 && !seen[f.request] {
			seen[f.request] = true
			c.addFollower(f, under, shortest, now, seen)
		}
	}
}

func (c *copier) addFollower(f follower, under int32, shortest, now time.Duration, seen map[*request]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if first := len(c.last.Ranges); f.stage != gone {
		c.add(f.request, under, shortest, now, seen)
		c.last.Ranges[first].Awaited = c.last.Ranges[first].Awaited || f.isBatch
	}
}

func (c *copier) sourceOf(at place, e *entry, row *tree.Range) source {
	s := source{place: at, label: e.label, ctx: e.ctx, goroutine: e.goroutine}
	row.Spawned = len(c.last.sources) > 0 && c.last.sources[row.Parent].goroutine != e.goroutine
	if e.label != nil {
		row.Name = e.name()
		if c.withNotes && e.notes != nil {
			noted := *e.notes
			s.notes = &noted
		}
	} else if h := e.held.best(); h != nil {
		s.span, s.outlet, row.Awaited = h.span, h.outlet, e.held.isHop
		if h.state == spanOpen && (c.withNotes || s.span.SpanKind() == trace.SpanKindClient) {
			s.span = sdkspan.Peek(s.span)
		}
		row.Key = keyOfSpan(s.span)
	}
	return s
}

// keyOfSpan tells client spans apart by whom they called.
func keyOfSpan(s sdktrace.ReadOnlySpan) tree.Key {
	key := tree.Key{Name: s.Name()}
	if s.SpanKind() != trace.SpanKindClient {
		return key
	}
	list := s.Attributes()
	key.Peer = keep.PeerOf(func(wanted string) string {
		for i := range list {
			if string(list[i].Key) == wanted {
				return attrs.Text(list[i].Value)
			}
		}
		return ""
	})
	return key
}
