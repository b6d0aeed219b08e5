// Package keep decides which requests are worth sending, by the rules in SOT_KEEP, and says why.
// The flight recorder and "rangebridge run" both use it.
package keep

import (
	"strconv"
	"strings"
	"time"
)

// EnvVar names the variable that holds the rules.
const EnvVar = "SOT_KEEP"

// The rules that are a word.
const (
	RuleError  = "error"
	RuleStall  = "stall"
	RuleAuto   = "auto"
	RuleAll    = "all"
	RuleManual = "manual"
	// RuleLocal is no reason to keep anything. It makes the process decide alone.
	RuleLocal = "local"
)

// Rules says which requests are kept. The zero Rules keeps none.
type Rules struct {
	slowerThan time.Duration
	// percentile is above 0 and below 100, or 0 for none.
	percentile                        float64
	failed, stall, all, manual, local bool
}

// String returns the rules in the form that [ParseRules] reads, or "" for none.
func (r Rules) String() string {
	var list []string
	for _, rule := range []struct {
		set  bool
		name string
	}{
		{r.percentile > 0, r.percentileRule()}, {r.slowerThan > 0, r.slowerThan.String()},
		{r.stall, RuleStall}, {r.failed, RuleError}, {r.all, RuleAll}, {r.manual, RuleManual}, {r.local, RuleLocal},
	} {
		if rule.set {
			list = append(list, rule.name)
		}
	}
	return strings.Join(list, ",")
}

// Local reports whether allowances are neither passed on nor obeyed.
func (r Rules) Local() bool { return r.local }

// Timed reports whether any rule is about how long things take.
func (r Rules) Timed() bool { return r.percentile > 0 || r.slowerThan > 0 || r.stall }

func (r Rules) percentileRule() string { return "p" + strconv.FormatFloat(r.percentile, 'f', -1, 64) }
