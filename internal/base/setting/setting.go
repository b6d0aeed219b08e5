// Package setting reads settings the way people write them. Text gives the value of its
// clean form, or an error that says what to write. No part of it is taken for the whole.
package setting

import (
	"os"
	"strings"
	"unicode"
)

// Get returns a variable's value without the spaces, carriage return or
// enclosing quotes that env files leave on it. Empty means unset.
func Get(name string) string { return Unquote(os.Getenv(name)) }

// Unquote trims space, and one pair of quotes around the whole of s.
func Unquote(s string) string {
	s = strings.TrimSpace(s)
	if n := len(s); n >= 2 && s[0] == s[n-1] && (s[0] == '"' || s[0] == '\'') {
		return strings.TrimSpace(s[1 : n-1])
	}
	return s
}

// Bare returns s without a comment that begins with #, and without the spaces and quotes
// around it. It is for values that can hold none of those, such as numbers and keywords.
func Bare(s string) string {
	s, _, _ = strings.Cut(s, "#")
	return strings.TrimFunc(s, IsPadding)
}

// IsPadding reports whether r is a space, a quote of any kind, or a byte-order mark.
func IsPadding(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Quotation_Mark, r) || r == '\uFEFF'
}
