// Package names makes users' text safe for tools and terminals, and keeps
// capped tables of it.
package names

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxBytes is the longest name that a tool is given. Nsight drops the push
	// of a very long name, and the matching pop then closes the parent.
	MaxBytes = 1024
	// Unnamed stands in for an empty name.
	Unnamed = "(unnamed)"

	replacement = string(utf8.RuneError)
	ellipsis    = "…"
)

// Clean returns s as valid UTF-8, with no NUL, not empty, and at most
// [MaxBytes] long. One invalid name makes "nsys stats" refuse a whole report.
func Clean(s string) string {
	if s == "" {
		return Unnamed
	}
	if len(s) <= MaxBytes && strings.IndexByte(s, 0) < 0 && utf8.ValidString(s) {
		return s
	}
	cut := len(s) > MaxBytes
	s = strings.ToValidUTF8(s[:min(len(s), MaxBytes)], replacement)
	s = strings.ReplaceAll(s, "\x00", replacement)
	if !cut && len(s) <= MaxBytes {
		return s
	}
	return Prefix(s, MaxBytes-len(ellipsis)) + ellipsis
}

// Prefix returns at most n bytes of s, cut between characters.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Printable spells out whatever in s could move a terminal's cursor, break a
// line or reorder text, as Go escapes.
func Printable(s string) string {
	s = strings.ToValidUTF8(s, replacement)
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unprintable(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func unprintable(r rune) bool {
	return r == 0xFFFE || r == 0xFFFF || // XML forbids these two
		unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
