package flight

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
)

// A batch, and work that outlives its root, are held as requests of their own. Each is a
// follower of the requests that it belongs with, and is sent if any of those leaders is kept.
// A leader's lock is taken before a follower's.

const (
	// maxBatches caps the batches of one request. Later ones count as dropped ranges.
	maxBatches = 1000
	// maxBatchDepth is how far batches that serve batches are followed.
	maxBatchDepth = 3
	// maxGenerations caps how often one range moves, which keeps a deep tree that ends from the top down linear.
	maxGenerations = 8
)

// following is a request's ties to others.
type following struct {
	// followers wait for this request's verdict, and leaders counts the verdicts that it waits for.
	followers []follower
	leaders   int
	// batches and lateWork count the followers that it has ever had.
	batches, lateWork int
	// decision is set once it is to be sent.
	decision *decision
	// hadSnapshot says that it ran past decision.until, and a snapshot was sent for that reason.
	hadSnapshot bool
	// links maps a range to the batches that served it and have no span yet. The links are added when those are
	// made.
	links map[tree.Ref][]*madeSpan
}

// decision is that a request is sent. Its followers share it.
type decision struct {
	rule string
	// until is when late work stops following, by the recorder's uptime.
	until time.Duration
	// abandoned says that a shutdown has counted it.
	abandoned atomic.Bool
}

// isPastLinger reports whether the request is to be sent, by a decision whose time is over.
func (r *request) isPastLinger() bool {
	return r.extra != nil && r.extra.decision != nil && r.outlet.recorder.uptime() >= r.extra.decision.until
}

type follower struct {
	*request
	// under is the leader's range that it belongs under.
	under tree.Ref
	// isBatch says that the range waited for it.
	isBatch bool
}

// canBeFollowed reports whether late work that begins now could be sent with r.
func (r *request) canBeFollowed() bool {
	return r.stage != gone && !r.evicted && (r.extra == nil || r.extra.lateWork < maxRanges) && (!r.kept || !r.isPastLinger())
}

// addFollower needs both requests locked.
func (r *request) addFollower(f follower) {
	extra, theirs := r.extras(), f.extras()
	if f.isBatch {
		extra.batches++
	} else {
		extra.lateWork++
	}
	if !r.kept {
		extra.followers = append(extra.followers, f)
		theirs.leaders++
	} else {
		theirs.decision = cmp.Or(theirs.decision, extra.decision)
	}
}

// keepFollowers passes the decision of a request that was just kept on to its followers.
func (r *request) keepFollowers() {
	extra := r.extra
	followers, d := extra.followers, extra.decision
	extra.followers = nil
	for _, f := range followers {
		f.mu.Lock()
		if root := &f.root().Value; f.isBatch && root.notes != nil && root.span == [8]byte{} {
			if extra.links == nil {
				extra.links = map[tree.Ref][]*madeSpan{}
			}
			extra.links[f.under] = append(extra.links[f.under], root.notes.made)
		}
		f.mu.Unlock()
		r.afterUnlock(func() { f.onLeaderVerdict(d) })
	}
}

// dismissFollowers tells them that the request will not be sent.
func (r *request) dismissFollowers() {
	for _, f := range r.extra.followers {
		r.afterUnlock(func() { f.onLeaderVerdict(nil) })
	}
	r.extra.followers = nil
}

// onLeaderVerdict takes one leader's decision, or nil if that was not kept.
func (r *request) onLeaderVerdict(d *decision) {
	r.mu.Lock()
	defer r.unlock()
	extra := r.extra
	extra.leaders--
	extra.decision = cmp.Or(extra.decision, d)
	switch {
	case r.stage == running && r.kind == lateRegion && extra.decision == nil && extra.leaders == 0:
		r.free()
	case r.stage != judged || r.kept:
	case extra.decision != nil:
		r.keep()
	case extra.leaders == 0:
		r.free()
	}
}

// marksWithBatches returns the request's marks, and those of the batches that served it.
func (r *request) marksWithBatches(depth int) marks {
	m := r.marks
	if r.extra == nil || depth == 0 {
		return m
	}
	for _, f := range r.extra.followers {
		if !f.isBatch {
			continue
		}
		f.mu.Lock()
		theirs := f.marksWithBatches(depth - 1)
		f.mu.Unlock()
		if !m.failed && !m.byHand {
			m.markedAt = theirs.markedAt + f.origin.Sub(r.origin)
		}
		m.failed, m.byHand = m.failed || theirs.failed, m.byHand || theirs.byHand
	}
	return m
}

