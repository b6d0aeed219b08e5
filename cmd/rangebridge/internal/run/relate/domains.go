package relate

import (
	"cmp"
	"regexp"
	"strings"
)

// DefaultDomain stands for NVTX's default domain, which has no name, in a [DomainFilter].
const DefaultDomain = "default"

// DomainFilter says which domains are taken. The zero DomainFilter takes all.
type DomainFilter struct {
	only, except *regexp.Regexp
	answers      map[string]bool
}

// NewDomainFilter takes the domains in only, or all if it is empty, less those in except.
// A * in a name stands for any text. Case, and space around a name, do not matter.
func NewDomainFilter(only, except []string) DomainFilter {
	f := DomainFilter{only: anyOf(only), except: anyOf(except)}
	if f.only != nil || f.except != nil {
		f.answers = map[string]bool{}
	}
	return f
}

// anyOf returns nil if there are no patterns.
func anyOf(patterns []string) *regexp.Regexp {
	var choices []string
	for _, pattern := range patterns {
		pattern = strings.ToValidUTF8(strings.TrimSpace(pattern), "\uFFFD")
		if pattern != "" {
			choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
		}
	}
	if choices == nil {
		return nil
	}
	return regexp.MustCompile("(?is)^(?:" + strings.Join(choices, "|") + ")$")
}

func (f *DomainFilter) takes(domain string) bool {
	if f.answers == nil {
		return true
	}
	answer, known := f.answers[domain]
	if !known {
		if len(f.answers) >= maxTexts {
			clear(f.answers)
		}
		name := cmp.Or(domain, DefaultDomain)
		answer = (f.only == nil || f.only.MatchString(name)) && (f.except == nil || !f.except.MatchString(name))
		f.answers[domain] = answer
	}
	return answer
}
