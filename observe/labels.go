package observe

import (
	"context"
	"encoding/hex"
	"runtime"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
	"github.com/rangebridge/rangebridge/observe/internal/proflabel"
)

// profileIDKey tells Grafana that a span may have samples, and under which span_id.
const profileIDKey = attribute.Key("pyroscope.profile.id")

// ProfileLabels gives a goroutine these pprof labels while it is in a range or region,
// so that a CPU or goroutine profile can be split by them. It does not start a profile.
//
//	range      the name of the innermost range
//	span_name  the name of the request: the outermost range in this process
//	span_id    the id of the nearest span, if that is sampled
//	trace_id   the id of its trace, likewise
//
// A sampled span also gets the attribute pyroscope.profile.id, by which Grafana finds its samples.
//
// The program's other labels stay as they are, whether set around a range or inside it. The
// context of a range has its labels too, so pprof.Do adds to them. A region has no context:
// from a pprof.Do inside one to its end, it counts under the range in that call's context.
// Labels that the program sets from a context with no range are left alone.
//
// SetName changes range and span_name from then on. Go fixes a sample's labels as it takes it,
// so rename a span before its work.
//
// Only the goroutine that began a range is ever relabelled. If the range ends or is renamed
// elsewhere, that goroutine keeps the labels until it next begins or ends one that the observer is
// told of, so after stop it may keep them for good. A region with no End stops labelling when the
// range around it ends on that goroutine.
//
// A goroutine that starts inside a range inherits its labels, and Go lets no other goroutine
// take them away. It loses them when it ends a range of its own, unless that was a child of the one
// that it inherited from, which is still open. The goroutines of an HTTP connection get no labels,
// if the request that opened it had a range's context.
//
// Calls share one observer, which runs until each has been stopped.
//
// The last three labels match those of Grafana's otel-profiling-go with ScopeAllSpans, so you do
// not need that too.
func ProfileLabels() (stop func()) {
	if !proflabel.Works() {
		diag.Warnf("observe.ProfileLabels does nothing, as it cannot read the labels of %s", runtime.Version())
		return func() {}
	}
	return labelling.start(&theLabeller)
}

var (
	labelling   singleton
	theLabeller labeller
)

// labeller is the observer behind [ProfileLabels].
type labeller struct {
	shownRanges
	stacks goroutineTable[labelStack]
}

// labelledRange is a range, and the labels that it gave its goroutine.
type labelledRange struct {
	// first is what it began with, and labels what it last gave. Only its goroutine may use labels.
	first, labels *labelSet
	// before is what the goroutine goes back to.
	before *labelSet
	// above is the parent, or nil. End clears it, so that a chain of ranges does not stay in memory.
	above *labelledRange
	// request is the outermost range, which may be this one.
	request   *labelledRange
	renamed   atomic.Pointer[engine.Label]
	span      [8]byte
	goroutine goroutine.ID
	isRegion  bool
	// ended is also set for a region that outlasts the range around it.
	ended atomic.Bool
}

// latest returns r's labels under the last names of r and of its request.
func (r *labelledRange) latest() rangeLabels {
	labels := r.first.ours
	if to := r.renamed.Load(); to != nil {
		labels.name = to.Text
	}
	if to := r.request.renamed.Load(); to != nil {
		labels.spanName = to.Text
	}
	return labels
}

// has reports whether labels are r's, from before or after a new name.
func (r *labelledRange) has(labels rangeLabels) bool {
	return r.first.ours == labels || r.latest() == labels
}

// Begin implements [engine.Observer], for regions.
func (l *labeller) Begin(e *engine.Event, parent engine.State) engine.State {
	return engine.State{Holder: l.enter(e, parent, true)}
}

// BeginIn implements [engine.ContextObserver].
func (l *labeller) BeginIn(e *engine.Event, parent engine.State, start engine.SpanStart) (context.Context, engine.State) {
	r := l.enter(e, parent, false)
	if e.IDs.Sampled && !e.IDs.Borrowed {
		start.Span.SetAttributes(profileIDKey.String(r.first.ours.spanID))
	}
	return &labelledContext{Context: start.Context, in: r}, engine.State{Holder: r}
}

