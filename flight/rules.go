package flight

import "github.com/rangebridge/rangebridge/internal/base/keep"

// EnvVar names the variable that holds the rules.
const EnvVar = keep.EnvVar

// Rules says which requests are kept. The zero Rules keeps none, and turns the recorder off.
type Rules struct{ parsed keep.Rules }

// ParseRules reads a list of rules in the form of SOT_KEEP, such as "auto,250ms". The module's
// docs/flight.md says what each rule keeps.
//
// Commas, semicolons, spaces, "and" and "or" separate rules. Case, quotes and brackets do not
// matter, and # begins a comment. 0,5s, 1sec, >250ms, p0.99 and 99% are understood, and "",
// "none" and "off" are no rules. The error names each rule that is unreadable or ambiguous, such
// as 2,500ms; the result still holds the others.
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
