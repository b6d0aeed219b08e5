package payload

import (
	"encoding/hex"
	"strings"
)

// Parse reads a payload of any version from the JSON that nsys exports. ok is
// false if it is somebody else's.
//
// It does not use a JSON decoder: the object is flat, a report can hold millions,
// and nsys writes an id that is all digits as a bare number, too big to be one.
func Parse(text string) (ids, link IDs, ok bool) {
	for {
		_, rest, _ := strings.Cut(text, `"`)
		key, rest, found := strings.Cut(rest, `"`)
		if !found {
			return ids, link, ok
		}
		end := strings.IndexAny(rest, ",{}")
		if end < 0 {
			return IDs{}, IDs{}, false
		}
		value := strings.Trim(rest[:end], `:" `)
		text = rest[end:]
		switch key {
		case KeyVersion:
			ok = true
		case KeyTrace:
			DecodeID(ids.Trace[:], value)
		case KeySpan:
			DecodeID(ids.Span[:], value)
		case KeyParent:
			DecodeID(ids.Parent[:], value)
		case KeySampled:
			ids.Sampled = value == "1"
		case KeyOwnSpan:
			ids.Borrowed = value == "0"
		case KeyLinkTrace:
			DecodeID(link.Trace[:], value)
		case KeyLinkSpan:
			DecodeID(link.Span[:], value)
		}
	}
}

// DecodeID fills id from hex digits, whose leading zeros may be missing. If they
// are anything else it zeroes id, and reports false.
func DecodeID(id []byte, digits string) bool {
	padded := []byte("00000000000000000000000000000000")[:2*len(id)]
	if digits != "" && len(digits) <= len(padded) {
		copy(padded[len(padded)-len(digits):], digits)
		if _, err := hex.Decode(id, padded); err == nil {
			return true
		}
	}
	clear(id)
	return false
}
