package engine

import (
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

// Site is what all the ranges of one guard or one tracer have in common.
type Site struct {
	// Name is the guard's own name; a tracer has none.
	Name string
	// Color is 0xAARRGGBB, and 0 for the tool's choice.
	Color    uint32
	Category uint32
	// Pin asks for push and pop. ForcePin asks for them even where iter.Pull may be linked.
	Pin, ForcePin bool
	// SpanOnly is for spans that no tool or timeline should show: those that a scope
	// filter refused, and those that describe the past.
	SpanOnly bool

	// wantedByAll is the last set of listeners whose observers all said that they want it.
	wantedByAll atomic.Pointer[listeners]
}

// Owner stands for the provider that a range belongs to. The zero Owner is ready.
type Owner struct {
	stopped atomic.Bool
	// SpansChecked counts the spans by which the flight recorder has checked how the provider is set up.
	SpansChecked atomic.Int32
}

// Event describes a range.
type Event struct {
	Label *Label
	Site  *Site
	// Owner is nil for a range that belongs to no provider of ours.
	Owner *Owner
	Track *Track
	// Start is set by the engine, and only for observers. It is later than the parent's.
	Start clock.Tick
	IDs   payload.IDs
	// Sendable says that the span is sampled, or that the flight recorder may keep it. It is set only if [UnderRun].
	Sendable bool
}

// Mark describes an instant in the span that IDs names.
type Mark struct {
	Event
	// Link is the other span, if the mark stands for a link.
	Link payload.IDs
}
