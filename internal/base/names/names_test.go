package names

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzClean(f *testing.F) {
	for _, s := range []string{"", "ok", "a\x00b", "\xff", "\x1b[2J\u202e", strings.Repeat("€", 400), strings.Repeat("\x00", 1000)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got := Clean(s)
		if got == "" || len(got) > MaxBytes || !utf8.ValidString(got) || strings.Contains(got, "\x00") || Clean(got) != got {
			t.Errorf("Clean(%q) = %q", s, got)
		}
		if fine := s != "" && len(s) <= MaxBytes && utf8.ValidString(s) && !strings.Contains(s, "\x00"); fine && got != s {
			t.Errorf("Clean changed %q to %q", s, got)
		}
		if shown := Printable(s); strings.ContainsFunc(shown, unicode.IsControl) || strings.Contains(shown, "\u202e") {
			t.Errorf("Printable(%q) = %q", s, shown)
		}
	})
}

func TestTableStopsAtItsCap(t *testing.T) {
	table := Table[string, int]{Cap: 2}
	for i, c := range []struct {
		key  string
		want int
		ok   bool
	}{{"a", 0, true}, {"a", 0, true}, {"b", 2, true}, {"c", 0, false}, {"b", 2, true}} {
		if got, ok := table.Add(c.key, func() int { return i }); got != c.want || ok != c.ok {
			t.Errorf("Add(%q) = %d, %v, want %d, %v", c.key, got, ok, c.want, c.ok)
		}
	}
}
