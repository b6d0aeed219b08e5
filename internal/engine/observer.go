package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// Observer is Go code that listens to ranges. It must be a pointer. Every method may be
// called from any goroutine, also after the observer's removal, and must not keep
// the *Event that it is given.
type Observer interface {
	// Enabled reports whether the observer wants a site's ranges. The answer must not change.
	Enabled(*Site) bool
	// Begin is told of a range, and returns what it wants back later. parent is what it
	// returned for the nearest range above that it wanted, or the zero State.
	Begin(e *Event, parent State) State
	// End is called once for each Begin.
	End(State, *Event, Outcome)
}

// SpanObserver is an [Observer] that also wants what is said to a range's span.
type SpanObserver interface {
	Observer
	// BeginSpan takes the place of Begin for every range but a region.
	BeginSpan(e *Event, parent State, start SpanStart) State
	// Update is told of a call on the span of a range that is still open.
	Update(State, SpanCall)
}

// SDKObserver is an [Observer] that is also a span processor, and so has the SDK's spans already. It wants
// every site. While it is the only listener, a tracer makes no range for the child of a recorded span, and
// reads no span's options.
type SDKObserver interface {
	Observer
	// BeginRegion takes the place of Begin, and is also given the region's context.
	BeginRegion(ctx context.Context, e *Event, parent State) State
	// Dropped is told of such a child if a sampler dropped it.
	Dropped(span trace.SpanID)
}

// ContextObserver is an [Observer] that also wants each range's context, and may add to it.
type ContextObserver interface {
	Observer
	// BeginIn takes the place of Begin for every range but a region. It returns
	// start.Context, or a context made from it.
	BeginIn(e *Event, parent State, start SpanStart) (context.Context, State)
}

// InstantObserver is an [Observer] that also wants marks and counters.
type InstantObserver interface {
	Observer
	// Mark is given the state of the range that the instant is in.
	Mark(in State, m Mark)
	Count(c *Counter, value int64)
}

// State is an observer's own name for a range.
type State struct {
	// Holder is a pointer, of a type that only the observer knows.
	Holder any
	Index  int32
	Serial uint32
}

// Outcome is how a range ended.
type Outcome struct {
	// End is not before the range's start.
	End clock.Tick
	// Failed says that the status was Error, or that a panic passed through the span's End.
	Failed bool
	// Renamed is the last name that SetName gave, or nil.
	Renamed *Label
}

// SpanStart is how a range's span was started.
type SpanStart struct {
	// Name is as the caller gave it.
	Name   string
	Config trace.SpanConfig
	// Span is the inner provider's span, and does nothing if the range has none.
	Span trace.Span
	// Given is the caller's context. Context is what the inner provider, and then each
	// [ContextObserver], has made of it.
	Given, Context context.Context
	// Members holds the contexts of the requests that a batch serves. Any may be nil.
	Members []context.Context
}

// CallKind is a method of a span.
type CallKind uint8

// The calls, and the fields of [SpanCall] that each sets.
const (
	SetAttributes CallKind = iota // Attributes
	SetName                       // Text
	SetStatus                     // Code, Text
	AddEvent                      // Text, Attributes, Time
	AddLink                       // Link, Attributes
	SetEndTime                    // Time
)

// SpanCall is one call on a span. An error, or a panic, comes as an event.
type SpanCall struct {
	Kind       CallKind
	Code       codes.Code
	Text       string
	Attributes []attribute.KeyValue
	Time       time.Time
	Link       trace.SpanContext
}

// listener is an observer, with its optional interfaces asked for once.
type listener struct {
	Observer
	spans    SpanObserver
	contexts ContextObserver
	sdk      SDKObserver
	instants InstantObserver
}

// Observe tells o of the ranges that begin from now until remove is called.
func (e *Engine) Observe(o Observer) (remove func()) {
	clock.Start()
	goroutine.FindSerials()
	l := listener{Observer: o}
	l.spans, _ = o.(SpanObserver)
	l.contexts, _ = o.(ContextObserver)
	l.sdk, _ = o.(SDKObserver)
	l.instants, _ = o.(InstantObserver)
	e.change(func() { e.observers = append(slices.Clip(e.observers), l) })
	return sync.OnceFunc(func() {
		e.change(func() {
			e.observers = slices.DeleteFunc(slices.Clone(e.observers), func(l listener) bool { return l.Observer == o })
		})
	})
}

