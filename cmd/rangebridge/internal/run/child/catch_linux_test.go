//go:build amd64 || arm64

package child

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

var nowhere *int

func TestSentSignalsAreCaughtAndTheRuntimeKeepsItsOwn(t *testing.T) {
	testtool.Run(t, func() {
		signals := testtool.Must(catchAll())
		for _, s := range []unix.Signal{unix.SIGTERM, unix.SIGSEGV, unix.SIGURG, 34} {
			_ = unix.Kill(os.Getpid(), s)
			c := <-signals
			testtool.Want(t, "the signal and its sender", []int{int(c.signal()), int(c.sender)}, []int{int(s), os.Getpid()})
		}

		// A collection has to preempt this loop, by a signal.
		var spinning atomic.Bool
		go func() {
			spinning.Store(true)
			for spinning.Load() {
				continue
			}
		}()
		testtool.Await(t, "the loop", spinning.Load)
		runtime.GC()
		spinning.Store(false)

		defer func() { testtool.Want(t, "whether a fault is a panic", recover() != nil, true) }()
		*nowhere = 1
	})
}

func TestTheRuntimesTableOfHandlersIsFound(t *testing.T) {
	testtool.Run(t, func() { testtool.Want(t, "its length", len(replacedHandlers()), lastSignal+1) })
}
