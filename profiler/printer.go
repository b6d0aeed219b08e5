package profiler

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// printer hands summaries to a Stepper's Output, one at a time. Output is the user's
// code and a summary is printed while its window closes, so it has a goroutine of its own.
type printer struct {
	to                    io.Writer
	busy                  atomic.Bool
	failed, behind, stuck diag.Once
}

// print begins to write report, and counts in printing until that ends. It waits a
// while, as a tool may end the process next, but not for ever, as Output may be
// waiting for the window to close. A failure is a warning: the files are what counts.
func (p *printer) print(report *bytes.Buffer, printing *sync.WaitGroup) {
	if p.busy.Swap(true) {
		p.behind.Warnf("a summary was not printed, as the profiler's Output is still taking the one before")
		return
	}
	printing.Add(1)
	shutdown.Within(shutdown.Timeout()/10, func() {
		defer printing.Done()
		defer p.busy.Store(false)
		defer func() {
			if value := recover(); value != nil {
				p.failed.Warnf("the profiler's Output panicked: %q", fmt.Sprint(value))
			}
		}()
		if _, err := report.WriteTo(p.to); err != nil {
			p.failed.Warnf("printing the summary to the profiler's Output: %w", err)
		}
	})
}
