// Package background starts the library's own goroutines. A new goroutine inherits its parent's
// pprof labels, and would then count for life under the request that happened to start it.
package background

import (
	"context"
	"runtime/pprof"
)

// Go runs work on a new goroutine that has no pprof labels.
func Go(work func()) {
	go func() {
		pprof.SetGoroutineLabels(context.Background())
		work()
	}()
}

// Begin is [Go] that closes its result when work ends.
func Begin(work func()) <-chan struct{} {
	done := make(chan struct{})
	Go(func() {
		defer close(done)
		work()
	})
	return done
}

// Do is [Go] that waits for work. It is for a call that starts goroutines of its own.
func Do(work func()) { <-Begin(work) }
