package flight

import "github.com/rangebridge/rangebridge/internal/base/keep"

// EnvVar names the variable that holds the rules.
const EnvVar = keep.EnvVar

// Rules says which requests are kept. The zero Rules keeps none, and turns the recorder off.
type Rules struct{ parsed keep.Rules }

// ParseRules reads a list of rules, separated by commas. A request is kept if any applies.
//
//	auto        p99, stall or error
//	250ms       it took longer than that
//	p99, p99.9  it was slower than that share of recent requests of its name
//	stall       one call in it took far longer than is usual for its name
//	error       a span or range of it ended with the status Error, or in a panic
//	all         always, with no limit on the rate; for debugging
//	manual      only through [Keep], which works beside any other rule too
//	local       beside another rule: never for a caller's sake, nor asking a callee to
//
// Case, spaces and quotes do not matter, and "", "none" and "off" are no rules. The error
// names each rule that cannot be read; the result still holds the others.
func ParseRules(text string) (Rules, error) {
	parsed, err := keep.ParseRules(text)
	return Rules{parsed}, err
}

// RulesFromEnv returns the rules in SOT_KEEP. Each that cannot be read gives a warning,
// through otel.Handle.
func RulesFromEnv() Rules { return Rules{keep.FromEnv()} }

// SetRules takes the place of SOT_KEEP for this process. Call it before [Sampler] and
// [Processor], or otlp.Setup: those that were made with no rules stay off. A recorder that is
// on takes the new rules, and forgets what is usual.
func SetRules(rules Rules) {
	keep.Set(&rules.parsed)
	process.Lock()
	defer process.Unlock()
	if process.recorder != nil {
		process.recorder.setRules(rules.parsed)
	}
}

// String returns the rules in the form that [ParseRules] reads, or "" for none.
func (r Rules) String() string { return r.parsed.String() }
