// Package payload holds a range's ids and their stored form: the NVTX payload in a
// Nsight report, and the ITT metadata in a VTune result.
//
// The NVTX payload itself is written in C, by package nvtxspan.
//
// Users keep those files, so a field may be added but never renamed, removed or
// given a new meaning. docs/formats.md describes each version.
package payload

import "encoding/hex"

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
	// RenamedFrom and a range's first name follow the new name of a range with no span of its own,
	// whose ids do not say which range is meant.
	RenamedFrom = ", was: "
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
	// MarkDisclaim says that the program may export the span of a range that is open now, and leave
	// the range open. It has no ids, and only "rangebridge run" is sent it. The shim's events.c has this name too.
	MarkDisclaim = "disclaim"
)

// MaxText bounds what [AppendText] adds. It is also what VTune shows of a string.
const MaxText = 256

// AppendText appends the fields as "key=value" words, if there are any ids. link may be nil.
func AppendText(text []byte, ids, link *IDs) []byte {
	hasLink := link != nil && link.Valid()
	if !ids.Valid() && !hasLink {
		return text
	}
	text = hex.AppendEncode(append(text, KeyTrace+"="...), ids.Trace[:])
	text = hex.AppendEncode(append(text, " "+KeySpan+"="...), ids.Span[:])
	text = hex.AppendEncode(append(text, " "+KeyParent+"="...), ids.Parent[:])
	text = append(append(text, " "+KeySampled+"="...), digit(ids.Sampled))
	text = append(append(text, " "+KeyOwnSpan+"="...), digit(!ids.Borrowed))
	text = append(append(text, " "+KeyVersion+"="...), '0'+Version)
	if hasLink {
		text = hex.AppendEncode(append(text, " "+KeyLinkTrace+"="...), link.Trace[:])
		text = hex.AppendEncode(append(text, " "+KeyLinkSpan+"="...), link.Span[:])
	}
	return text
}

func digit(set bool) byte {
	if set {
		return '1'
	}
	return '0'
}
