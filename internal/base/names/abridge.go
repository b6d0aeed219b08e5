package names

import "unicode/utf8"

// Abridge returns s as [Printable] does, cut with an ellipsis if it is over n bytes long.
func Abridge(s string, n int) string {
	if len(s) > n {
		s = Prefix(s, n) + ellipsis
	}
	return Printable(s)
}

// AbridgeMiddle is like [Abridge], but keeps both ends, since names that share a beginning differ in the rest.
func AbridgeMiddle(s string, n int) string {
	if len(s) > n {
		tail := len(s) - n/2
		for tail < len(s) && !utf8.RuneStart(s[tail]) {
			tail++
		}
		s = Prefix(s, n-n/2) + ellipsis + s[tail:]
	}
	return Printable(s)
}
