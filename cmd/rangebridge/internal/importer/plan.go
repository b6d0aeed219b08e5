// Package importer turns what only Nsight saw into OTLP spans.
package importer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/nsight"
)

// DefaultMaxSpans is about as many spans as a trace viewer shows with ease.
const DefaultMaxSpans = 10_000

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

// The fates.
const (
	Sent Fate = iota
	Exported
	Unsampled
	OtherTrace
	TooShort
	OverCap
	Fates
)

// Plan says which events are sent, and under which parents.
type Plan struct {
	report *nsight.Report
	filter Filter
	fates  []Fate
	groups []group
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

// judge finds no Go span too short, and nor does the cap drop one: others name it by id.
func (p *Plan) judge(i int32) Fate {
	r, anchor := p.report, p.report.Anchor(i)
	ids, oneTrace := r.IDs(anchor), p.filter.Trace != [16]byte{}
	switch {
	case oneTrace && p.traceOf(anchor) != p.filter.Trace:
		return OtherTrace
	case ids != nil && !ids.Sampled && !oneTrace && !p.filter.Unsampled:
		return Unsampled
	case r.IsGoSpan(i) && ids.Sampled:
		return Exported
	case r.Events[i].Length() < p.filter.MinDuration && !r.IsGoSpan(i):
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

// enforceCap first counts by a hash of the trace, so that it sorts only the events
// of traces that may be too large, and needs no map of millions of traces.
func (p *Plan) enforceCap() {
	r := p.report
	counts := make([]int32, 1<<18)
	bucket := func(i int32) *int32 {
		trace := p.traceOf(r.Anchor(i))
		return &counts[r.Hash(binary.BigEndian.Uint64(trace[8:]), 0)%uint64(len(counts))]
	}
	for i := range int32(len(p.fates)) {
		if p.fates[i] == Sent {
			*bucket(i)++
		}
	}
	type suspect struct{ event, anchor int32 }
	var total int
	for _, n := range counts {
		if int(n) > p.filter.MaxSpans {
			total += int(n)
		}
	}
	suspects := make([]suspect, 0, total)
	for i := int32(0); len(suspects) < total; i++ {
		if p.fates[i] == Sent && int(*bucket(i)) > p.filter.MaxSpans {
			suspects = append(suspects, suspect{i, r.Anchor(i)})
		}
	}

	byTrace := func(a, b suspect) int {
		if a.anchor == b.anchor {
			return 0
		}
		x, y := p.traceOf(a.anchor), p.traceOf(b.anchor)
		return bytes.Compare(x[:], y[:])
	}
	worth := func(i int32) time.Duration {
		if p.isRoot(i) || r.IsGoSpan(i) {
			return 1<<63 - 1
		}
		return r.Events[i].Length()
	}
	slices.SortFunc(suspects, func(a, b suspect) int {
		return cmp.Or(byTrace(a, b), cmp.Compare(worth(b.event), worth(a.event)), cmp.Compare(a.event, b.event))
	})
	for n, s := range suspects {
		if before := n - p.filter.MaxSpans; before >= 0 && byTrace(suspects[before], s) == 0 && !r.IsGoSpan(s.event) {
			p.fates[s.event] = OverCap
		}
	}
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
	for up := r.Events[i].Parent; up != nsight.None; up = r.Events[up].Parent {
		// A fine range belongs to the span in its context, whatever held the thread.
		if above := r.IDs(r.Anchor(up)); ids != nil && (above == nil || above.Span != ids.Span) {
			break
		}
		if p.fates[up] == Sent || r.IsGoSpan(up) {
			return trace, r.SpanID(up)
		}
	}
	return trace, parent
}