// beginAfter is [newRequest] for a range that has no running request to join. at is the zero place, or its
// parent's place in a request that has ended. That request is locked, and beginAfter unlocks it.
func beginAfter(ctx context.Context, at place, o *outlet, name string, start time.Time) *request {
	r := newRequest(ctx, o, name, start)
	if earlier := at.request; earlier != nil {
		if r != nil && earlier.canBeFollowed() {
			r.generation = min(earlier.generation+1, maxGenerations)
			earlier.addFollower(follower{request: r, under: at.ref})
		}
		earlier.mu.Unlock()
	}
	return r
}

// makeOrdinary gives a lateRegion request a verdict of its own. Call it when that gains a range that is no
// region.
func (r *request) makeOrdinary() {
	if r.kind == lateRegion {
		r.kind = ordinary
	}
}

// splitOffOpenWork makes a request of each open range whose ancestors have all ended.
func (r *request) splitOffOpenWork() {
	if r.generation == maxGenerations {
		return
	}
	var order []int32
	to := map[int32]place{}
	for i, n := range r.tree.ParentsFirst {
		above, inside := to[n.Parent()]
		switch {
		case inside:
			to[i] = r.moveUnder(above, i)
		case n.Ended():
			continue
		default:
			head := r.moveToOwnRequest(i)
			if head == nil {
				continue
			}
			defer head.mu.Unlock()
			r.addFollower(follower{request: head, under: r.tree.RefOf(n.Parent())})
			to[i] = place{request: head}
		}
		r.recordMove(i, to[i])
		order = append(order, i)
	}
	for _, i := range slices.Backward(order) {
		r.tree.Remove(i)
	}
	if extra := r.extra; extra != nil {
		extra.followers = slices.DeleteFunc(extra.followers, func(f follower) bool {
			at, moved := extra.moved[f.under]
			if moved {
				theirs := at.request.extras()
				theirs.followers = append(theirs.followers, follower{f.request, at.ref, f.isBatch})
			}
			return moved
		})
	}
}

// moveToOwnRequest makes an open node the root of a new request, which it returns locked, or
// nil if there is no room. The caller then removes the node.
func (r *request) moveToOwnRequest(i int32) *request {
	var o *outlet
	n, name := r.tree.At(i), ""
	if h := n.Value.held; h == nil {
		o, name = r.madeFor(i).outlet, n.Value.name()
	} else if o = h.outlet; h.span != nil {
		name = h.span.Name()
	}
	head := newRequest(n.Value.ctx, o, name, r.origin.Add(n.Start))
	if head == nil {
		return nil
	}
	head.generation = r.generation + 1
	head.chargeAnyway(leftBehindBytes)
	if n.Value.held == nil && n.Value.notes.bytes == 0 {
		head.kind = lateRegion
	}
	r.moveEntry(i, place{request: head})
	return head
}

// moveUnder copies a node to a follower that is being built.
func (r *request) moveUnder(above place, i int32) place {
	to, n := above.request, r.tree.At(i)
	shift := r.origin.Sub(to.origin)
	if to.tree.Full() {
		to.chargeAnyway(chunkBytes)
		to.grow()
	}
	ref, copied := to.tree.Add(above.ref.Index, n.Start+shift)
	if copied.Failed = n.Failed; n.Ended() {
		to.tree.End(ref.Index, n.End+shift)
	}
	if n.Value.held != nil || n.Value.bytes() > 0 {
		to.makeOrdinary()
	}
	r.moveEntry(i, place{to, ref})
	return place{to, ref}
}

// moveEntry takes a node's value, and its bytes, to another request.
func (r *request) moveEntry(i int32, to place) {
	e := r.tree.At(i).Value
	to.request.tree.At(to.ref.Index).Value = e
	r.refund(e.bytes())
	to.request.chargeAnyway(e.bytes())
}

// recordMove notes where a node has moved to, so that [place.lock] still finds it by its old place.
func (r *request) recordMove(i int32, to place) {
	extra := r.extras()
	if extra.moved == nil {
		extra.moved = map[tree.Ref]place{}
	}
	extra.moved[r.tree.RefOf(i)] = to
	if stays := extra.looks.Take(why.In(r.tree.RefOf(i))); len(stays) > 0 {
		to.request.extras().looks.Put(stays, to.ref, r.origin.Sub(to.request.origin))
	}
}
