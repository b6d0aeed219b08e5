package engine

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestStopClosesItsOwnersRangesAndRefusesMore(t *testing.T) {
	e, tool := withTool(t, roomy)
	var ours, theirs Owner
	open := []*Range{
		begin(e, "theirs", &Site{}, &theirs, nil), begin(e, "loose", &Site{}, &ours, nil), begin(e, "pinned", &Site{Pin: true}, &ours, nil),
	}
	if err := e.Stop(&ours, false)(t.Context()); err != nil {
		t.Error(err)
	}
	begin(e, "late", &Site{}, &ours, nil).End()
	begin(e, "late", &Site{Pin: true}, &ours, nil).End()
	begin(e, "unowned", &Site{Pin: true}, nil, nil).End()
	for _, r := range open {
		r.End()
	}
	tool.want(t, "theirs[ loose[ pinned( ] ) flush unowned( ) ]")
}

func TestStopWaitsForOtherGoroutinesAndNamesWhatStaysOpen(t *testing.T) {
	e, tool := withTool(t, roomy)
	var o Owner
	begun, leave, left := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(left)
		defer begin(e, "busy", &Site{Pin: true}, &o, nil).End()
		close(begun)
		<-leave
	}()
	<-begun
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if err := e.Stop(&o, false)(ctx); err == nil || !strings.Contains(err.Error(), `1 ranges, such as "busy"`) {
		t.Errorf("the error is %v", err)
	}
	close(leave)
	<-left
	if err := e.Stop(&o, false)(t.Context()); err != nil {
		t.Error(err)
	}
	tool.want(t, "busy( flush ) flush")
}

func TestUnownedRangesResumeAfterTheLastStop(t *testing.T) {
	e, tool := withTool(t, roomy)
	settle := e.Stop(&Owner{}, true)
	begin(e, "during", &Site{}, nil, nil).End()
	if err := settle(t.Context()); err != nil {
		t.Error(err)
	}
	for e.pauses.Load() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	begin(e, "after", &Site{}, nil, nil).End()
	tool.want(t, "flush after[ ]")
}

func TestDetachEndsEverything(t *testing.T) {
	e, tool := withTool(t, roomy)
	loose, pinned := begin(e, "loose", &Site{}, &Owner{}, nil), begin(e, "pinned", &Site{Pin: true}, nil, nil)
	e.detach(t.Context())
	begin(e, "late", &Site{}, nil, nil).End()
	loose.End()
	pinned.End()
	tool.want(t, "loose[ pinned( ] ) flush")
}
