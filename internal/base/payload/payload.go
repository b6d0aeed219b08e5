// Package payload holds a range's ids and their stored form: the NVTX payload in a
// Nsight report, and the ITT metadata in a VTune result.
//
// Users keep those files, so a field may be added but never renamed, removed or
// given a new meaning. docs/formats.md describes each version.
package payload

import (
	"encoding/binary"
	"unsafe"
)

// Version is the version that this release writes.
const Version = 1

// The names of the fields.
const (
	KeyVersion   = "rangebridge"
	KeyTrace     = "trace_id"
	KeySpan      = "span_id"
	KeyParent    = "parent_span_id"
	KeySampled   = "sampled"
	KeyOwnSpan   = "own_span"
	KeyLinkTrace = "link_trace_id"
	KeyLinkSpan  = "link_span_id"
)

// The names of the library's own events.
const (
	// RangeWindow is the range that spans a profiler window.
	RangeWindow = "window"
	// MarkLink and MarkError stand for a span's link, and for its error, error status or panic.
	MarkLink  = "link"
	MarkError = "exception"
	// MarkRenamed is followed by a span's new name.
	MarkRenamed = "renamed: "
	// MarkOpen is followed by the name of a range that a window found open.
	MarkOpen = "open: "
	// MarkFlush makes a tool write out what came before.
	MarkFlush = "flush"
	// MarkKept says that the flight recorder exported a request, sampled or not. It has the ids of
	// the local root span, or of a batch that was sent with it. It also has them as its link, which
	// tells it from a user's mark of the same name.
	MarkKept = "kept"
	// MarkCut says that a shutdown closed a span's range before the span ended. It has the
	// range's ids, and has them as its link too, as MarkKept does.
	MarkCut = "cut"
)

// Record is the NVTX payload. Ids are hex, end in NUL, and are all zeros if absent.
type Record struct {
	trace     [33]byte
	span      [17]byte
	parent    [17]byte
	sampled   uint8
	ownSpan   uint8
	version   uint8
	linkTrace [33]byte
	linkSpan  [17]byte
}

// Field is one member of a [Record]: a string, or a number if Size is 1.
type Field struct {
	Key          string
	Offset, Size uintptr
}

// Fields describes a whole [Record]. Only a link's mark has all of them.
var Fields = [...]Field{
	{KeyTrace, unsafe.Offsetof(Record{}.trace), unsafe.Sizeof(Record{}.trace)},
	{KeySpan, unsafe.Offsetof(Record{}.span), unsafe.Sizeof(Record{}.span)},
	{KeyParent, unsafe.Offsetof(Record{}.parent), unsafe.Sizeof(Record{}.parent)},
	{KeySampled, unsafe.Offsetof(Record{}.sampled), 1},
	{KeyOwnSpan, unsafe.Offsetof(Record{}.ownSpan), 1},
	{KeyVersion, unsafe.Offsetof(Record{}.version), 1},
	{KeyLinkTrace, unsafe.Offsetof(Record{}.linkTrace), unsafe.Sizeof(Record{}.linkTrace)},
	{KeyLinkSpan, unsafe.Offsetof(Record{}.linkSpan), unsafe.Sizeof(Record{}.linkSpan)},
}

// RangeFields is how many of [Fields] every other event has.
const RangeFields = 6

// Fill sets a zero Record, and returns how many of [Fields] it used. link may be nil.
func (r *Record) Fill(ids, link *IDs) int {
	r.version = Version
	putIDs(&r.trace, &r.span, ids)
	putHex((*[16]byte)(r.parent[:]), &ids.Parent)
	if ids.Sampled {
		r.sampled = 1
	}
	if !ids.Borrowed {
		r.ownSpan = 1
	}
	if link == nil || !link.Valid() {
		return RangeFields
	}
	putIDs(&r.linkTrace, &r.linkSpan, link)
	return len(Fields)
}

// putHex writes eight bytes as sixteen digits. It is on the path of every range.
func putHex(text *[16]byte, id *[8]byte) {
	x := binary.BigEndian.Uint64(id[:])
	binary.BigEndian.PutUint64(text[:8], hexDigits(x>>32))
	binary.BigEndian.PutUint64(text[8:], hexDigits(x&0xffffffff))
}

// hexDigits turns four bytes into eight digits, all at once.
func hexDigits(x uint64) uint64 {
	const ones = 0x0101010101010101
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * ones) // a digit in each byte
	letters := (x + 6*ones) >> 4 & ones
	return x + '0'*ones + letters*('a'-'9'-1)
}

// putIDs writes a trace id and a span id.
func putIDs(trace *[33]byte, span *[17]byte, ids *IDs) {
	putHex((*[16]byte)(trace[:]), (*[8]byte)(ids.Trace[:]))
	putHex((*[16]byte)(trace[16:]), (*[8]byte)(ids.Trace[8:]))
	putHex((*[16]byte)(span[:]), &ids.Span)
}

// MaxText bounds what [AppendText] adds. It is also what VTune shows of a string.
const MaxText = 256

// AppendText appends the fields as "key=value" words, if there are any ids.
func AppendText(text []byte, ids, link *IDs) []byte {
	if !ids.Valid() && (link == nil || !link.Valid()) {
		return text
	}
	var r Record
	fields := Fields[:r.Fill(ids, link)]
	raw := (*[unsafe.Sizeof(r)]byte)(unsafe.Pointer(&r))
	for i, f := range fields {
		value := raw[f.Offset:][:f.Size]
		if i > 0 {
			text = append(text, ' ')
		}
		text = append(append(text, f.Key...), '=')
		if f.Size == 1 {
			text = append(text, '0'+value[0])
		} else {
			text = append(text, value[:f.Size-1]...)
		}
	}
	return text
}
