package engine

import (
	"fmt"

	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/native/coro"
)

const (
	// BudgetEnvVar sets how many goroutines may be pinned at once.
	BudgetEnvVar = "SOT_MAX_PINNED"
	// DefaultBudget keeps a crowd of pinned threads to a few hundred megabytes.
	DefaultBudget = 256
	// MaxBudget stays well clear of the 10,000 threads at which Go aborts.
	MaxBudget = 8192
)

// Budget is the limit on pinned goroutines.
type Budget struct {
	// Max is the limit for most ranges, and Forced the one for sites with ForcePin.
	Max, Forced int
	// Coroutines says that iter.Pull may be in use, so that several goroutines can
	// take turns on one locked thread.
	Coroutines bool
	// Problem is what was wrong with the setting.
	Problem error
}

// BudgetFromEnv returns the budget for this process and binary.
func BudgetFromEnv() Budget { return BudgetFor(coro.Linked()) }

// BudgetFor returns the budget that a binary would have in this environment.
func BudgetFor(linksPull bool) Budget {
	text := setting.Get(BudgetEnvVar)
	n, err := setting.Int(text)
	if err == nil && n >= 0 && n <= MaxBudget {
		return Budget{Max: n, Forced: n, Coroutines: linksPull}
	}
	b := Budget{Max: DefaultBudget, Forced: DefaultBudget, Coroutines: linksPull}
	if linksPull {
		b.Max = 0
	}
	if text != "" {
		b.Problem = fmt.Errorf("%s=%.40q is not a whole number from 0 to %d; using %d",
			BudgetEnvVar, text, MaxBudget, b.Max)
	}
	return b
}

func (b *Budget) limitFor(site *Site) int {
	if site.ForcePin {
		return b.Forced
	}
	return b.Max
}
