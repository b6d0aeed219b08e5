// Package diag carries problems to the user without interrupting the program.
package diag

import (
	"fmt"
	"log"
	"sync/atomic"
)

var handler atomic.Pointer[func(error)]

// LostSpans counts ended, sampled spans that no collector accepted.
var LostSpans atomic.Uint64

// DroppedTasks counts overlapped tasks that an ITT collector was too slow for.
var DroppedTasks atomic.Uint64

// SetHandler sends problems to h instead of the standard logger. It lets
// bridge use otel.Handle while native-only programs link no OpenTelemetry SDK.
func SetHandler(h func(error)) { handler.Store(&h) }

// Warnf reports a problem. The handler is the user's code: hold no lock.
func Warnf(format string, args ...any) { Report(fmt.Errorf("rangebridge: "+format, args...)) }

// Report is [Warnf] for an error that already says where it comes from.
func Report(err error) {
	if h := handler.Load(); h != nil {
		(*h)(err)
		return
	}
	log.Print(err)
}

// Once reports the first occurrence of one kind of problem.
type Once struct{ said atomic.Bool }

// Warnf is [Warnf] on the first call, and nothing after.
func (o *Once) Warnf(format string, args ...any) {
	if !o.said.Load() && o.said.CompareAndSwap(false, true) {
		Warnf(format, args...)
	}
}
