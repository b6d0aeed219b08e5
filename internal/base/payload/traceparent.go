package payload

import (
	"encoding/hex"
	"strings"
)

// TraceparentPrefix begins the name of a range by which another thread or process
// joins a request. The value of a W3C traceparent header follows it.
const TraceparentPrefix = "traceparent="

// ParseTraceparent reads the name of such a range. ok is false for any other name, and for an invalid header.
func ParseTraceparent(name string) (ids IDs, ok bool) {
	if header, found := strings.CutPrefix(name, TraceparentPrefix); found {
		ids, _, ok = ParseHeader(header)
	}
	return ids, ok
}

// ParseHeader reads the value of a W3C traceparent. The ids are Borrowed, since it makes no span.
//
// Digits may be in either case, and space around the header is ignored.
func ParseHeader(header string) (ids IDs, traceFlags byte, ok bool) {
	fields := strings.SplitN(strings.TrimSpace(header), "-", 5)
	if len(fields) < 4 {
		return IDs{}, 0, false
	}
	var version, flags [1]byte
	for i, field := range [...][]byte{version[:], ids.Trace[:], ids.Span[:], flags[:]} {
		if len(fields[i]) != hex.EncodedLen(len(field)) || !DecodeID(field, fields[i]) {
			return IDs{}, 0, false
		}
	}
	// Version ff is reserved, and only a version after 00 may add fields.
	if version[0] == 0xff || version[0] == 0 && len(fields) > 4 || ids.Trace == [16]byte{} || !ids.Valid() {
		return IDs{}, 0, false
	}
	ids.Sampled, ids.Borrowed = flags[0]&1 != 0, true
	return ids, flags[0], true
}
