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
		value, rest, found := cutValue(rest)
		if !found {
			return IDs{}, IDs{}, false
		}
		text = rest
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

// cutValue returns the value that follows a key, without its quotes, and the text after
// it. An object counts as an empty value, so that its own keys are read next.
func cutValue(text string) (value, rest string, found bool) {
	isPadding := func(c byte) bool { return c == ':' || c == '"' || c == ' ' }
	start := 0
	for start < len(text) && isPadding(text[start]) {
		start++
	}
	for next := start; next < len(text); next++ {
		if c := text[next]; c == ',' || c == '{' || c == '}' {
			end := next
			for end > start && isPadding(text[end-1]) {
				end--
			}
			return text[start:end], text[next:], true
		}
	}
	return "", "", false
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
