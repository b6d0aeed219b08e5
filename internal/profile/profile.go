// Package profile is what a window recorded, as plain data. Its subpackages write
// it in each format, and read it back from a timeline. Other tools' files are read into it too.
package profile

import (
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// None stands for no range, where an index into [Profile.Ranges] is expected.
const None int32 = -1

// Profile is what a window recorded. Times count from the window's opening.
type Profile struct {
	Began  time.Time
	Length time.Duration

	// Ranges are in order of start, so a parent comes before its children.
	Ranges     []Range
	Attributes map[int32][]attribute.KeyValue
	Marks      []Mark
	Samples    []Sample
	Blocks     []Block
	Device     []DeviceWork
	Steps      []Step
	// Pauses are in order of start, do not overlap, and lie within the window.
	Pauses []Pause

	// StoredMemoryUse stands in for Blocks in a profile that was read from a timeline.
	StoredMemoryUse *MemoryUse
	// NamesOnly says that the profile was read from a file that does not say which
	// guard made each range, so that Guard is Name.
	NamesOnly bool

	// Notes say what is missing, and why. Every format shows them.
	Notes []string
}

// Range is one timed run.
type Range struct {
	*Kind
	Start, End time.Duration
	IDs        payload.IDs
	// Clipped says that the range was still open when the window closed, or when it was sent.
	Clipped bool
	Traits  Traits
	Parent  int32
	// Detail is nil unless a reader was asked for it, or the flight recorder left attributes that every command needs.
	Detail *Detail
}

// Traits is a set of the facts that a file of spans gives about one.
type Traits uint8

// The traits.
const (
	Client Traits = 1 << iota
	Server
	Failed
	// Kept is a request that the flight recorder sent, and Snapshot its copy of a running one.
	Kept
	Snapshot
	// Replaced is a snapshot of a request that the profile also has in a later state. It has no parent.
	Replaced
)

// Is reports whether the range has any of the traits.
func (r *Range) Is(t Traits) bool { return r.Traits&t != 0 }

// Kind is what many ranges share.
type Kind struct {
	Name, Domain string
	// Guard is the name that all the ranges of one guard share. For an ordinary span,
	// and for one that was renamed, it is Name.
	Guard string
	// Track names a row of the timeline, and is "" for the default one.
	Track string
	// Service names the program that it ran in, if the file says.
	Service string
}

// Mark is an instant.
type Mark struct {
	Name string
	// IDs names the span that it is in, and Link the other span if it stands for a link.
	IDs, Link payload.IDs
	At        time.Duration
	Range     int32
	// Inferred says that it is no event, but what a watchdog saw its range doing, for that Length.
	Inferred bool
	Length   time.Duration
	Detail   *Detail
}

// Sample is one value of a counter.
type Sample struct {
	Name  string
	At    time.Duration
	Value int64
}

// Block is one allocation. One that was never freed ends with the window.
type Block struct {
	Name       string
	Addr, Size uint64
	Start, End time.Duration
	Freed      bool
	Range      int32
}

// DeviceWork is the time that a stream took over what one range launched.
type DeviceWork struct {
	// Name is a kernel's or a copy's, in a profile made from another tool's file. Only
	// there can Launch be None.
	Name       string
	Stream     string
	Start, End time.Duration
	Launch     int32
}

// Step is one turn of a training loop.
type Step struct {
	Number     int
	Start, End time.Duration
}

// Pause is the time for which one cycle of the garbage collector stopped the program.
// A cycle stops it twice. The runtime tells only their sum and when the second
// ended, so the pause has that length and ends there.
type Pause struct {
	Start, End time.Duration
	// Cycle is the number of the collection, as GODEBUG=gctrace=1 prints it.
	Cycle int64
}

// HasSeveralServices reports whether the ranges ran in more than one service.
func (p *Profile) HasSeveralServices() bool {
	return slices.ContainsFunc(p.Ranges, func(r Range) bool { return r.Service != p.Ranges[0].Service })
}

// Note adds a count to the notes, unless it is 0.
func (p *Profile) Note(count int64, what string) {
	if count > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("%s: %d.", what, count))
	}
}