// labelsOf returns the labels of a new range. above may be nil.
func labelsOf(e *engine.Event, above *labelledRange) rangeLabels {
	labels := rangeLabels{name: e.Label.Text, spanName: e.Label.Text}
	if above != nil {
		labels.spanName = above.latest().spanName
	}
	switch {
	case !e.IDs.Sampled:
	case above != nil && above.span == e.IDs.Span:
		labels.spanID, labels.traceID = above.first.ours.spanID, above.first.ours.traceID
	default:
		labels.spanID, labels.traceID = hex.EncodeToString(e.IDs.Span[:]), hex.EncodeToString(e.IDs.Trace[:])
	}
	return labels
}

func (l *labeller) enter(e *engine.Event, parent engine.State, isRegion bool) *labelledRange {
	above, _ := parent.Holder.(*labelledRange)
	r := &labelledRange{above: above, span: e.IDs.Span, goroutine: currentGoroutine(), isRegion: isRegion}
	r.request = r
	if above != nil {
		r.request = above.request
	}
	ours := labelsOf(e, above)

	shard := l.stacks.lock(r.goroutine)
	defer shard.Unlock()
	stack, before := shard.entries[r.goroutine].unwind()
	r.before, r.labels = before, joinLabels(ours, before.users)
	r.first = r.labels
	shard.put(r.goroutine, stack.push(r))
	r.labels.all.Apply()
	return r
}

// Rename implements [engine.RenameObserver].
func (l *labeller) Rename(s engine.State, _ *engine.Event, to *engine.Label) {
	r, _ := s.Holder.(*labelledRange)
	r.renamed.Store(to)
	if currentGoroutine() != r.goroutine {
		return
	}
	shard := l.stacks.lock(r.goroutine)
	defer shard.Unlock()
	stack := shard.entries[r.goroutine]
	stack.withLatestNames(stack.current()).all.Apply()
}

// End implements [engine.Observer].
func (l *labeller) End(s engine.State, _ *engine.Event, _ engine.Outcome) {
	r, _ := s.Holder.(*labelledRange)
	above := r.above
	r.above = nil
	r.ended.Store(true)
	if currentGoroutine() != r.goroutine {
		return
	}
	shard := l.stacks.lock(r.goroutine)
	defer shard.Unlock()
	shard.entries[r.goroutine].endRegionsIn(r)
	stack, labels := shard.entries[r.goroutine].unwind()
	if labels.ours.isRanges() && !stack.gave(labels.ours) {
		// They were inherited, and are true only while the goroutine works for that range.
		if above == nil || above.ended.Load() || !above.has(labels.ours) || !r.isRegion && isDialling() {
			labels = joinLabels(rangeLabels{}, labels.users)
		}
	}
	labels.all.Apply()
	if len(stack) == 0 {
		delete(shard.entries, r.goroutine)
	} else {
		shard.entries[r.goroutine] = stack
	}
}

// labelledContext adds a range's labels to those of a context, for as long as the range is open.
// A pprof.Do that outlives the range would otherwise bring them back.
type labelledContext struct {
	context.Context
	in *labelledRange
	// joined is made at first use, as few programs ask for it.
	joined atomic.Pointer[labelSet]
}

func (c *labelledContext) Value(key any) any {
	if (key == httpHooksKey || key == dialHooksKey) && currentGoroutine() != c.in.goroutine {
		unlabelIfDialling()
	}
	if !proflabel.IsKey(key) || c.in.ended.Load() {
		return c.Context.Value(key)
	}
	joined, ours := c.joined.Load(), c.in.latest()
	if joined == nil || joined.ours != ours {
		joined = joinLabels(ours, splitLabels(proflabel.In(c.Context)).users)
		c.joined.Store(joined)
	}
	return joined.all.ContextValue()
}
