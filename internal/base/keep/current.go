package keep

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

var current struct {
	sync.Mutex
	// set is nil unless the program has chosen its rules.
	set *Rules
	// warnedOf is the last text that had a bad rule.
	warnedOf string
}

// Set makes [Current] return rules. With nil, it goes back to the variable.
func Set(rules *Rules) {
	current.Lock()
	defer current.Unlock()
	current.set = rules
}

// Current returns the rules of this process.
func Current() Rules {
	current.Lock()
	set := current.set
	current.Unlock()
	if set != nil {
		return *set
	}
	return FromEnv()
}

// FromEnv returns the rules in the variable, and warns once of each that cannot be read.
func FromEnv() Rules {
	text := setting.Get(EnvVar)
	rules, err := ParseRules(text)
	if err == nil {
		return rules
	}
	current.Lock()
	first := current.warnedOf != text
	current.warnedOf = text
	current.Unlock()
	if first {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			diag.Warnf("%s: %s", EnvVar, line)
		}
		diag.Flush()
	}
	return rules
}

// The options that a provider needs for the flight recorder, as a warning gives them.
const (
	SamplerLine   = "sdktrace.WithSampler(flight.Sampler(yourSampler))"
	ProcessorLine = "sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(yourExporter)))"
)

// Wired says that the program has made a sampler or a processor of the flight recorder, which
// from then on checks the providers itself.
var Wired atomic.Bool

var unwired diag.Once

// WarnIfUnwired is for a provider that has just been made.
func WarnIfUnwired() {
	if Wired.Load() {
		return
	}
	if rules := Current(); rules != (Rules{}) {
		unwired.Warnf("the rules %q keep nothing, as the tracer provider has no flight recorder; give it %s and %s",
			rules, SamplerLine, ProcessorLine)
		diag.Flush()
	}
}
