package engine

import (
	"strings"
	"testing"
)

func TestBudget(t *testing.T) {
	for _, c := range []struct {
		text      string
		linksPull bool
		want      int
		bad       bool
		spent     string
	}{
		{"", false, DefaultBudget, false, "WithoutPin"},
		{"", true, 0, false, "iter.Pull"},
		{" '8'\r", true, 8, false, "WithoutPin"},
		{"0", false, 0, false, ""},
		{"many", false, DefaultBudget, true, "WithoutPin"},
		{"many", true, 0, true, "iter.Pull"},
		{"-1", false, DefaultBudget, true, "WithoutPin"},
		{"10500", false, DefaultBudget, true, "WithoutPin"},
	} {
		t.Setenv(BudgetEnvVar, c.text)
		b := BudgetFor(c.linksPull)
		if b.Max != c.want || (b.Problem != nil) != c.bad || (b.Spent == "") != (c.spent == "") || !strings.Contains(b.Spent, c.spent) {
			t.Errorf("%q with iter.Pull %v gives %+v", c.text, c.linksPull, b)
		}
	}
}

func TestToolsLoadOnceAtFirstUse(t *testing.T) {
	e, loads := New(BudgetFromEnv), 0
	tool := e.Register("absent", func(Slot) (Native, error) {
		loads++
		return nil, ErrNotAttached
	})
	if loads != 0 {
		t.Error("Register loaded the tool")
	}
	e.SetRecorder(nil)
	if e.Listening() || tool.Err() == nil || tool.Push("a") != -1 || loads != 1 {
		t.Errorf("listening %v, error %v, after %d loads", e.Listening(), tool.Err(), loads)
	}
}
