//go:build linux && cgo

package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

func spinUntil(end time.Time) {
	for time.Now().Before(end) { //nolint:revive // the loop is the work
	}
}

func busy() []way {
	return []way{{"loop", "running", func(d time.Duration) string {
		spinUntil(time.Now().Add(d))
		return ""
	}}}
}

// amid runs work beside that many goroutines for each processor, which repeat hog.
func amid(each int, hog, work func()) string {
	var over atomic.Bool
	var hogs sync.WaitGroup
	for range each * runtime.GOMAXPROCS(0) {
		hogs.Add(1)
		go func() {
			defer hogs.Done()
			for !over.Load() {
				hog()
			}
		}()
	}
	work()
	over.Store(true)
	hogs.Wait()
	return ""
}

// repeat takes innocent little steps for that long.
func repeat(d time.Duration, step func()) func() {
	return func() {
		for began := time.Now(); time.Since(began) < d; {
			step()
		}
	}
}

// starvedIn returns a scene of busy goroutines, beside a request that takes those steps.
func starvedIn(step func()) func() []way {
	return func() []way {
		return []way{{"hogs", "starved", func(d time.Duration) string { return amid(10, func() {}, repeat(d, step)) }}}
	}
}

func stopped() []way {
	// The shell is started once, as that too takes time.
	shell := exec.CommandContext(context.Background(), "sh", "-c", `while read -r d; do kill -STOP $PPID; sleep "$d"; kill -CONT $PPID; echo; done`)
	ask, answer := must(shell.StdinPipe()), must(shell.StdoutPipe())
	check(shell.Start())
	return []way{{"sigstop", "starved", func(d time.Duration) string {
		must(fmt.Fprintln(ask, d.Seconds()))
		must(answer.Read([]byte{0}))
		return ""
	}}}
}

// throttled is for a process that was started under a quota.
func throttled() []way { return []way{{"quota", "throttled", busy()[0].hold}} }

type link struct {
	next *link
	_    [2]uint64
}

var (
	live    []*link
	garbage atomic.Pointer[[]*link]
)

func collecting() []way {
	debug.SetGCPercent(10)
	live = make([]*link, 1000)
	for i := range 4_000_000 {
		live[i%len(live)] = &link{next: live[i%len(live)]}
	}
	// Large lists come as untouched pages, so fast that the heap runs to gigabytes and nobody has to assist.
	litter := func() {
		list := make([]*link, 1<<6)
		garbage.Store(&list)
	}
	return []way{{"allocation", "gc", func(d time.Duration) string { return amid(1, litter, repeat(d, litter)) }}}
}
