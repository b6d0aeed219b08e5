package goroutine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// NewLooker returns a Looker, or why there can be none with this Go on this platform. The first
// call tries it on goroutines of its own, which usually takes a few milliseconds. Do not make
// that call in a synctest bubble.
var NewLooker = sync.OnceValues(func() (*Looker, error) {
	FindSerials()
	l, err := tryLayout(serialOffset.Load())
	if err != nil {
		return nil, fmt.Errorf("goroutines cannot be looked at with %s on %s/%s: %w", runtime.Version(), runtime.GOOS, runtime.GOARCH, err)
	}
	return l, nil
})

// tryLayout goes by where the record's fields have lain beside the serial since Go 1.23.
func tryLayout(serial uintptr) (*Looker, error) {
	const savedPC = 64
	if serial < savedPC+72 || CurrentHandle().ID() != Current() {
		return nil, errors.New("their records were not found")
	}
	l := &Looker{
		serial: serial, status: serial - 8, savedPC: savedPC, savedFrame: serial - 56,
		syscallSP: serial - 48, syscallPC: serial - 40, syscallFrame: serial - 32,
	}
	if l.turn = findTurn(serial); l.turn == 0 {
		return nil, errors.New("their turns are not counted")
	}
	if l.Look(CurrentHandle(), nil).State != Running {
		return nil, errors.New("one that runs was not seen to")
	}

	never := make(chan struct{})
	defer close(never)
	if !l.sees(Parked, OnChannel, func() { <-never }) {
		return nil, errors.New("one that waits was not seen where it is")
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	r.Fd() // makes it block
	if !l.sees(InSyscall, InSystem, func() { _, _ = r.Read(make([]byte, 1)); _ = r.Close() }) {
		return nil, errors.New("one in a system call was not seen where it is")
	}
	return l, nil
}

// findTurn returns the offset of the one byte after the serial that counts the calling goroutine's turns, or 0.
func findTurn(serial uintptr) uintptr {
	const searched, rounds, yields = 64, 6, 2
	var rises [searched]int
	for range rounds {
		var before [searched]uint8
		start := uintptr(Current()) + serial
		for i := range before {
			before[i] = byteAt(start + uintptr(i))
		}
		for range yields {
			runtime.Gosched()
		}
		for i := range before {
			if rise := byteAt(start+uintptr(i)) - before[i]; rise >= yields && rise <= yields+4 { // it may be preempted too
				rises[i]++
			}
		}
	}
	i := slices.Index(rises[:], rounds)
	if i < 0 || slices.Contains(rises[i+1:], rounds) {
		return 0
	}
	return serial + uintptr(i)
}

// sees reports whether a goroutine that calls block is seen in that state and wait, under the callers that it has.
func (l *Looker) sees(state State, wait Wait, block func()) bool {
	type blocked struct {
		Handle
		callers []uintptr
	}
	about := make(chan blocked, 1)
	go callThrough(3, func() {
		callers := make([]uintptr, 8)
		about <- blocked{CurrentHandle(), callers[:runtime.Callers(2, callers)]}
		block()
	})
	b := <-about
	// A count, and no deadline, so that a process that is stopped meanwhile does not fail.
	for range 2000 {
		seen := l.Look(b.Handle, make([]uintptr, 32))
		frames, want := Frames(seen.Stack), Frames(b.callers)
		if seen.State == state && WaitOf(state, frames) == wait && len(frames) > len(want) && slices.Equal(frames[len(frames)-len(want):], want) {
			return true
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

//go:noinline
func callThrough(depth int, f func()) {
	if depth > 0 {
		callThrough(depth-1, f)
	} else {
		f()
	}
}
