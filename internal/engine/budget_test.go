package engine

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestBudget(t *testing.T) {
	for _, c := range []struct {
		text        string
		linksPull   bool
		max, forced int
		bad         bool
	}{
		{"", false, DefaultBudget, DefaultBudget, false},
		{"", true, 0, DefaultBudget, false},
		{" '8'\r", true, 8, 8, false},
		{"1,024 # plenty", false, 1024, 1024, false},
		{"1.024", false, DefaultBudget, DefaultBudget, true},
		{"0", false, 0, 0, false},
		{"0", true, 0, 0, false},
		{"many", false, DefaultBudget, DefaultBudget, true},
		{"many", true, 0, DefaultBudget, true},
		{"-1", false, DefaultBudget, DefaultBudget, true},
		{"10500", false, DefaultBudget, DefaultBudget, true},
	} {
		t.Setenv(BudgetEnvVar, c.text)
		b := BudgetFor(c.linksPull)
		if b.Max != c.max || b.Forced != c.forced || b.Coroutines != c.linksPull || (b.Problem != nil) != c.bad {
			t.Errorf("%q with iter.Pull %v gives %+v", c.text, c.linksPull, b)
		}
	}
}

func TestRoomForPins(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for _, c := range [][3]int{{10_000, 20, 8956}, {200, 8, 47}, {200, 160, 10}, {10, 8, 0}} {
		if got := roomForPins(c[0], c[1]); got != c[2] {
			t.Errorf("a limit of %d with %d threads leaves room for %d, want %d", c[0], c[1], got, c[2])
		}
	}
}

func TestReadingTheThreadLimitLeavesItAlone(t *testing.T) {
	before := debug.SetMaxThreads(777)
	if read, after := maxThreads(), debug.SetMaxThreads(before); read != 777 || after != 777 {
		t.Errorf("read %d, and left %d", read, after)
	}
}
