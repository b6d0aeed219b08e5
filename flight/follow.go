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
	// shown says that it has had its snapshot for running past the decision's time.
	shown bool
	// links leads from its ranges to the batches that served them and have no ids until they are made.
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
	return r.rare != nil && r.rare.decision != nil && r.outlet.recorder.uptime() >= r.rare.decision.until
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
	return r.stage != gone && !r.letGo && (r.rare == nil || r.rare.lateWork < maxRanges) && (!r.kept || !r.isPastLinger())
}

// addFollower needs both requests locked.
func (r *request) addFollower(f follower) {
	more, theirs := r.more(), f.more()
	if f.isBatch {
		more.batches++
	} else {
		more.lateWork++
	}
	if !r.kept {
		more.followers = append(more.followers, f)
		theirs.leaders++
	} else {
		theirs.decision = cmp.Or(theirs.decision, more.decision)
	}
}

// leadFollowers has the followers of a request that was just kept sent too.
func (r *request) leadFollowers() {
	more := r.rare
	followers, d := more.followers, more.decision
	more.followers = nil
	for _, f := range followers {
		f.mu.Lock()
		if root := &f.root().Value; f.isBatch && root.notes != nil && root.span == [8]byte{} {
			if more.links == nil {
				more.links = map[tree.Ref][]*madeSpan{}
			}
			more.links[f.under] = append(more.links[f.under], root.notes.made)
		}
		f.mu.Unlock()
		r.afterUnlock(func() { f.hearFromLeader(d) })
	}
}

// dismissFollowers tells them that the request will not be sent.
func (r *request) dismissFollowers() {
	for _, f := range r.rare.followers {
		r.afterUnlock(func() { f.hearFromLeader(nil) })
	}
	r.rare.followers = nil
}

// hearFromLeader takes one leader's decision, or nil if that was not kept.
func (r *request) hearFromLeader(d *decision) {
	r.mu.Lock()
	defer r.unlock()
	more := r.rare
	more.leaders--
	more.decision = cmp.Or(more.decision, d)
	switch {
	case r.stage == running && r.kind == lateRegion && more.decision == nil && more.leaders == 0:
		r.free()
	case r.stage != judged || r.kept:
	case more.decision != nil:
		r.keep()
	case more.leaders == 0:
		r.free()
	}
}

// marksWithBatches returns the request's marks, and those of the batches that served it.
func (r *request) marksWithBatches(depth int) marks {
	m := r.marks
	if r.rare == nil || depth == 0 {
		return m
	}
	for _, f := range r.rare.followers {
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

// beginAfter is [newRequest] for a range whose parent is at that place, which may be the zero
// place. If not, its request is no longer running, and is locked; beginAfter unlocks it.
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

// gainVerdict is for a request that now holds more than regions.
func (r *request) gainVerdict() {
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
		r.leaveWayTo(i, to[i])
		order = append(order, i)
	}
	for _, i := range slices.Backward(order) {
		r.tree.Remove(i)
	}
	if more := r.rare; more != nil {
		more.followers = slices.DeleteFunc(more.followers, func(f follower) bool {
			at, moved := more.moved[f.under]
			if moved {
				theirs := at.request.more()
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
		to.overdraw(chunkBytes)
		to.grow()
	}
	ref, copied := to.tree.Add(above.ref.Index, n.Start+shift)
	if copied.Failed = n.Failed; n.Ended() {
		to.tree.End(ref.Index, n.End+shift)
	}
	if n.Value.held != nil || n.Value.bytes() > 0 {
		to.gainVerdict()
	}
	r.moveEntry(i, place{to, ref})
	return place{to, ref}
}

// moveEntry takes a node's value, and its bytes, to another request.
func (r *request) moveEntry(i int32, to place) {
	e := r.tree.At(i).Value
	to.request.tree.At(to.ref.Index).Value = e
	r.refund(e.bytes())
	to.request.overdraw(e.bytes())
}

// leaveWayTo lets those who know a node by its place here find it where it has gone.
func (r *request) leaveWayTo(i int32, to place) {
	more := r.more()
	if more.moved == nil {
		more.moved = map[tree.Ref]place{}
	}
	more.moved[r.tree.RefOf(i)] = to
	if stays := more.looks.Take(why.In(r.tree.RefOf(i))); len(stays) > 0 {
		to.request.more().looks.Put(stays, to.ref, r.origin.Sub(to.request.origin))
	}
}
