package flight

import (
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// EnvVar names the variable that holds the rules.
const EnvVar = keep.EnvVar

// Rules says which requests are kept. The zero Rules keeps none, and turns the recorder off.
type Rules struct{ parsed keep.Rules }

// ParseRules reads a list of rules, separated by commas. A request is kept if any applies.
//
//	250ms       it took longer than that
//	p99, p99.9  it was slower than that share of recent requests of its name
//	error       a span or range of it ended with the status Error, or in a panic
//	all         always, with no limit on the rate; for debugging
//	manual      only through [Keep], which works beside any other rule too
//
// Case, spaces and quotes do not matter, and "", "none" and "off" are no rules. The error
// names each rule that cannot be read; the result still holds the others.
func ParseRules(text string) (Rules, error) {
	parsed, err := keep.ParseRules(text)
	return Rules{parsed}, err
}

// RulesFromEnv returns the rules in SOT_KEEP. Each that cannot be read gives a warning,
// through otel.Handle.
func RulesFromEnv() Rules {
	rules, err := ParseRules(setting.Get(EnvVar))
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			diag.Warnf("%s: %s", EnvVar, line)
		}
		diag.Flush()
	}
	return rules
}

// String returns the rules in the form that [ParseRules] reads, or "" for none.
func (r Rules) String() string { return r.parsed.String() }
