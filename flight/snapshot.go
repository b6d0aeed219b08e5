package flight

import (
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// snapshot is a copy of a running request. All its spans are made, so they have ids of their own.
type snapshot struct {
	*requestCopy
	verdict keep.Verdict
	drops   []attribute.KeyValue
	// root is the made span of a root that has no span. The top of the snapshot goes beside it.
	root *madeSpan
}

// sendSnapshot stores the watch that the judge left for a running request. If the verdict has a rule, and
// there is room, it hands the sender a copy. Hold no lock.
func (r *request) sendSnapshot(c *copier, v keep.Verdict, watch keep.Watch) {
	if v.Rule != "" && v.Culprit == nil {
		c.Flatten(0)
	}
	c.addWhy(&v)
	r.mu.Lock()
	defer r.unlock()
	if r.extra.watch = watch; v.Rule == "" || r.stage != running {
		return
	}
	s := &snapshot{requestCopy: c.last, verdict: v, drops: r.appendDrops(nil)}
	if root := &r.root().Value; root.held == nil {
		s.root = root.notes.made
	}
	// The copy keeps the request's spans alive, though that may end meanwhile.
	j := &job{decision: &decision{}, bytes: r.used + len(s.Ranges)*notesBytes, processors: r.processors()}
	gauge := &diag.Flight.HeldBytes
	j.do = func() {
		defer gauge.Add(-int64(j.bytes))
		s.send(r)
	}
	if gauge.Add(int64(j.bytes)) > maxBytes || !r.outlet.sender.add(j) {
		gauge.Add(-int64(j.bytes))
		diag.Flight.AbandonedRequests.Add(1)
		return
	}
	diag.Flight.Snapshots.Add(1)
}

func (snap *snapshot) send(r *request) {
	ranges := make([]outgoing, len(snap.Ranges))
	for i, row := range snap.Ranges {
		above := ranges[row.Parent].made
		o := outgoing{parent: row.Parent, start: row.Start, end: row.End}
		if from := &snap.sources[i]; (from.span != nil || from.label != nil) && from.ctx != nil && (i == 0 || above != nil) {
			o.made = &madeSpan{ctx: from.ctx, rootCtx: snap.sources[0].ctx, outlet: r.outlet, above: above, start: r.origin.Add(row.Start)}
			if above != nil {
				o.made.outlet = above.outlet
			}
			from.describe(&o, row.Open)
		}
		ranges[i] = o
	}
	top := ranges[0].made
	if top == nil {
		return
	}
	if snap.root != nil {
		top.above, top.parent = snap.root.above, snap.root.parent
	}
	explained := &reasons{verdict: snap.verdict, attributes: append(snap.verdict.Reasons(), snap.drops...)}
	if c := snap.verdict.Culprit; c != nil && ranges[c.Range].made != nil {
		o := &ranges[c.Range]
		explained.culprit = o.made.finish(r.origin.Add(o.end), o.replay)
	}
	ranges[0].reasons = explained
	for _, s := range worthSending(snap.stays, &snap.verdict) {
		if above := ranges[s.row].made; above != nil {
			o := s.inferred(&madeSpan{ctx: above.ctx, rootCtx: above.rootCtx, outlet: above.outlet, above: above}, r.origin, ranges[s.row].stretch())
			if ranges = append(ranges, o); s.isLine {
				explained.line = o.made.finish(r.origin.Add(o.end), nil)
			}
		}
	}
	r.outlet.sender.send(r.origin, ranges)
}

// describe fills in the made copy of a range.
func (from *source) describe(o *outgoing, open bool) {
	m, noted := o.made, &notes{}
	if from.notes != nil {
		noted = from.notes
	}
	noted.unfinished, o.replay = open, noted.replayOn
	if from.span == nil {
		m.domain, m.name, m.options = from.label.Domain.Name, from.label.Text, noted.options
		return
	}

	span := from.span
	scope := span.InstrumentationScope()
	m.outlet, m.name = from.outlet, span.Name()
	m.tracer = m.outlet.scoped(scope.Name, trace.WithInstrumentationVersion(scope.Version), trace.WithSchemaURL(scope.SchemaURL),
		trace.WithInstrumentationAttributes(scope.Attributes.ToSlice()...))
	// A parent with a trace id alone puts a root in that trace.
	own := span.SpanContext()
	m.parent = own.WithSpanID(span.Parent().SpanID()).WithRemote(span.Parent().IsRemote())
	m.options = []trace.SpanStartOption{
		trace.WithSpanKind(span.SpanKind()), trace.WithAttributes(span.Attributes()...), trace.WithLinks(linksOf(span)...),
		trace.WithAttributes(keep.SnapshotOf(own.SpanID())),
	}
	noted.code, noted.description = span.Status().Code, span.Status().Description
	o.replay = func(copied trace.Span) {
		for _, e := range span.Events() {
			copied.AddEvent(e.Name, trace.WithTimestamp(e.Time), trace.WithAttributes(e.Attributes...))
		}
		noted.replayOn(copied)
	}
}

func linksOf(s sdktrace.ReadOnlySpan) (links []trace.Link) {
	for _, l := range s.Links() {
		links = append(links, trace.Link{SpanContext: l.SpanContext, Attributes: l.Attributes})
	}
	return links
}
