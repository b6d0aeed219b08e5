package doctor

import (
	"fmt"
	"strings"

	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/coro"
)

const (
	pinningTopic = "iter.Pull"
	withPinFix   = "give bridge.WithPin() to each guard that wraps only a cgo call"
	// maxCallers caps the packages that are named.
	maxCallers = 10
)

// pullUse is what a binary shows of its use of iter.Pull.
type pullUse struct {
	risk coro.Risk
	// callers are the packages that call it, as far as they could be found.
	callers []string
	// withPin says that the program uses bridge.WithPin.
	withPin bool
}

// builtWith returns u for a binary of that version of Go.
func (u pullUse) builtWith(goVersion string) pullUse {
	if u.risk == coro.None && !coro.Recognised(goVersion) {
		u.risk = coro.NewRuntime
	}
	return u
}

func (u pullUse) describe() string {
	switch {
	case u.risk == coro.Plugins:
		return "a plugin may use it"
	case u.risk == coro.Unknown:
		return "perhaps linked, as the binary's functions cannot be listed"
	case u.risk == coro.NewRuntime:
		return "perhaps linked, as this rangebridge does not recognise the binary's version of Go"
	case len(u.callers) == 0:
		return "linked, with no direct call to show by which package"
	case len(u.callers) > maxCallers:
		return fmt.Sprintf("linked by %s and %d more", strings.Join(u.callers[:maxCallers], ", "), len(u.callers)-maxCallers)
	default:
		return "linked by " + strings.Join(u.callers, ", ")
	}
}

// pinning says which ranges the binary would pin in this environment.
func pinning(u pullUse) Finding {
	budget := engine.BudgetFor(false).Max
	if u.risk == coro.None {
		return Finding{Topic: pinningTopic, Text: fmt.Sprintf("not linked; up to %d goroutines can be pinned", budget)}
	}
	switch overridden := engine.BudgetFor(true).Max > 0; {
	case budget == 0:
		return Finding{Topic: pinningTopic, Text: u.describe() + "; " + engine.BudgetEnvVar + " is 0, so nothing is pinned"}
	case overridden:
		return problem(pinningTopic, fmt.Sprintf("%s; %s=%d pins guards all the same, so the program aborts if an iterator "+
			"is pulled across the start or end of a range", u.describe(), engine.BudgetEnvVar, budget),
			"unset "+engine.BudgetEnvVar+", and "+withPinFix)
	case u.risk == coro.Unknown:
		return Finding{Topic: pinningTopic, Text: u.describe(), Fix: "the program says so itself, at its first range under a tool"}
	case u.withPin:
		return Finding{Topic: pinningTopic, Text: u.describe() + "; only guards made with bridge.WithPin are pinned"}
	case u.risk == coro.NewRuntime:
		return lacking(Native, pinningTopic, u.describe()+"; so nothing is pinned", "upgrade rangebridge, or "+withPinFix)
	default:
		return lacking(Native, pinningTopic, u.describe()+"; so nothing is pinned: ranges are start/end, and get no kernels or C "+
			"ranges under them", withPinFix)
	}
}
