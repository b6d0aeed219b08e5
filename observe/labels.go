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
// Only the goroutine that began a range is ever relabelled. If the range ends elsewhere, that
// goroutine keeps the labels until it next begins or ends one that the observer is told of, so
// after stop it may keep them for good. A region with no End stops labelling when the range around
// it ends on that goroutine. As with pprof.Do, a goroutine started inside a range has that
// range's labels for life, except while in ranges of its own.
//
// Calls share one observer, which runs until each has been stopped.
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
	labels *labelSet
	// before is what the goroutine goes back to.
	before    *labelSet
	span      [8]byte
	goroutine goroutine.ID
	isRegion  bool
	// ended is also set for a region that outlasts the range around it.
	ended atomic.Bool
}

// Begin implements [engine.Observer], for regions.
func (l *labeller) Begin(e *engine.Event, parent engine.State) engine.State {
	return engine.State{Holder: l.enter(e, parent, true)}
}

// BeginIn implements [engine.ContextObserver].
func (l *labeller) BeginIn(e *engine.Event, parent engine.State, start engine.SpanStart) (context.Context, engine.State) {
	r := l.enter(e, parent, false)
	if e.IDs.Sampled && !e.IDs.Borrowed {
		start.Span.SetAttributes(profileIDKey.String(r.labels.ours.spanID))
	}
	return &labelledContext{Context: start.Context, in: r}, engine.State{Holder: r}
}

// labelsOf returns the labels of a new range. above may be nil.
func labelsOf(e *engine.Event, above *labelledRange) rangeLabels {
	labels := rangeLabels{name: e.Label.Text, spanName: e.Label.Text}
	if above != nil {
		labels.spanName = above.labels.ours.spanName
	}
	switch {
	case !e.IDs.Sampled:
	case above != nil && above.span == e.IDs.Span:
		labels.spanID, labels.traceID = above.labels.ours.spanID, above.labels.ours.traceID
	default:
		labels.spanID, labels.traceID = hex.EncodeToString(e.IDs.Span[:]), hex.EncodeToString(e.IDs.Trace[:])
	}
	return labels
}

func (l *labeller) enter(e *engine.Event, parent engine.State, isRegion bool) *labelledRange {
	above, _ := parent.Holder.(*labelledRange)
	r := &labelledRange{span: e.IDs.Span, goroutine: currentGoroutine(), isRegion: isRegion}
	ours := labelsOf(e, above)

	shard := l.stacks.lock(r.goroutine)
	defer shard.Unlock()
	stack, before := shard.entries[r.goroutine].unwind()
	r.before, r.labels = before, joinLabels(ours, before.users)
	shard.put(r.goroutine, stack.push(r))
	r.labels.all.Apply()
	return r
}

// End implements [engine.Observer].
func (l *labeller) End(s engine.State, _ *engine.Event, _ engine.Outcome) {
	r, _ := s.Holder.(*labelledRange)
	r.ended.Store(true)
	if currentGoroutine() != r.goroutine {
		return
	}
	shard := l.stacks.lock(r.goroutine)
	defer shard.Unlock()
	shard.entries[r.goroutine].endRegionsIn(r)
	stack, labels := shard.entries[r.goroutine].unwind()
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
	joined atomic.Pointer[proflabel.Set]
}

func (c *labelledContext) Value(key any) any {
	if !proflabel.IsKey(key) || c.in.ended.Load() {
		return c.Context.Value(key)
	}
	if c.joined.Load() == nil {
		joined := c.in.labels.withUsers(splitLabels(proflabel.In(c.Context)).users).all
		c.joined.Store(&joined)
	}
	return c.joined.Load().ContextValue()
}
