package flight

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/sdkspan"
)

// The moves of a request's stage are all here:
//
//	running → judging      endRoot
//	judging → judged       conclude
//	judged  → lingering    linger, once the sender is done with it
//	any     → gone         free
//
// Each is called with the request locked.

// lingerFor is how long after a kept request's end its late work is sent with it.
const lingerFor = keep.OverdueAfter

// endRoot ends the request and gives it its verdict. It unlocks the request.
func (r *request) endRoot(at time.Duration) {
	r.tree.End(tree.Root, at)
	r.stage = judging
	if r.tree.HasOpen() {
		r.splitOffOpenWork()
	}
	switch more := r.rare; {
	case more != nil && more.cut != nil:
		r.unlock()
		why := more.cut.copier.explain(more.cut.verdict)
		r.mu.Lock()
		r.conclude(why)
	case r.kind != ordinary, more != nil && more.decision != nil && !r.isPastLinger():
		r.conclude(nil)
	default:
		r.conclude(r.judge())
	}
}

// trial is what the judge is given. It is pooled, as every request needs one.
type trial struct {
	keep.Request
	copier copier
}

var trials = sync.Pool{New: func() any { return new(trial) }}

// judge returns why a request that has ended is kept, or nil. The request is unlocked meanwhile.
func (r *request) judge() *reasons {
	t, _ := trials.Get().(*trial)
	t.copier.request = r
	t.Request = r.describe(r.root().End, &t.copier)
	t.GaveUp = r.wasGivenUpOn()
	r.unlock()
	rec := r.outlet.recorder
	var why *reasons
	if v := rec.judge.Load().Decide(rec.uptime(), &t.Request); v.Rule != "" {
		t.copier.addWhy(&v)
		why = t.copier.explain(v)
	}
	*t = trial{}
	trials.Put(t)
	r.mu.Lock()
	return why
}

// describe returns what the judge needs to know of a request of that length.
func (r *request) describe(length time.Duration, ranges *copier) keep.Request {
	d := keep.Request{Name: r.name(), FirstName: r.firstName, Length: length, ActiveAt: r.activeAt(length), Ranges: ranges, Caller: r.caller}
	if root := r.root().Value.held; root != nil {
		d.Trace = root.key.trace
	}
	m := r.marksWithBatches(maxBatchDepth)
	d.Failed, d.ByHand, d.MarkedAt = m.failed, m.byHand, m.markedAt
	if r.rare != nil {
		d.Watch = r.rare.watch
	}
	return d
}

// conclude acts on the verdict, which is nil if that does not keep it. It unlocks the request.
func (r *request) conclude(why *reasons) {
	defer r.unlock()
	r.stage = judged
	switch more := r.rare; {
	case why != nil:
		more = r.more()
		more.decision, more.reasons = &decision{rule: why.verdict.Rule, until: r.outlet.recorder.uptime() + lingerFor}, why
		r.keep()
	case more != nil && more.decision != nil:
		r.keep()
	case more != nil && more.leaders > 0:
		r.passSampledRoot(nil)
	default:
		r.free()
	}
}

// keep hands a judged request to the sender, and has its batches and late work follow it.
func (r *request) keep() {
	more := r.more()
	j := &job{request: r, decision: more.decision, isPart: more.reasons == nil}
	for h := range r.root().Value.held.copies {
		if h.state == spanWaiting && !h.sampled {
			r.payFor(tree.Ref{}, h, heldBytes+sdkspan.Size(h.span))
		}
	}
	if !j.isPart {
		more.reasons.attributes = r.appendDrops(more.reasons.attributes)
	}
	j.bytes, j.processors = r.taken, r.processors()
	if r.kept = r.outlet.sender.add(j); !r.kept {
		if !j.isPart && !r.letGo { // letting go has counted it
			diag.Flight.AbandonedRequests.Add(1)
		}
		why := cmp.Or(more.reasons, &reasons{})
		why.attributes = appendCount(why.attributes, droppedMemoryKey, more.dropped.lost()+r.countUnsent()+len(more.followers))
		r.passSampledRoot(why)
		r.free()
		return
	}
	r.passSampledRoot(more.reasons)
	r.afterUnlock(r.prepareTracers())
	r.markInTools()
	r.leadFollowers()
}

