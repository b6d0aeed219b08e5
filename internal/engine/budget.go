package engine

import (
	"fmt"
	"strconv"

	"github.com/rangebridge/rangebridge/internal/base/diag"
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
	Max int
	// Spent is said when the first range finds no pin; "" says nothing.
	Spent string
	// Problem is what was wrong with the setting.
	Problem error
}

// BudgetFromEnv returns the budget for this process and binary.
func BudgetFromEnv() Budget { return BudgetFor(coro.Linked()) }

// BudgetFor returns the budget that a binary would have in this environment.
func BudgetFor(linksPull bool) Budget {
	text := setting.Get(BudgetEnvVar)
	n, err := strconv.Atoi(text)
	if err == nil && n >= 0 && n <= MaxBudget {
		return limit(n)
	}
	b := limit(DefaultBudget)
	if linksPull {
		b = Budget{Spent: "this program links iter.Pull, which aborts if a pin crosses it, so ranges are " +
			"start/end and not push/pop; set " + BudgetEnvVar + "=256 if no iterator is pulled across a range"}
	}
	if text != "" {
		b.Problem = fmt.Errorf("%s=%.40q is not a whole number from 0 to %d; using %d",
			BudgetEnvVar, text, MaxBudget, b.Max)
	}
	return b
}

func limit(n int) Budget {
	if n == 0 {
		return Budget{}
	}
	return Budget{Max: n, Spent: fmt.Sprintf("%d goroutines are pinned, so further ranges are start/end and not "+
		"push/pop; give guards that mostly wait WithoutPin, or raise %s", n, BudgetEnvVar)}
}

// budget may read the setting more than once in a race, which blocks nobody.
func (e *Engine) budget() *Budget {
	if e.knownBudget.Load() == nil {
		if b := e.readBudget(); e.knownBudget.CompareAndSwap(nil, &b) && b.Problem != nil {
			diag.Warnf("%w", b.Problem)
		}
	}
	return e.knownBudget.Load()
}

// pay takes a pin for the calling thread, and returns its stack, or nil if there
// is no pin. s is that stack, if the thread has one yet.
//
// The main thread outlives its goroutine, so its pin could never be refunded. It
// adds no thread either, and goes free.
func (e *Engine) pay(s *stack, most int) *stack {
	if s != nil && s.main && most > 0 {
		return s
	}
	for paid := false; !paid; {
		n := e.pinned.Load()
		if n >= int64(most) {
			return nil
		}
		paid = e.pinned.CompareAndSwap(n, n+1)
	}
	if s == nil {
		if s = threads.add(); s == nil || s.main {
			e.pinned.Add(-1)
		}
	}
	return s
}

func (e *Engine) refund(s *stack) {
	if !s.main {
		e.pinned.Add(-1)
	}
}