// wantedByAll is a quick answer for most ranges. Where it is false, ask each observer.
func (r *Range) wantedByAll() bool { return r.Site.wantedByAll.Load() == r.listeners }

func (r *Range) state(i int) *State {
	if i == 0 {
		return &r.firstState
	}
	return &(*r.otherStates)[i-1]
}

// StateOf returns what o gave for r, or for the nearest range above that it wanted.
// It is the zero State if there is none, or r is nil.
func (r *Range) StateOf(o Observer) State {
	if r != nil && r.listeners != nil {
		for i := range r.listeners.observers {
			if r.listeners.observers[i].Observer == o {
				return *r.state(i)
			}
		}
	}
	return State{}
}

// stamp sets the start, which is later than the parent's.
func (r *Range) stamp(parent *Range) {
	r.Start = clock.Now()
	if parent != nil && parent.Start >= r.Start {
		r.Start = parent.Start + 1
	}
}

// beginObservers stamps r and tells the observers. A region has ctx, and no start.
func (r *Range) beginObservers(ctx context.Context, parent *Range, start *SpanStart) {
	observers := r.listeners.observers
	if others := len(observers) - 1; others > 0 && (r.otherStates == nil || others > len(*r.otherStates)) {
		states := make([]State, others)
		r.otherStates = &states
	}
	r.stamp(parent)
	for i := range observers {
		o := &observers[i]
		var state State
		if parent != nil && parent.listeners == r.listeners {
			state = *parent.state(i)
		} else {
			state = parent.StateOf(o.Observer)
		}
		switch {
		case !r.wantedByAll() && !o.Enabled(r.Site): // its children will inherit the parent's
		case start != nil && o.spans != nil:
			state = o.spans.BeginSpan(&r.Event, state, *start)
		case start != nil && o.contexts != nil:
			start.Context, state = o.contexts.BeginIn(&r.Event, state, *start)
		case o.sdk != nil:
			state = o.sdk.BeginRegion(ctx, &r.Event, state)
		default:
			state = o.Begin(&r.Event, state)
		}
		*r.state(i) = state
	}
}

func (r *Range) endObservers() {
	outcome := Outcome{End: max(clock.Now(), r.Start), Failed: codes.Code(r.status.Load()) == codes.Error}
	outcome.Renamed = r.renamed.Load()
	if soleSDK := r.listeners.soleSDK; soleSDK != nil {
		soleSDK.End(r.firstState, &r.Event, outcome)
		return
	}
	for i := range r.listeners.observers {
		if o := &r.listeners.observers[i]; r.wantedByAll() || o.Enabled(r.Site) {
			o.End(*r.state(i), &r.Event, outcome)
		}
	}
}

// Observed reports whether r is open, and began while there was an observer.
func (r *Range) Observed() bool {
	return r.listeners != nil && len(r.listeners.observers) > 0 && !r.Ended()
}

// Update tells the observers of a call on r's span, unless r has ended.
func (r *Range) Update(call SpanCall) {
	if !r.Observed() {
		return
	}
	if call.Kind == SetName {
		r.rename(call.Text)
	}
	// As in the SDK, Ok is final, and Error gives way only to Ok.
	for old := r.status.Load(); call.Kind == SetStatus && uint32(call.Code) > old; old = r.status.Load() {
		r.status.CompareAndSwap(old, uint32(call.Code))
	}
	for i := range r.listeners.observers {
		if o := &r.listeners.observers[i]; o.spans != nil && (r.wantedByAll() || o.Enabled(r.Site)) {
			o.spans.Update(*r.state(i), call)
		}
	}
}

// Fail makes r's outcome a failure, and leaves its span's status alone.
func (r *Range) Fail() { r.status.Store(uint32(codes.Error)) }
