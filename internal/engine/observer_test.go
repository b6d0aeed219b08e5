package engine

import (
	"testing"

	"go.opentelemetry.io/otel/codes"
)

func TestToolsLoadOnceAtFirstUse(t *testing.T) {
	e, loads := New(BudgetFromEnv), 0
	tool := e.Register("absent", func(Slot) (Native, error) {
		loads++
		return nil, ErrNotAttached
	})
	if loads != 0 || e.Idle() {
		t.Error("Register loaded the tool")
	}
	e.Wants(&Site{})
	e.Observe(&fakeObserver{})()
	if e.Wants(&Site{}) || !e.Idle() || tool.Err() == nil || tool.Push("a") != -1 || loads != 1 {
		t.Errorf("idle %v, error %v, after %d loads", e.Idle(), tool.Err(), loads)
	}
}

func TestObserversComeAndGoIndependently(t *testing.T) {
	e, first, second, third := New(BudgetFromEnv), &fakeObserver{}, &fakeObserver{}, &fakeObserver{refuses: "b"}
	removeFirst := e.Observe(first)
	e.Observe(third)
	a := begin(e, "a", &Site{}, nil, nil)
	e.Observe(second)
	b := begin(e, "b", &Site{}, nil, a)
	removeFirst()
	removeFirst()
	c := begin(e, "c", &Site{}, nil, b)
	for _, r := range []*Range{c, b, a, a} {
		r.End()
	}
	first.want(t, ">a a>b b. a.")
	second.want(t, ">b b>c c. b.")
	third.want(t, ">a a>c c. a.")
	if a.Start >= b.Start || b.Start >= c.Start {
		t.Errorf("the starts are %d, %d and %d", a.Start, b.Start, c.Start)
	}
}

func TestOnlyWhatIsWantedCounts(t *testing.T) {
	e := New(BudgetFromEnv)
	e.Observe(&fakeObserver{refuses: "b"})
	if !e.Wants(&Site{Name: "a"}) || e.Wants(&Site{Name: "b"}) || e.WantsMarks() {
		t.Error("the engine wants other than its observer does")
	}
	if e, _ := withTool(t, roomy); e.Wants(&Site{SpanOnly: true}) || !e.Wants(&Site{}) {
		t.Error("a tool wants other than the ranges that are shown")
	}
}

func TestOutcomeFollowsTheSDKsOrderOfStatus(t *testing.T) {
	for want, calls := range map[string][]codes.Code{
		">a a!": {codes.Error, codes.Unset}, ">a a.": {codes.Error, codes.Ok, codes.Error},
	} {
		e, o := observed()
		r := begin(e, "a", &Site{}, nil, nil)
		for _, code := range calls {
			r.Update(SpanCall{Kind: SetStatus, Code: code})
		}
		r.End()
		o.want(t, want)
	}
}
