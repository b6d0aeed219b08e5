// Package nsight reads a Nsight Systems report, and works out what caused what.
//
// A report can hold tens of millions of events, and PyTorch gives each a name of
// its own. So only times and relations stay in memory, at 32 bytes an event and 36
// more for one with our ids. [Report.Describe] reads the rest when it is needed.
package nsight

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// Kind is the kind of an event. Events are grouped by it, in this order.
type Kind uint8

// The kinds.
const (
	Range Kind = iota
	Call
	Kernel
	Memcpy
	Memset
	kinds
)

func (k Kind) String() string { return [...]string{"range", "call", "kernel", "memcpy", "memset"}[k] }

// OnDevice reports whether events of this kind ran on a GPU.
func (k Kind) OnDevice() bool { return k >= Kernel }

// None stands for no event, where an index into [Report.Events] is expected.
const None int32 = -1

// Event is an NVTX range, a CUDA API call, or work on a device. Its times count
// from [Report.Epoch], as on Nsight's timeline.
type Event struct {
	Start, End time.Duration
	// Parent is the launching call of device work, and otherwise the innermost
	// range that held the thread throughout.
	Parent int32
	thread int32
	// ref is a range's index in Report.ids, and anything else's correlation id.
	ref  int32
	Kind Kind
	// Unclosed says that the report has no end for it, so End is the report's.
	Unclosed bool
	// loose says that it did not hold one thread from start to end.
	loose bool
}

// Length returns the event's duration.
func (e *Event) Length() time.Duration { return e.End - e.Start }

// Link is a link between two spans, in either direction.
type Link struct{ A, B [8]byte }

// Report is an open report.
type Report struct {
	// Epoch is the Unix time, in nanoseconds, of 0 on the timeline.
	Epoch  int64
	Events []Event
	Links  []Link

	db       *sql.DB
	tempDir  string
	progress Progress
	columns  map[string]map[string]bool

	first   [kinds + 1]int32 // where each kind begins in Events
	ids     []payload.IDs
	threads []int64 // Nsight's global ids
	renames []rename
}

// rename is a mark that may give a span a new name.
type rename struct {
	span [8]byte
	name string
}

// IDs returns our ids on a range, or nil.
func (r *Report) IDs(i int32) *payload.IDs {
	if e := &r.Events[i]; e.Kind == Range && e.ref != None {
		return &r.ids[e.ref]
	}
	return nil
}

// IsGoSpan reports whether an event is a range with a span of its own.
func (r *Report) IsGoSpan(i int32) bool {
	ids := r.IDs(i)
	return ids != nil && !ids.Borrowed
}

// ByStart orders events so that each comes before those inside it.
func (r *Report) ByStart(i, j int32) int {
	a, b := &r.Events[i], &r.Events[j]
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(i, j))
}

// HasIDs reports whether any range has our ids.
func (r *Report) HasIDs() bool { return len(r.ids) > 0 }

// Process returns the id of an event's process.
func (r *Report) Process(i int32) int { return int(r.threads[r.Events[i].thread] >> 24 & 0xFFFFFF) }

// Thread returns the id of the thread on which an event began; 0 on a device.
func (r *Report) Thread(i int32) int { return int(r.threads[r.Events[i].thread] & 0xFFFFFF) }

// Anchor returns the nearest range with our ids at or above an event, or else the
// top of its tree.
func (r *Report) Anchor(i int32) int32 {
	for r.IDs(i) == nil && r.Events[i].Parent != None {
		i = r.Events[i].Parent
	}
	return i
}

// SpanID returns the id of an event's own span, or one made from the event that is
// the same whenever this report is read.
func (r *Report) SpanID(i int32) (id [8]byte) {
	if r.IsGoSpan(i) {
		return r.IDs(i).Span
	}
	binary.BigEndian.PutUint64(id[:], r.Hash(uint64(i), uint64(r.Events[i].Start)))
	return id
}

// TraceID returns the trace of an anchor.
func (r *Report) TraceID(anchor int32) [16]byte {
	if ids := r.IDs(anchor); ids != nil {
		return ids.Trace
	}
	return r.TraceFor(r.SpanID(anchor))
}

// TraceFor returns the id of a trace that has no Go span, from that of its root.
func (r *Report) TraceFor(root [8]byte) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], r.Hash(binary.BigEndian.Uint64(root[:]), 0))
	copy(id[8:], root[:])
	return id
}

// Hash makes an id, never 0, from two numbers and the report's epoch. Users store
// these ids by importing, so it must not change.
func (r *Report) Hash(a, b uint64) uint64 { return max(1, mix(mix(mix(uint64(r.Epoch))^b)^a)) }

// mix is the finaliser of the SplitMix64 generator.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
