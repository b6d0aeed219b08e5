package engine

import (
	"strings"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
)

const (
	// MaxNames caps the names of each kind that are registered with the tools, which
	// never free one. The kinds are guards' own names, other ranges' names, and marks.
	MaxNames = 10_000
	// MaxDomains caps the domains. Later ones share [OwnDomain].
	MaxDomains = 256
	// MaxCounters caps the counters. Later ones are dropped.
	MaxCounters = 256
	// OwnDomain is where guards and the library's own events go by default.
	OwnDomain = "rangebridge"
)

// nameTables holds every name that a tool may have been given. Each kind has a table of
// its own, so that a flood of one cannot crowd out another.
type nameTables struct {
	own, unnamed              Domain
	domains                   names.Table[string, *Domain]
	counters                  names.Table[string, *Counter]
	fixed, ranges, marks      labelTable
	renames                   labelTable // for observers alone
	unlisted                  atomic.Uint64
	domainsFull, countersFull diag.Once
}

type labelTable struct {
	names.Table[labelKey, *Label]
	kind string
	full diag.Once
}

type labelKey struct {
	domain *Domain
	text   string
}

func (t *nameTables) initNames() {
	t.own.Name = OwnDomain
	t.domains.Cap, t.counters.Cap = MaxDomains, MaxCounters
	t.fixed.Cap, t.ranges.Cap, t.marks.Cap, t.renames.Cap = MaxNames, MaxNames, MaxNames, MaxNames
	t.fixed.kind, t.ranges.kind, t.marks.kind = "guard", "range", "mark"
	// These must be registered, and the table may be full by the time they are needed.
	findLabel(&t.fixed, &t.own, payload.RangeWindow)
	findLabel(&t.fixed, &t.own, payload.MarkFlush)
	findLabel(&t.fixed, &t.own, payload.MarkCut)
}

// Domain returns the domain of that name; "" gives [OwnDomain].
func (t *nameTables) Domain(name string) *Domain {
	if name == "" || name == OwnDomain {
		return &t.own
	}
	name = names.Clean(name)
	if d, ok := t.domains.Get(name); ok {
		return d
	}
	kept := strings.Clone(name)
	if d, ok := t.domains.Add(kept, func() *Domain { return &Domain{Name: kept} }); ok {
		return d
	}
	t.domainsFull.Warnf("more than %d domains or tracer scopes; %q and later ones share the domain %q",
		MaxDomains, name, OwnDomain)
	return &t.own
}

// FixedLabel returns the label of a guard's own name, or of one of the library's.
func (e *Engine) FixedLabel(d *Domain, text string) *Label { return e.labelIn(&e.fixed, d, text) }

// Label returns the label of any other range.
func (e *Engine) Label(d *Domain, text string) *Label { return e.labelIn(&e.ranges, d, text) }

// MarkLabel returns the label of a mark with the user's text.
func (e *Engine) MarkLabel(d *Domain, text string) *Label { return e.labelIn(&e.marks, d, text) }

func (e *Engine) labelIn(table *labelTable, d *Domain, text string) *Label {
	l := findLabel(table, d, text)
	if !l.Listed {
		e.unlisted.Add(1)
		if e.Attached() {
			table.full.Warnf("more than %d distinct %s names; %q and later ones are sent as text, which is slower "+
				"and which VTune groups as one task: keep ids and counts in attributes", MaxNames, table.kind, l.Text)
		}
	}
	return l
}

func findLabel(table *labelTable, d *Domain, text string) *Label {
	text = names.Clean(text)
	if l, ok := table.Get(labelKey{d, text}); ok {
		return l
	}
	// The text may be a small part of something large.
	l := &Label{Domain: d, Text: strings.Clone(text)}
	listed, ok := table.Add(labelKey{d, l.Text}, func() *Label {
		l.Listed = true
		return l
	})
	if ok {
		return listed
	}
	return l
}

// ownEvent describes one of the library's own events.
func (e *Engine) ownEvent(name string) Event {
	return Event{Label: e.FixedLabel(&e.own, name), Site: &Site{}}
}

// Counter returns the counter of that name, or nil if there are too many.
func (t *nameTables) Counter(name string) *Counter {
	name = names.Clean(name)
	if c, ok := t.counters.Get(name); ok {
		return c
	}
	kept := strings.Clone(name)
	c, ok := t.counters.Add(kept, func() *Counter { return &Counter{Name: kept, Domain: &t.own} })
	if !ok {
		t.countersFull.Warnf("more than %d counters; %q and later ones are dropped", MaxCounters, name)
	}
	return c
}
