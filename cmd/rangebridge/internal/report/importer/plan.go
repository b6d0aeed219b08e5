// Package importer turns what only Nsight saw into OTLP spans.
//
// [NewPlan] decides which of a report's events are sent, and under which parents.
// [Plan.Run] then hands them in batches to an [outbox.Sender]. [Import] does both.
package importer

import (
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
)

// Filter says what to leave out.
type Filter struct {
	// Trace keeps only one trace, sampled or not, unless it is zero.
	Trace [16]byte
	// Unsampled also sends traces that the program did not export, Go spans and all.
	Unsampled   bool
	MinDuration time.Duration
	// MaxSpans caps what is added to one trace. The longest spans are kept.
	MaxSpans int
}

// Fate is what becomes of an event.
type Fate uint8

// The fates. All but Sent say why an event is left out.
const (
	Sent Fate = iota
	// Exported is a span that the program sent itself.
	Exported
	Unsampled
	OtherTrace
	TooShort
	OverCap
	// Untimed is an event with no time inside the capture.
	Untimed
	// Traceparent is a range that only names the parent of those inside it.
	Traceparent
	// Fates is the number of fates.
	Fates
)

// Plan says which events are sent, and under which parents.
type Plan struct {
	report *nsight.Report
	filter Filter
	fates  []Fate
	groups []group
	// spanAt has the nearest event at or above each one that has a span or was kept, or None.
	spanAt []int32
}

// NewPlan decides the fate of each event.
func NewPlan(r *nsight.Report, f Filter) *Plan {
	p := &Plan{report: r, filter: f, fates: make([]Fate, len(r.Events))}
	for i := range int32(len(p.fates)) {
		p.fates[i] = p.judge(i)
	}
	// What is sent needs a root, however short that is.
	for i := range int32(len(p.fates)) {
		if p.fates[i] == Sent {
			if anchor := r.Anchor(i); p.fates[anchor] == TooShort && p.isRoot(anchor) {
				p.fates[anchor] = Sent
			}
		}
	}
	p.enforceCap()
	p.groupStrays()
	p.spanAt = r.Inherit(p.holderOf, func(i, above int32) int32 {
		if p.fates[i] == Sent || r.IsGoSpan(i) || r.Events[i].Kept() {
			return i
		}
		return above
	})
	return p
}

// Counts returns how many events met each fate, and how many spans are made up to
// hold CUDA work that is outside any range.
func (p *Plan) Counts() (counts [Fates]int, groups int) {
	for _, fate := range p.fates {
		counts[fate]++
	}
	return counts, len(p.groups)
}

// judge returns an event's fate, before the cap. A Go span is never too short, since
// others name it by its id.
func (p *Plan) judge(i int32) Fate {
	r, e, anchor := p.report, &p.report.Events[i], p.report.Anchor(i)
	oneTrace := p.filter.Trace != [16]byte{}
	switch {
	case oneTrace && p.traceOf(anchor) != p.filter.Trace:
		return OtherTrace
	case e.IsTraceparent():
		return Traceparent
	case r.IDs(anchor) != nil && !r.Exported(anchor) && !oneTrace && !p.filter.Unsampled:
		return Unsampled
	// The flight recorder also exports the ranges that had no span of their own.
	case e.Kept() || r.IsGoSpan(i) && r.Exported(i):
		return Exported
	case e.Untimed:
		return Untimed
	case e.Length() < p.filter.MinDuration && !r.IsGoSpan(i):
		return TooShort
	default:
		return Sent
	}
}

// isRoot reports whether an event starts a trace of its own.
func (p *Plan) isRoot(i int32) bool {
	e := &p.report.Events[i]
	return e.Kind == nsight.Range && e.Parent == nsight.None && p.report.IDs(i) == nil
}

func (p *Plan) traceOf(anchor int32) [16]byte {
	if p.isStray(anchor) {
		return p.report.TraceFor(p.groupID(anchor))
	}
	return p.report.TraceID(anchor)
}

// place returns an event's trace, and the nearest span above it that will exist.
func (p *Plan) place(i int32) (trace [16]byte, parent [8]byte) {
	r, anchor := p.report, p.report.Anchor(i)
	ids := r.IDs(anchor)
	if r.IsGoSpan(i) {
		return ids.Trace, ids.Parent
	}
	trace = p.traceOf(anchor)
	if ids != nil {
		parent = ids.Span
	} else if p.isStray(anchor) {
		parent = p.groupID(anchor)
	}
	up := p.holderOf(i)
	if up != nsight.None {
		up = p.spanAt[up]
	}
	// The report lacks the id that the flight recorder gave to a range with no span.
	if up == nsight.None || r.Events[up].Kept() {
		return trace, parent
	}
	return trace, r.SpanID(up)
}

// holderOf returns an event's parent, or None if that is in another span. A fine range
// belongs to the span in its context, whatever held the thread.
func (p *Plan) holderOf(i int32) int32 {
	r := p.report
	up, ids := r.Events[i].Parent, r.IDs(i)
	if up != nsight.None && ids != nil {
		if above := r.IDs(r.Anchor(up)); above == nil || above.Span != ids.Span {
			return nsight.None
		}
	}
	return up
}
