package relate

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// noCulprit is the index of no range.
const noCulprit = -1

// wants reports whether a range is to be sent if its request is, and the cap allows.
func (rs *requests) wants(q *request, i int32) bool {
	n := q.tree.At(i)
	return !n.Ended() || n.End-n.Start >= rs.config.MinDuration || n.Value.id != [8]byte{} || n.Value.unfinished && q.isSnapshot
}

// missingIDs appends the ids that a range, the root and each wanted range between them have yet to be given.
func (rs *requests) missingIDs(q *request, i int32, ids []*[8]byte) []*[8]byte {
	for up := i; q.tree.At(up).Value.id == [8]byte{}; up = q.tree.At(up).Parent() {
		if up == i || up == tree.Root || rs.wants(q, up) {
			ids = append(ids, &q.tree.At(up).Value.id)
		}
		if up == tree.Root {
			break
		}
	}
	return ids
}

// admit reports whether a range has its id, or could be given one.
func (rs *requests) admit(q *request, i int32) bool {
	if q.holder != nil {
		q.trace.shared = q.holder.spanCount()
	}
	var room [8]*[8]byte
	return q.trace.reserve(rs.missingIDs(q, i, room[:0]), rs.config.MaxSpans)
}

// parentOf returns the id of the nearest native span above a range, or zeros.
func (q *request) parentOf(i int32) [8]byte {
	for i != tree.Root {
		i = q.tree.At(i).Parent()
		if id := q.tree.At(i).Value.id; id != [8]byte{} {
			return id
		}
	}
	return q.parent
}

// explain returns the attributes of the root, for a verdict with a rule or a culprit. It gives ids
// to the root and to the culprit however short they are, and to the culprit even past the cap.
func (rs *requests) explain(q *request, v *keep.Verdict, culprit int32) []attribute.KeyValue {
	var reasons []attribute.KeyValue
	if v.Rule != "" {
		reasons = v.Reasons()
	}
	q.root().Value.forced = !rs.wants(q, tree.Root)
	if !rs.admit(q, tree.Root) || culprit == noCulprit {
		return reasons
	}
	e := &q.tree.At(culprit).Value
	e.forced = e.forced || !rs.wants(q, culprit)
	if !rs.admit(q, culprit) {
		e.forced = true
		q.trace.spans++
		fillID(e.id[:])
	}
	return append(reasons, v.Blame(tree.Key{Name: e.name}, e.id)...)
}

// sendEnded sends the ranges that have ended and are yet to go, parents first. The verdict may be
// empty. If the cap leaves some out, they are the shortest.
func (rs *requests) sendEnded(q *request, v *keep.Verdict, culprit int32) {
	var reasons []attribute.KeyValue
	if v.Rule != "" || v.Culprit != nil {
		reasons = rs.explain(q, v, culprit)
	}
	var room [8]int32
	wanted := room[:0]
	for i, n := range q.tree.All {
		if n.Ended() && n.Value.id == [8]byte{} && rs.wants(q, i) {
			wanted = append(wanted, i)
		}
	}
	if q.trace.spans+len(wanted) > rs.config.MaxSpans {
		slices.SortFunc(wanted, func(i, j int32) int {
			a, b := q.tree.At(i), q.tree.At(j)
			return cmp.Compare(b.End-b.Start, a.End-a.Start)
		})
	}
	for _, i := range wanted {
		rs.admit(q, i)
	}
	for i, n := range q.tree.ParentsFirst {
		if n.Ended() && n.Value.id != [8]byte{} && !n.Value.sent {
			rs.send(q, i, reasons...)
		}
		reasons = nil // only the root has them
	}
}

// send sends a range that has ended and has its id.
func (rs *requests) send(q *request, i int32, more ...attribute.KeyValue) {
	n := q.tree.At(i)
	e := &n.Value
	if e.unfinished {
		more = append(more, keep.Unfinished)
	}
	e.sent = true
	s := rs.config.span(q.trace, &e.details, n.Start, n.End, !q.trace.sampled || e.forced, more...)
	s.Name, s.ID, s.Parent = e.name, e.id, cmp.Or(q.parentOf(i), q.trace.parent)
	if q.isSnapshot {
		rs.counts.Copies++
		rs.config.Send(s)
		return
	}
	rs.anchors.makeRoom()
	rs.anchors.sendOrHold(q.holder, s)
}

// sendSnapshot sends a copy of the running request that was just judged, with ids and a cap of its own.
func (rs *requests) sendSnapshot(q *request, v *keep.Verdict) {
	snapshot := &request{trace: &trace{id: q.trace.id, parent: q.trace.parent}, parent: q.parent, isSnapshot: true}
	// The copy's indexes are those of the rows, as both are made in order.
	for i, row := range rs.judgeInput.Flatten(0).Ranges {
		from, to := q.tree.At(rs.judgeInput.indexes[i]), snapshot.root()
		if i != tree.Root {
			_, to = snapshot.tree.Add(rs.judgeInput.parents[i], from.Start)
		}
		to.Start, to.Value = from.Start, entry{details: from.Value.details, name: from.Value.name, unfinished: row.Open}
		end := from.End
		if open := from.Value.open; open != nil {
			to.Value.attributes, end = open.attributes, max(rs.readTo, q.latest)
		}
		if id := from.Value.id; id != [8]byte{} {
			to.Value.attributes = append(slices.Clip(to.Value.attributes), keep.SnapshotOf(id))
		}
		snapshot.tree.End(int32(i), end)
	}
	culprit := int32(noCulprit)
	if v.Culprit != nil {
		culprit = int32(v.Culprit.Range)
	}
	rs.counts.Snapshots++
	rs.sendEnded(snapshot, v, culprit)
}
