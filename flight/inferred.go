package flight

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// maxInferred caps the inferred spans of one request. The longest are sent.
const maxInferred = 32

// worthSending returns the stays that become spans; v may be nil. One beside an open child is most often the wait
// for that child, which the tree shows already. With no culprit, it may be all that there is to go by.
func worthSending(stays []rowStay, v *keep.Verdict) []rowStay {
	unexplained := v != nil && v.Lost > 0 && v.Culprit == nil
	stays = slices.DeleteFunc(slices.Clone(stays), func(s rowStay) bool { return (!s.IsSure() || s.HasChild && !unexplained) && !s.isLine })
	slices.SortStableFunc(stays, func(a, b rowStay) int { return cmp.Compare(b.Length(), a.Length()) })
	for i := len(stays) - 1; i >= maxInferred; i-- {
		if !stays[i].isLine {
			stays = slices.Delete(stays, i, i+1)
		}
	}
	return stays
}

// inferred fills in m, which has its context and its parent, as the span of a stay in a range of
// that stretch. Times count from origin.
func (s *rowStay) inferred(m *madeSpan, origin time.Time, in why.Stretch) outgoing {
	start := min(max(s.From, in.From), in.To)
	m.domain, m.name, m.start, m.site = engine.OwnDomain, s.Name, origin.Add(start), s.Site
	return outgoing{parent: s.row, start: start, end: max(start, min(s.To, in.To)), made: m}
}

// attributesOf gives an inferred span all that it says at its start, where processors scrub it.
func attributesOf(s *why.Site) trace.SpanStartOption {
	list := []attribute.KeyValue{attribute.Bool("rangebridge.inferred", true), why.CauseKey.String(string(s.Cause))}
	if s.At != "" {
		list = append(list, why.AtKey.String(s.At))
	}
	if len(s.Stack) > 0 {
		list = append(list, attribute.String("code.stacktrace", s.StackTrace()))
	}
	return trace.WithAttributes(list...)
}

// inferredUnder returns a span with only its context and its parent, or nil if that range is not sent.
func (r *request) inferredUnder(i int32) *madeSpan {
	e := &r.tree.At(i).Value
	if e.held != nil && e.held.best() == nil { // a processor in front has kept it back
		return nil
	}
	return r.putUnder(i, &madeSpan{ctx: e.ctx})
}

// addLine prepares the span from which the root of a request that has ended takes its line. Hold no lock.
func (c *copier) addLine(x *reasons) {
	i := slices.IndexFunc(c.last.stays, func(s rowStay) bool { return s.isLine })
	if i < 0 {
		return
	}
	s := &c.last.stays[i]
	at, n := c.last.sources[s.row].lock()
	r := at.request
	defer r.unlock()
	if n == nil || r.kept && r.extra.leaders == 0 { // its spans are gone
		return
	}
	if m := r.inferredUnder(at.ref.Index); m != nil {
		row, from := &c.last.Ranges[s.row], s.From+c.request.origin.Sub(r.origin)
		r.extras().looks.Take(func(other *why.Stay) bool { return other.Range == at.ref && other.From == from })
		o := s.inferred(m, c.request.origin, why.Stretch{From: row.Start, To: row.End})
		x.lineSpan, x.lineIn = &o, at
		end := c.request.origin.Add(o.end)
		x.toMake = append(x.toMake, func() { x.line = m.finish(end, nil) })
	}
}
