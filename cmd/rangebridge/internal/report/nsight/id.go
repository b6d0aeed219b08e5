package nsight

import (
	"fmt"
	"strings"
)

// ID is a trace id or a span id. A short one may be either, as leading zeros are
// often left off.
type ID [16]byte

func (id ID) String() string {
	return strings.TrimPrefix(fmt.Sprintf("%x", id[:]), "0000000000000000")
}

// Find returns the trace that id names, and the event if it names a span. An id of
// 64 bits may also be the low half of a trace id, which is all that some headers carry.
func (r *Report) Find(id ID) (trace [16]byte, span int32, err error) {
	short, low := [8]byte(id[:8]) == [8]byte{}, [8]byte(id[8:])
	// mention is a range whose ids hold low in some other way than as its own span.
	span, mention := None, None
	for i := range int32(len(r.Events)) {
		ids := r.IDs(i)
		if (ids != nil || r.Events[i].Parent == None) && r.TraceID(i) == id {
			return id, None, nil
		}
		switch {
		case !short || span != None:
		case r.SpanID(i) == low:
			span = i
		case ids != nil && (ids.Span == low || ids.Parent == low || [8]byte(ids.Trace[8:]) == low):
			mention = i
		}
	}
	switch {
	case span != None:
		return r.TraceID(r.Anchor(span)), span, nil
	case mention != None:
		return r.TraceID(mention), None, nil
	}
	why := "the request may have run outside the capture, or in another process"
	if r.SpanIDsOnly && !short {
		why = "give a span id, since " + spanIDsOnlyCause
	} else if !r.HasIDs() {
		why = "the report has no rangebridge ids at all"
	}
	return trace, None, fmt.Errorf("no trace or span %v is in the report: %s; run find with no id to list what is there", id, why)
}
