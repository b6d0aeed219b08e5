// Package diag carries problems to the user without interrupting the program.
//
// The handler is the user's code, and may make spans, stop a profiler or exit. So
// a warning is only queued, and the handler gets it on another goroutine. Whatever
// may be the program's last call into the library calls [FlushLast].
package diag

import (
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"
)

var (
	handler  atomic.Pointer[func(error)]
	warnings = queue{handle: handle}
)

// SetHandler sends problems to h instead of the standard logger. It lets
// bridge use otel.Handle while native-only programs link no OpenTelemetry SDK.
func SetHandler(h func(error)) { handler.Store(&h) }

func handle(err error) {
	if h := handler.Load(); h != nil {
		(*h)(err)
		return
	}
	log.Print(err)
}

// Warnf reports a problem. It never waits, and may be called under any lock.
func Warnf(format string, args ...any) { Report(fmt.Errorf("rangebridge: "+format, args...)) }

// Report is [Warnf] for an error that already says where it comes from.
func Report(err error) { warnings.add(err) }

// Flush waits until the handler has had every problem reported so far. Hold no lock.
// It gives one call of the handler half a second, and takes a second at most. Called by
// the handler, it does nothing.
func Flush() {
	if warnings.worthWaiting() && !calledByHandler() {
		warnings.flush()
	}
}

// FlushLast is [Flush] for a program that may end next, even from inside the handler. What
// the handler does not take in time goes to standard error.
func FlushLast() {
	warnings.flush()
	Spill()
}

// Spill writes the problems that the handler has not finished with to standard error,
// which is given a tenth of a second.
func Spill() {
	errs := warnings.takeUnhandled()
	if len(errs) == 0 {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		fmt.Fprintln(os.Stderr, errors.Join(errs...))
	}()
	select {
	case <-written:
	case <-time.After(100 * time.Millisecond):
	}
}

// Once reports the first occurrence of one kind of problem.
type Once struct{ said atomic.Bool }

// Warnf is [Warnf] on the first call, and nothing after.
func (o *Once) Warnf(format string, args ...any) {
	if !o.said.Load() && o.said.CompareAndSwap(false, true) {
		Warnf(format, args...)
	}
}
