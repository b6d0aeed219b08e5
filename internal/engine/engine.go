package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// Default is the process's engine.
var Default = New(BudgetFromEnv)

// Engine is all the state between the callers and those who listen.
type Engine struct {
	listeners atomic.Pointer[listeners] // nil from a change until the next use
	idle      atomic.Bool               // nobody listens; false while that is not known

	changing  sync.Mutex // guards the next three, and stores to the two above
	tools     []*Tool
	observers []listener
	detached  bool

	nameTables
	pins     pins
	loose    looseSet
	unpinned turnstile

	// ending stops every new range from reaching the tools. pauses stops those of
	// guards with no owner, while it is above 0.
	ending atomic.Bool
	pauses atomic.Int32

	fallbacks, misuse atomic.Uint64

	tooDeep, regionsTooDeep                          diag.Once
	wrongGoroutine, wrongOrder, neverEnded, lockLost diag.Once
}

// listeners is an unchanging view of who listens.
type listeners struct {
	engine    *Engine
	tools     []*Tool
	observers []listener
	// plain is set for the ranges of one tool's plain API, and is that tool.
	plain *Tool
	// soleSDK is set if it is the only listener.
	soleSDK SDKObserver
}

// New returns an engine with no listeners. budget is asked when first needed.
func New(budget func() Budget) *Engine {
	e := &Engine{}
	e.pins.readBudget = budget
	e.unpinned.init()
	e.initNames()
	return e
}

// Idle reports whether it is known that nobody listens. It can be inlined, and loads no tool.
func (e *Engine) Idle() bool { return e.idle.Load() }

// Wants reports whether any tool or observer would take a range of that site. The
// first call loads the tools.
func (e *Engine) Wants(site *Site) bool {
	if e.Idle() {
		return false
	}
	l := e.current()
	return len(l.tools) > 0 && !site.SpanOnly || site.wantedByAll.Load() == l || l.askObservers(site)
}

// askObservers reports whether any wants the site, and saves asking again if all do.
func (l *listeners) askObservers(site *Site) bool {
	wanting := 0
	for i := range l.observers {
		if l.observers[i].Enabled(site) {
			wanting++
		}
	}
	if wanting > 0 && wanting == len(l.observers) {
		site.wantedByAll.Store(l)
	}
	return wanting > 0
}

// WantsMarks reports whether any tool or observer would take a mark.
func (e *Engine) WantsMarks() bool {
	l := e.current()
	return len(l.tools) > 0 || slices.ContainsFunc(l.observers, func(o listener) bool { return o.instants != nil })
}

// SoleSDKObserver returns the only listener if that is an [SDKObserver], or else nil.
func (e *Engine) SoleSDKObserver() SDKObserver { return e.current().soleSDK }

// Attached reports whether any native tool is listening.
func (e *Engine) Attached() bool { return len(e.current().tools) > 0 }

// change runs edit, which alters who listens.
func (e *Engine) change(edit func()) {
	e.changing.Lock()
	defer e.changing.Unlock()
	edit()
	e.idle.Store(false)
	e.listeners.Store(nil)
}

func (e *Engine) current() *listeners {
	if l := e.listeners.Load(); l != nil {
		return l
	}
	return e.gather()
}

func (e *Engine) gather() *listeners {
	e.changing.Lock()
	defer e.changing.Unlock()
	if l := e.listeners.Load(); l != nil {
		return l
	}
	l := &listeners{engine: e, observers: e.observers}
	for _, t := range e.tools {
		t.load()
		if t.native != nil && !e.detached {
			l.tools = append(l.tools, t)
		}
	}
	if len(l.tools) == 0 && len(l.observers) == 1 {
		l.soleSDK = l.observers[0].sdk
	}
	e.listeners.Store(l)
	e.idle.Store(len(l.tools) == 0 && len(l.observers) == 0)
	return l
}

// Mark hands an instant to all who listen. in is the range that it is in, or nil.
func (e *Engine) Mark(in *Range, m *Mark) {
	l := e.current()
	e.unpinned.each(l.tools, func(_ int, n Native) { n.Mark(m) })
	for _, o := range l.observers {
		if o.instants != nil {
			o.instants.Mark(in.StateOf(o.Observer), *m)
		}
	}
}

// Count hands a counter's value to all who listen.
func (e *Engine) Count(name string, value int64) {
	l, c := e.current(), e.Counter(name)
	if c == nil {
		return
	}
	e.unpinned.each(l.tools, func(_ int, n Native) { n.Count(c, value) })
	for _, o := range l.observers {
		if o.instants != nil {
			o.instants.Count(c, value)
		}
	}
}

// Stats is what an engine has counted so far.
type Stats struct {
	Pinned, MaxPinned           int
	Fallbacks, Misuse, Unlisted uint64
}

// Stats returns the counts.
func (e *Engine) Stats() Stats {
	threads.reapDead()
	return Stats{
		Pinned:    e.pins.inUse(),
		MaxPinned: e.pins.most(),
		Fallbacks: e.fallbacks.Load(),
		Misuse:    e.misuse.Load(),
		Unlisted:  e.unlisted.Load(),
	}
}
