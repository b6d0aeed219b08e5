package nsight

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// ID is a trace id or a span id. A short one may be either, as leading zeros are
// often left off.
type ID [16]byte

var (
	inPath      = regexp.MustCompile(`/traces?/([0-9a-f]+)(?:/|$)`)
	traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}$`)
)

// ParseID reads hex digits, the URL of a trace in Jaeger, or a traceparent header.
func ParseID(text string) (ID, error) {
	digits := strings.TrimPrefix(strings.ToLower(setting.Unquote(text)), "0x")
	if m := traceparent.FindStringSubmatch(digits); m != nil {
		digits = m[1]
	} else if u, err := url.Parse("/" + digits); err == nil {
		if m := inPath.FindStringSubmatch(u.Path); m != nil {
			digits = m[1]
		}
	}
	var id ID
	if !payload.DecodeID(id[:], digits) || id == (ID{}) {
		return id, fmt.Errorf("%.100q is not a trace id (up to 32 hex digits), a span id (up to 16) "+
			"or a Jaeger URL that ends in /trace/ID", text)
	}
	return id, nil
}

// Find returns the trace that id names, and the event if it names a span.
func (r *Report) Find(id ID) (trace [16]byte, span int32, err error) {
	span = None
	for i := range int32(len(r.Events)) {
		isAnchor := r.IDs(i) != nil || r.Events[i].Parent == None
		if isAnchor && r.TraceID(i) == id {
			return id, None, nil
		}
		if span == None && [8]byte(id[:8]) == [8]byte{} && r.SpanID(i) == [8]byte(id[8:]) {
			span = i
		}
	}
	if span != None {
		return r.TraceID(r.Anchor(span)), span, nil
	}
	why := "the request may have run outside the capture, or in another process"
	if !r.HasIDs() {
		why = "the report has no rangebridge ids at all"
	}
	return trace, None, fmt.Errorf("no trace or span %s is in the report: %s; run find with no id to list what is there",
		strings.TrimPrefix(fmt.Sprintf("%x", id[:]), "0000000000000000"), why)
}
