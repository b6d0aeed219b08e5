package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
)

// Default is the process's engine.
var Default = New(BudgetFromEnv)

// Engine is all the state between the callers and the sinks.
type Engine struct {
	sinks atomic.Pointer[sinkSet] // nil until the tools are loaded

	changing sync.Mutex // guards the next three, and stores to sinks
	tools    []*Tool
	recorder Recorder
	detached bool

	own, unnamed Domain
	domains      names.Table[string, *Domain]
	labels       names.Table[labelKey, *Label]
	counters     names.Table[string, *Counter]
	// The library's own events stand outside the table, which may be full.
	trigger, flush Event

	readBudget  func() Budget
	knownBudget atomic.Pointer[Budget]
	pinned      atomic.Int64
	loose       looseSet
	unpinned    turnstile

	fallbacks, misuse, unlisted atomic.Uint64

	domainsFull, labelsFull, countersFull  diag.Once
	budgetSpent, tooDeep                   diag.Once
	wrongGoroutine, wrongOrder, neverEnded diag.Once
}

// sinkSet is an unchanging view of who listens.
type sinkSet struct {
	tools    []*Tool
	recorder Recorder
}

// New returns an engine with no sinks. budget is asked when first needed.
func New(budget func() Budget) *Engine {
	e := &Engine{readBudget: budget}
	e.own.Name = OwnDomain
	e.unpinned.init()
	e.domains.Cap = MaxDomains
	e.labels.Cap = MaxNames
	e.counters.Cap = MaxCounters
	e.trigger = Event{Label: &Label{Domain: &e.own, Text: TriggerName, Listed: true}, Site: &Site{}}
	e.flush = Event{Label: &Label{Domain: &e.own, Text: FlushName, Listed: true}, Site: &Site{}}
	return e
}

// Listening reports whether any sink would receive a range. The first call
// loads the tools.
func (e *Engine) Listening() bool {
	s := e.current()
	return len(s.tools) > 0 || s.recorder != nil
}

// Attached reports whether any native tool is listening.
func (e *Engine) Attached() bool { return len(e.current().tools) > 0 }

// SetRecorder makes r a sink in place of the last one; nil removes it.
func (e *Engine) SetRecorder(r Recorder) {
	e.changing.Lock()
	defer e.changing.Unlock()
	e.recorder = r
	e.sinks.Store(nil)
}

// Recorder returns the open window's sink, or nil.
func (e *Engine) Recorder() Recorder { return e.current().recorder }

func (e *Engine) current() *sinkSet {
	if s := e.sinks.Load(); s != nil {
		return s
	}
	return e.gather()
}

func (e *Engine) gather() *sinkSet {
	e.changing.Lock()
	tools := e.tools
	s := &sinkSet{recorder: e.recorder}
	for _, t := range tools {
		if t.load(); t.native != nil && !e.detached {
			s.tools = append(s.tools, t)
		}
	}
	e.sinks.Store(s)
	e.changing.Unlock()

	for _, t := range tools {
		t.warnIfBroken()
	}
	return s
}

// Mark hands an instant to every sink.
func (e *Engine) Mark(ctx context.Context, m *Mark) {
	s := e.current()
	e.unpinned.each(s.tools, func(_ int, n Native) { n.Mark(ctx, m) })
	if s.recorder != nil {
		s.recorder.Mark(ctx, m)
	}
}

// Count hands a counter's value to every sink.
func (e *Engine) Count(name string, value int64) {
	s, c := e.current(), e.Counter(name)
	if c == nil {
		return
	}
	e.unpinned.each(s.tools, func(_ int, n Native) { n.Count(c, value) })
	if s.recorder != nil {
		s.recorder.Count(c, value)
	}
}

// Stats is what an engine has counted so far.
type Stats struct {
	Pinned, MaxPinned           int
	Fallbacks, Misuse, Unlisted uint64
}

// Stats returns the counts.
func (e *Engine) Stats() Stats {
	threads.bury()
	return Stats{
		Pinned:    int(e.pinned.Load()),
		MaxPinned: e.budget().Max,
		Fallbacks: e.fallbacks.Load(),
		Misuse:    e.misuse.Load(),
		Unlisted:  e.unlisted.Load(),
	}
}
