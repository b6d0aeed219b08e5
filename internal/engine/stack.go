package engine

import (
	"runtime"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/native/osthread"
)

// stack mirrors the tools' stacks on one thread. While it has a frame, one
// goroutine is locked to that thread, and only that goroutine changes it.
// Frames are atomic so that others can read them.
type stack struct {
	thread uintptr
	main   bool
	record *osthread.Record
	frames [osthread.MaxDepth]atomic.Pointer[Range]
	// refused counts each tool's plain pushes past the depth cap, so that
	// their pops do not close something else.
	refused [osthread.MaxTools]atomic.Int32
}

// pinnedStack returns the calling goroutine's stack, or nil if it is not
// pinned. It first closes what other goroutines have ended.
func pinnedStack() *stack {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if s := threads.find(); s != nil && s.unwind() > 0 {
		return s
	}
	return nil
}

// push pins the goroutine and pushes r to the tools, or reports that it cannot.
func (e *Engine) push(r *Range, tools []*Tool) bool {
	budget := e.budget()
	// Lock first: an unlocked goroutine may move between any two lines. Nothing may
	// block from here until the pin is paid for, or each waiter would hold a thread.
	runtime.LockOSThread()
	s := threads.find()
	if s != nil && s.unwind() > 0 {
		runtime.UnlockOSThread() // the outermost range holds the one lock
		if s.record.Depth == osthread.MaxDepth {
			e.fallbacks.Add(1)
			e.tooDeep.Warnf("range %q is nested more than %d deep, so it is not push/pop; is an End missing?",
				r.Label.Text, osthread.MaxDepth)
			return false
		}
	} else if s = e.pay(s, budget.Max); s == nil {
		runtime.UnlockOSThread()
		if threads.bury() {
			return e.push(r, tools)
		}
		e.fallbacks.Add(1)
		if budget.Spent != "" {
			e.budgetSpent.Warnf("%s", budget.Spent)
		}
		return false
	}

	depth := s.record.Depth
	r.stack = s
	s.frames[depth].Store(r)
	s.record.Depth++
	for _, t := range tools {
		s.record.Undos[depth][t.slot] = t.native.Push(&r.Event)
	}
	return true
}

// ours reports whether the caller is the goroutine pinned to s. The answer
// holds only while s has a frame that has not ended.
func (s *stack) ours() bool { return osthread.Self() == s.thread && !s.record.Dead() }

// unwind pops the ended frames on top, unpins with the last, and returns how
// many are left.
func (s *stack) unwind() int32 {
	for depth := s.record.Depth; depth > 0; depth-- {
		r := s.frames[depth-1].Load()
		if !r.over() {
			return depth
		}
		for i := len(r.sinks.tools) - 1; i >= 0; i-- {
			s.pop(depth-1, r.sinks.tools[i])
		}
		s.record.Depth--
		s.frames[depth-1].Store(nil)
		if depth == 1 {
			s.forgetRefused()
			r.engine.refund(s)
			runtime.UnlockOSThread()
		}
	}
	return 0
}

func (s *stack) forgetRefused() {
	for i := range s.refused {
		if s.refused[i].Load() != 0 {
			s.refused[i].Store(0)
		}
	}
}

func (s *stack) pop(depth int32, t *Tool) {
	undo := &s.record.Undos[depth][t.slot]
	if u := *undo; u != (osthread.Undo{}) {
		*undo = osthread.Undo{}
		t.native.Pop(u)
	}
}

// close pops r, which has ended, as far as the tools' stacks allow. It reports
// false if r must wait for a range that was pushed after it.
func (s *stack) close(r *Range) bool {
	top := s.record.Depth - 1
	if s.frames[top].Load() != r {
		// Each tool has its own stack, so another tool's range is not in the way.
		for _, t := range r.engine.current().tools {
			for d := top; d >= 0 && !s.blocks(d, t); d-- {
				s.pop(d, t)
			}
		}
		for d := top; s.frames[d].Load() != r; d-- {
			if above := s.frames[d].Load(); !above.over() && above.sharesToolWith(r) {
				return false
			}
		}
	}
	s.unwind()
	return true
}

func (s *stack) blocks(depth int32, t *Tool) bool {
	return s.record.Undos[depth][t.slot] != (osthread.Undo{}) && !s.frames[depth].Load().over()
}

// open yields the frames that have not ended, outermost first. Any goroutine
// may call it.
func (s *stack) open(yield func(*Range) bool) {
	for i := range s.frames {
		r := s.frames[i].Load()
		if r == nil || !r.over() && !yield(r) {
			return
		}
	}
}
