package relate

import "time"

// finish sends a native range that has ended and is in no [request], holds it for a Go program's
// verdict, or sets its fate.
func (r *Relater) finish(n *node, end time.Duration) {
	// A range that has an id is the parent of a span, so it goes too.
	needed, decidedHere := n.id != [8]byte{}, !n.at.anchor.Valid()
	switch {
	case !needed && end-n.start < r.config.MinDuration:
		n.fate = TooShort
		return
	case r.config.Send == nil:
		n.fate = NotExported
		return
	case !needed && decidedHere && n.at.above == nil && isLibrarysWorker(n.thread):
		n.fate = OnWorker
		return
	}
	t, holder := r.traceOf(n)
	var room [8]*[8]byte
	switch {
	case decidedHere && !t.sampled && (r.requests == nil || n.loop.wraps()):
		n.fate = Unsampled
		return
	case decidedHere && !t.sampled:
		n.fate = NoRoom
		return
	case !t.reserve(n.missingIDs(room[:0]), r.config.MaxSpans):
		n.fate = OverCap
		return
	}
	s := r.config.span(t, &n.details, n.start, end, !decidedHere && !n.at.anchor.Sampled)
	s.Name, s.ID, s.Parent = r.texts.clean(n.name), n.id, n.parentID(t)
	r.anchors.sendOrHold(holder, s)
}

// traceOf returns a native range's trace, and starts it if need be. If the range has to wait for a
// Go program's verdict, it also returns the anchor that is to hold it.
func (r *Relater) traceOf(n *node) (t *trace, holder *anchor) {
	if ids := &n.at.anchor; ids.Valid() && ids.Sampled {
		return &r.anchors.get(ids.Trace, [8]byte{}).own, nil
	} else if ids.Valid() {
		a := r.anchors.get(ids.Trace, ids.Span)
		if a.kept != nil {
			return a.kept, nil
		}
		return &a.own, a
	}
	for n.trace == nil && n.at.above != nil {
		n = n.at.above
	}
	if n.trace == nil {
		if n.spare == nil {
			n.spare = new(trace)
		}
		n.trace, *n.spare = n.spare, r.config.startTrace()
	}
	return n.trace, nil
}

// parent returns the nearest native range above that has not been left out, or nil.
func (n *node) parent() *node {
	up := n.at.above
	for up != nil && up.fate != Sent {
		up = up.at.above
	}
	return up
}

func (n *node) parentID(t *trace) [8]byte {
	switch parent := n.parent(); {
	case parent != nil:
		return parent.id
	case n.at.anchor.Valid():
		return n.at.anchor.Span
	default:
		return t.parent
	}
}

// missingIDs appends the ids that a range and its ancestors have yet to be given.
func (n *node) missingIDs(ids []*[8]byte) []*[8]byte {
	for ; n != nil && n.id == [8]byte{}; n = n.parent() {
		ids = append(ids, &n.id)
	}
	return ids
}
