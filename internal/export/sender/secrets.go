package sender

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

const (
	maxExplanation = 500 // bytes
	// A shorter value, such as the tenant "7", is hidden only where it is a whole word.
	shortSecret = 4
)

// secrets finds the headers' values, which a collector may quote as it refuses them.
type secrets struct {
	pattern *regexp.Regexp // nil if there are none
}

func secretsOf(headers map[string]string) secrets {
	var patterns []string
	for _, value := range headers {
		// The token of "Bearer token" may be quoted alone.
		for _, secret := range append(strings.Fields(value), value, strings.Trim(strconv.Quote(value), `"`)) {
			switch {
			case len(secret) >= shortSecret:
				patterns = append(patterns, regexp.QuoteMeta(secret))
			case secret != "":
				patterns = append(patterns, `\b`+regexp.QuoteMeta(secret)+`\b`)
			}
		}
	}
	if len(patterns) == 0 {
		return secrets{}
	}
	// Of two that begin alike, the longer must match.
	slices.SortFunc(patterns, func(a, b string) int { return len(b) - len(a) })
	return secrets{regexp.MustCompile(strings.Join(patterns, "|"))}
}

// explain returns text as one short, printable line with no secret.
func (s secrets) explain(text string) string {
	if s.pattern != nil {
		text = s.pattern.ReplaceAllLiteralString(text, "[redacted]")
	}
	return names.Printable(names.Prefix(text, maxExplanation))
}
