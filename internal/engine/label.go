package engine

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

const (
	// MaxNames caps the names registered with the tools, which never free one.
	MaxNames = 10_000
	// MaxDomains caps the domains. Later ones share [OwnDomain].
	MaxDomains = 256
	// MaxCounters caps the counters. Later ones are dropped.
	MaxCounters = 256
	// OwnDomain is where guards and the library's own events go by default.
	OwnDomain = "rangebridge"
)

// Slot is a tool's place in the engine, under which its handles are cached.
type Slot int

// Registrar makes a tool's handles. Each is asked for once.
type Registrar interface {
	// NewDomain is given "" for the tool's default domain.
	NewDomain(name string) uintptr
	NewName(domain uintptr, text string) uintptr
}

// Domain is a namespace of ranges.
type Domain struct {
	Name    string
	handles handleCache
}

// Label is a clean name in a domain.
type Label struct {
	Domain *Domain
	Text   string
	// Listed is false for a name that came after the table was full. It has no
	// handle, and travels as text each time.
	Listed  bool
	handles handleCache
}

// Handles returns the tool's handles for the label's domain and, if it is
// listed, its name.
func (l *Label) Handles(slot Slot, r Registrar) (domain, name uintptr) {
	domain = l.Domain.handle(slot, r)
	if l.Listed {
		name = l.handles.get(slot, func() uintptr { return r.NewName(domain, l.Text) })
	}
	return domain, name
}

// Counter is a named series of values.
type Counter struct {
	Name    string
	Domain  *Domain
	handles handleCache
}

// Handle returns the tool's handle for the counter, which create makes once.
func (c *Counter) Handle(slot Slot, r Registrar, create func(domain uintptr, name string) uintptr) uintptr {
	return c.handles.get(slot, func() uintptr { return create(c.Domain.handle(slot, r), c.Name) })
}

func (d *Domain) handle(slot Slot, r Registrar) uintptr {
	return d.handles.get(slot, func() uintptr { return r.NewDomain(d.Name) })
}

type handleCache struct {
	filling sync.Mutex
	filled  atomic.Uint32 // one bit a slot, since 0 can be a handle
	values  [osthread.MaxTools]uintptr
}

func (c *handleCache) get(slot Slot, create func() uintptr) uintptr {
	bit := uint32(1) << slot
	if c.filled.Load()&bit == 0 {
		c.filling.Lock()
		if c.filled.Load()&bit == 0 {
			c.values[slot] = create()
			c.filled.Or(bit)
		}
		c.filling.Unlock()
	}
	return c.values[slot]
}

type labelKey struct {
	domain *Domain
	text   string
}

// Domain returns the domain of that name; "" gives [OwnDomain].
func (e *Engine) Domain(name string) *Domain {
	if name == "" || name == OwnDomain {
		return &e.own
	}
	name = names.Clean(name)
	if d, ok := e.domains.Get(name); ok {
		return d
	}
	kept := strings.Clone(name)
	if d, ok := e.domains.Add(kept, func() *Domain { return &Domain{Name: kept} }); ok {
		return d
	}
	e.domainsFull.Warnf("more than %d domains or tracer scopes; %q and later ones share the domain %q",
		MaxDomains, name, OwnDomain)
	return &e.own
}

// Label returns the label for any text.
func (e *Engine) Label(d *Domain, text string) *Label {
	text = names.Clean(text)
	if l, ok := e.labels.Get(labelKey{d, text}); ok {
		return l
	}
	// The text may be a small part of something large.
	l := &Label{Domain: d, Text: strings.Clone(text)}
	listed, ok := e.labels.Add(labelKey{d, l.Text}, func() *Label {
		l.Listed = true
		return l
	})
	if ok {
		return listed
	}
	e.unlisted.Add(1)
	e.labelsFull.Warnf("more than %d distinct range names; %q and later ones are sent as text, which is slower "+
		"and which VTune groups as one task: keep ids and counts in attributes", MaxNames, text)
	return l
}

// Counter returns the counter of that name, or nil if there are too many.
func (e *Engine) Counter(name string) *Counter {
	name = names.Clean(name)
	if c, ok := e.counters.Get(name); ok {
		return c
	}
	kept := strings.Clone(name)
	c, ok := e.counters.Add(kept, func() *Counter { return &Counter{Name: kept, Domain: &e.own} })
	if !ok {
		e.countersFull.Warnf("more than %d counters; %q and later ones are dropped", MaxCounters, name)
	}
	return c
}
