// Package setting reads environment variables the way people write them.
package setting

import (
	"os"
	"strings"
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
