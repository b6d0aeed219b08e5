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
// Each but linger is called with the request locked.

// lingerFor is how long after a kept request's end its late work is sent with it.
const lingerFor = keep.OverdueAfter

// endRoot ends the request and gives it its verdict. It unlocks the request.
func (r *request) endRoot(at time.Duration) {
	r.tree.End(tree.Root, at)
	r.stage = judging
	if r.tree.HasOpen() {
		r.endWithheldChildren()
		r.splitOffOpenWork()
	}
	switch extra := r.extra; {
	case extra != nil && extra.cut != nil:
		r.unlock()
		explained := extra.cut.copier.explain(extra.cut.verdict)
		r.mu.Lock()
		r.conclude(explained)
	case r.kind != ordinary, extra != nil && extra.decision != nil && !r.isPastLinger():
		r.conclude(nil)
	default:
		r.conclude(r.judge())
	}
}

// judgeInput is what the judge is given. It is pooled, as every request needs one.
type judgeInput struct {
	keep.Request
	copier copier
}

var judgeInputs = sync.Pool{New: func() any { return new(judgeInput) }}

// judge returns why a request that has ended is kept, or nil. The request is unlocked meanwhile.
func (r *request) judge() *reasons {
	t, _ := judgeInputs.Get().(*judgeInput)
	t.copier.request = r
	t.Request = r.describe(r.root().End, &t.copier)
	t.GaveUp = r.wasGivenUpOn()
	r.unlock()
	rec := r.outlet.recorder
	var explained *reasons
	if v := rec.judge.Load().Decide(rec.uptime(), &t.Request); v.Rule != "" {
		t.copier.addWhy(&v)
		explained = t.copier.explain(v)
	}
	*t = judgeInput{}
	judgeInputs.Put(t)
	r.mu.Lock()
	return explained
}

// describe returns what the judge needs to know of a request of that length.
func (r *request) describe(length time.Duration, ranges *copier) keep.Request {
	d := keep.Request{Name: r.name(), FirstName: r.firstName, Length: length, ActiveAt: r.activeAt(length), Ranges: ranges, Caller: r.caller}
	if root := r.root().Value.held; root != nil {
		d.Trace = root.key.trace
	}
	m := r.marksWithBatches(maxBatchDepth)
	d.Failed, d.ByHand, d.MarkedAt = m.failed, m.byHand, m.markedAt
	if r.extra != nil {
		d.Watch = r.extra.watch
	}
	return d
}

// conclude acts on the verdict, which is nil if that does not keep it. It unlocks the request.
func (r *request) conclude(explained *reasons) {
	defer r.unlock()
	r.stage = judged
	switch extra := r.extra; {
	case explained != nil:
		extra = r.extras()
		extra.decision, extra.reasons = &decision{rule: explained.verdict.Rule, until: r.outlet.recorder.uptime() + lingerFor}, explained
		r.keep()
	case extra != nil && extra.decision != nil:
		r.keep()
	case extra != nil && extra.leaders > 0:
		r.sendSampledRoot(nil)
	default:
		r.free()
	}
}

// keep hands a judged request to the sender, and has its batches and late work follow it.
func (r *request) keep() {
	extra := r.extras()
	j := &job{do: r.send, decision: extra.decision, isPart: extra.reasons == nil}
	for h := range r.root().Value.held.copies {
		if h.state == spanWaiting && !h.sampled {
			r.chargeEnded(tree.Ref{}, h, heldBytes+sdkspan.Size(h.span))
		}
	}
	if !j.isPart {
		extra.reasons.attributes = r.appendDrops(extra.reasons.attributes)
	}
	j.bytes, j.processors = r.taken, r.processors()
	if r.kept = r.outlet.sender.add(j); !r.kept {
		if !j.isPart && !r.evicted { // the eviction has counted it
			diag.Flight.AbandonedRequests.Add(1)
		}
		explained := cmp.Or(extra.reasons, &reasons{})
		explained.toMake = nil // those spans would not be sent
		explained.attributes = appendCount(explained.attributes, droppedMemoryKey, extra.dropped.lost()+r.countUnsent()+len(extra.followers))
		r.sendSampledRoot(explained)
		r.free()
		return
	}
	r.sendSampledRoot(extra.reasons)
	r.afterUnlock(r.prepareTracers())
	r.markInTools()
	r.keepFollowers()
}

// sendSampledRoot lets a root that the SDK sampled go on, with those reasons if any.
func (r *request) sendSampledRoot(explained *reasons) {
	root := r.root().Value.held
	if root == nil || !root.sampled {
		return
	}
	reasonsNow := func() *reasons { return nil }
	if explained != nil {
		reasonsNow = explained.forSampled(r.outlet.processor)
	}
	for h := range root.copies {
		if h.state != spanWaiting {
			continue
		}
		h.state = spanDone
		span, to := h.span, h.outlet.processor
		r.afterUnlock(func() {
			recoverPanic(func() { to.sendUnchanged(reasonsNow().addTo(span, to)) })
			if explained != nil {
				to.unflushed.Store(true)
			}
		})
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
	if root == nil || r.generation > 0 && r.kind == ordinary && r.extra.reasons == nil || !e.WantsMarks() {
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

// linger is for a request whose spans the sender has taken. Hold no lock.
func (r *request) linger() {
	r.mu.Lock()
	defer r.unlock()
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
	if r.extra != nil && r.extra.reasons != nil && r.extra.reasons.lineSpan != nil {
		r.afterUnlock(r.extra.reasons.lineSpan.made.discard)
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
	if extra := r.extra; extra != nil {
		extra.dropped.publish()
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
