// Package nsight reads a Nsight Systems report, and works out what caused what.
//
// [Open] loads every range, CUDA call and piece of device work into [Report.Events],
// puts their times on the capture's timeline, and gives each its parent.
//
// A report can hold tens of millions of events, and PyTorch gives each a name of
// its own. So only times and relations stay in memory, at 36 bytes an event and 34
// more for one with ids. [Report.Describe] and [Report.Marks] read the rest when it
// is needed.
//
// [FromProfile] makes a report of any other file.
package nsight

import (
	"cmp"
	"database/sql"
	"encoding/binary"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Kind is the kind of an event. Events are grouped by it, in this order.
type Kind uint8

// The kinds. A new one goes last, since imported ids hash an event's position.
const (
	Range Kind = iota
	Call
	Kernel
	Memcpy
	Memset
	// Graph is one replay of a CUDA graph whose nodes were not traced.
	Graph
	kinds
)

func (k Kind) String() string {
	return [...]string{"range", "call", "kernel", "memcpy", "memset", "graph"}[k]
}

// OnDevice reports whether events of this kind ran on a GPU.
func (k Kind) OnDevice() bool { return k >= Kernel }

// None stands for no event, where an index into [Report.Events] is expected.
const None int32 = -1

// Event is an NVTX range, a CUDA API call, or work on a device. Its times count
// from 0 on Nsight's timeline, and lie within the capture.
type Event struct {
	Start, End time.Duration
	// Parent is the launching call of device work. For anything else it is the
	// innermost range that held its thread.
	Parent int32
	thread int32
	// ref is a range's index in Report.ids, and anything else's correlation id.
	ref  int32
	Kind Kind
	// Unclosed says that it had not ended when the capture did, so End is the capture's,
	// or that it is [Event.Cut].
	Unclosed bool
	// Untimed says that the report gives it no time within the capture. Start and
	// End are then 0, and it must not be shown or sent.
	Untimed bool
	traits  traits
}

// traits is a set of the further facts about an event.
type traits uint8

const (
	// pushed is a push/pop range.
	pushed traits = 1 << iota
	// loose is a range that did not hold its thread, so nothing nests in it.
	loose
	// ours is a range that this library emitted, with or without ids.
	ours
	// traceparent is a range that takes its ids from its name.
	traceparent
	// kept is a range of a request that the flight recorder exported.
	kept
	// beganEarlier is an event that was under way when the capture began.
	beganEarlier
	// cut is a range that a shutdown closed before its span ended.
	cut
	// unrecorded is a range that is known only from the mark that a window left for it.
	unrecorded
)

func (e *Event) is(t traits) bool { return e.traits&t != 0 }

// Length returns the event's duration.
func (e *Event) Length() time.Duration { return e.End - e.Start }

// BeganEarlier reports whether the event began before the capture, so that Start is 0.
func (e *Event) BeganEarlier() bool { return e.is(beganEarlier) }

// Cut reports whether a shutdown closed the range early, so that End is the shutdown's.
func (e *Event) Cut() bool { return e.is(cut) }

// Unrecorded reports whether the range came from [Report.AddUnrecorded], and so has no times.
func (e *Event) Unrecorded() bool { return e.is(unrecorded) }

// IsOurs reports whether the event is a range that this library emitted.
func (e *Event) IsOurs() bool { return e.is(ours) }

// IsTraceparent reports whether the event is a range named traceparent=…. It has
// the ids in its name, passes them to what it holds, and makes no span.
func (e *Event) IsTraceparent() bool { return e.is(traceparent) }

// Kept reports whether the event is a range with ids that the flight recorder
// exported, or a traceparent that names one.
func (e *Event) Kept() bool { return e.is(kept) }

// Link is a link between two spans, in either direction.
type Link struct{ A, B [8]byte }

// Report is an open report.
type Report struct {
	// Epoch is the Unix time, in nanoseconds, of 0 on the timeline. It is 0 if the
	// report does not give the time of day.
	Epoch  int64
	Events []Event
	Links  []Link
	// SpanIDsOnly says that nsys was too old to take the ids payload. Ranges then
	// have true span ids, made-up trace ids and no sampled flag.
	SpanIDsOnly bool

	// window is what the report was made from, if it has no db.
	window *profile.Profile
	// windowWork is its device work that has an event.
	windowWork []profile.DeviceWork
	db         *sql.DB
	tempDir    string
	progress   Progress
	columns    map[string]map[string]bool

	capture capture
	// seed makes this report's ids differ from any other's.
	seed uint64
	// storedStarts has the start that the file gives to each event whose Start differs.
	storedStarts map[int32]time.Duration

	first   [kinds + 1]int32 // where each kind begins in Events
	ids     []payload.IDs
	anchors []int32 // of each event but the unrecorded, which have ids
	threads []globalID
	domains map[domainKey]string
	renames []rename
	// lastNames has the ranges with no span of their own that SetName renamed.
	lastNames map[int32]string
	// opened has the spans that a window found open, and added those that AddUnrecorded took from it.
	opened map[spanInProcess]openSpan
	added  []openSpan
	// keptIn has the process of each span that the flight recorder exported.
	keptIn map[spanKey]globalID
	// stops has the times of each process's flush and cut marks.
	stops map[globalID][]time.Duration
	// badTraceparents counts the ranges named traceparent=… that hold no valid header.
	badTraceparents int
}

// globalID is Nsight's id for a thread, or for a process if its low 24 bits are 0.
type globalID int64

// process returns the id of the process, which also says which machine it ran on.
func (g globalID) process() globalID { return g &^ 0xFFFFFF }

func (g globalID) pid() int { return int(g >> 24 & 0xFFFFFF) }

func (g globalID) tid() int { return int(g & 0xFFFFFF) }

func (r *Report) threadOf(i int32) globalID { return r.threads[r.Events[i].thread] }

// IDs returns the ids in a range's payload or its traceparent name, or nil.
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

// Exported reports whether the program exported the span that a range's ids name,
// because it was sampled or kept.
func (r *Report) Exported(i int32) bool {
	ids := r.IDs(i)
	return ids != nil && (ids.Sampled || r.Events[i].Kept())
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
func (r *Report) Process(i int32) int { return r.threadOf(i).pid() }

// HasSeveralProcesses reports whether the events come from more than one process.
func (r *Report) HasSeveralProcesses() bool {
	return slices.ContainsFunc(r.threads, func(g globalID) bool { return g.process() != r.threads[0].process() })
}

// Thread returns the id of the thread on which an event began; 0 on a device.
func (r *Report) Thread(i int32) int { return r.threadOf(i).tid() }

// SpanID returns the id of an event's own span, or one made from the event that is
// the same whenever this report is read.
func (r *Report) SpanID(i int32) (id [8]byte) {
	if r.IsGoSpan(i) {
		return r.IDs(i).Span
	}
	start, corrected := r.storedStarts[i]
	if !corrected {
		start = r.Events[i].Start
	}
	binary.BigEndian.PutUint64(id[:], r.Hash(uint64(i), uint64(start)))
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

// Hash makes an id, never 0, from two numbers and the report's identity. Users
// store these ids by importing, so it must not change.
func (r *Report) Hash(a, b uint64) uint64 { return max(1, mix(mix(mix(r.seed)^b)^a)) }

// mix is the finaliser of the SplitMix64 generator.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