// passSampledRoot lets a root that the SDK sampled go on, with those reasons if any.
func (r *request) passSampledRoot(why *reasons) {
	root := r.root().Value.held
	if root == nil || !root.sampled {
		return
	}
	for h := range root.copies {
		if h.state == spanWaiting {
			h.state = spanDone
			r.released = &heldSpan{outlet: h.outlet, span: why.addTo(h.span, h.outlet.processor), nextReleased: r.released}
			if why != nil {
				r.afterUnlock(func() { h.outlet.unflushed.Store(true) })
			}
		}
	}
}

// processors returns those that the request's spans leave by.
func (r *request) processors() []*processor {
	list := []*processor{r.outlet.processor}
	for _, n := range r.tree.All {
		for h := range n.Value.held.copies {
			if !slices.Contains(list, h.outlet.processor) {
				list = append(list, h.outlet.processor)
			}
		}
	}
	return list
}

// prepareTracers returns work that gets the tracers of the request's domains now, as a shutdown may be next.
func (r *request) prepareTracers() func() {
	var domains []*engine.Domain
	for _, n := range r.tree.All {
		if l := n.Value.label; l != nil && !slices.Contains(domains, l.Domain) {
			domains = append(domains, l.Domain)
		}
	}
	return func() {
		for _, d := range domains {
			r.outlet.tracer(d.Name)
		}
	}
}

var markSite engine.Site

// markInTools tells the tools that the request is exported. A root with no span goes by its
// parent's ids, and the mark would speak for the parent.
func (r *request) markInTools() {
	e, root := engine.Default, r.root().Value.held
	if root == nil || r.generation > 0 && r.kind == ordinary && r.rare.reasons == nil || !e.WantsMarks() {
		return
	}
	ids := payload.IDsOf(root.spanContext())
	if root.span != nil {
		ids.SetParent(root.span.Parent().TraceID(), root.span.Parent().SpanID())
	}
	r.afterUnlock(func() {
		label := e.FixedLabel(e.Domain(""), payload.MarkKept)
		e.Mark(nil, &engine.Mark{Event: engine.Event{Label: label, Site: &markSite, IDs: ids}, Link: ids})
	})
}

// linger is for a request whose spans the sender has taken.
func (r *request) linger() {
	r.stage = lingering
	if r.outlet.stopped.Err() != nil {
		r.free()
	}
}

// free forgets the request. Processors are given, as they are, the ended spans that they are still owed.
func (r *request) free() {
	r.stage, r.ctx = gone, nil
	r.outlet.recorder.requests.remove(r)
	r.release(&r.root().Value)
	r.root().Value = entry{}
	r.releaseBelowRoot()
	r.close()
	if r.rare != nil && r.rare.reasons != nil && r.rare.reasons.lineSpan != nil {
		r.afterUnlock(r.rare.reasons.lineSpan.made.discard)
	}
}

// releaseBelowRoot gives up every range but the root, and the followers.
func (r *request) releaseBelowRoot() {
	if r.tree.Len() > 1 {
		for i, n := range r.tree.All {
			if i != tree.Root && (n.Value.held != nil || n.Value.notes != nil) {
				r.release(&n.Value)
			}
		}
	}
	r.tree.Clear(func(c *chunk) { chunks.Put(c) })
	if more := r.rare; more != nil {
		more.dropped.publish()
		r.dismissFollowers()
	}
}

// release lets go of what an entry refers to.
func (r *request) release(e *entry) {
	if e.held != nil {
		spanIndex.remove(e.held)
	}
	for h := e.held; h != nil; h = h.twin {
		if h.state == spanWaiting {
			h.nextReleased, r.released = r.released, h
		} else {
			h.span = nil
		}
		h.state = spanDone
	}
	if e.notes != nil && e.notes.made != nil {
		r.afterUnlock(e.notes.made.discard)
	}
}
