package engine

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

func TestForcedPinsHaveABudgetOfTheirOwn(t *testing.T) {
	for want, b := range map[string]Budget{
		"plain[ ] forced( nested( ) )": {Forced: 8, Coroutines: true}, "plain[ ] forced[ nested[ ] ]": {Coroutines: true},
	} {
		e, tool := withTool(t, b)
		begin(e, "plain", &Site{Pin: true}, nil, nil).End()
		forced := begin(e, "forced", &Site{Pin: true, ForcePin: true}, nil, nil)
		begin(e, "nested", &Site{Pin: true}, nil, nil).End()
		forced.End()
		tool.want(t, want)
	}
}

func TestRangesLeftByAnotherGoroutineAreClosedAndBlamed(t *testing.T) {
	e, tool := withTool(t, roomy)
	// As if this were another goroutine, which lost its lock and left the thread.
	left := begin(e, "left", &Site{Pin: true}, nil, nil)
	left.pinnedBy = goroutine.Current() + 1
	runtime.UnlockOSThread()
	defer runtime.UnlockOSThread()

	begin(e, "innocent", &Site{Pin: true}, nil, nil).End()
	left.End()
	tool.want(t, "left( ) innocent( )")
	if s := e.Stats(); s.Pinned != 0 || s.Misuse != 1 {
		t.Errorf("afterwards: %+v", s)
	}
}

func TestEachKindOfNameHasItsOwnTable(t *testing.T) {
	e := New(BudgetFromEnv)
	d := e.Domain("")
	for i := range MaxNames {
		e.MarkLabel(d, fmt.Sprint(i))
	}
	if e.MarkLabel(d, "late").Listed || !e.Label(d, "late").Listed {
		t.Error("marks do not fill their own table alone")
	}
	for i := range MaxNames {
		e.Label(d, fmt.Sprint(i))
	}
	if e.Label(d, "later").Listed || !e.FixedLabel(d, "later").Listed || e.Stats().Unlisted != 3 {
		t.Errorf("ranges do not fill their own table alone: %+v", e.Stats())
	}
}
