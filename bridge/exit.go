package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// exiting is never unlocked: a second caller of Exit waits for the first.
var exiting sync.Mutex

// Exit is os.Exit that first finishes an open profiler window, exports the spans
// that have ended, and flushes the native tools. It covers every provider from
// this package and the global one. An attached tool's own exit handlers run, and
// those of other libraries do not, since other goroutines may be inside them.
//
// The process ends with code within SOT_SHUTDOWN_TIMEOUT (5 s by default), whatever
// is stuck. What is dropped then is named in a warning, which goes to standard error
// if the error handler is stuck too. As with os.Exit, deferred functions do not run.
func Exit(code int) {
	exiting.Lock()
	by := shutdown.ExitStages
	x := &exit{began: time.Now(), timeout: shutdown.Timeout()}
	x.windowPending.Store(true)
	x.spansPending.Store(true)
	time.AfterFunc(x.until(by.GiveUp), func() {
		x.reportLosses()
		os.Exit(code)
	})
	e, all := engine.Default, func(*engine.Owner) bool { return true }
	attached := e.Attached()
	x.toolsPending.Store(attached)
	e.CloseOpen(all)

	// Spans go out while the window's files are written, which may take all the time.
	shutdown.Leave(x.at(by.Flush))
	go func() { _ = shutdown.FlushSpans(context.Background()) }() // shutting down reports what is lost
	shutdown.Within(x.until(by.Window), shutdown.FinishWindows)

	// However late it is, a provider needs a moment to count what it loses.
	ctx, cancel := context.WithTimeout(context.Background(), max(x.until(by.Spans), x.timeout/50))
	counted, stopWaiting := context.WithTimeout(context.Background(), max(x.until(by.Count), x.timeout/50))
	if err := shutdown.EachProvider(counted, func(p shutdown.Provider) error { return shutdownSpans(ctx, p) }); err != nil {
		x.spansErr.Store(&err)
	}
	stopWaiting()
	x.spansPending.Store(false)
	if attached {
		e.CloseOpen(all)
		e.Detach(ctx)
		x.toolsPending.Store(false)
	}
	cancel()

	// A window that was late has had the time of the stages above, and gets what is left.
	if shutdown.Within(x.until(by.Warnings), shutdown.FinishWindows) {
		x.windowPending.Store(false)
	}
	shutdown.Within(max(x.until(by.Warnings), x.timeout/50), diag.Flush)
	x.reportLosses()
	if attached {
		x.toolsPending.Store(true)
		libc.Exit(code, x.until(by.GiveUp))
	}
	os.Exit(code)
}

// exit is the progress of [Exit].
type exit struct {
	began   time.Time
	timeout time.Duration

	windowPending, spansPending, toolsPending atomic.Bool
	spansErr                                  atomic.Pointer[error]

	// reporting keeps the process from ending in the middle of a report.
	reporting sync.Mutex
}

func (x *exit) at(percent int) time.Time {
	return x.began.Add(x.timeout / 100 * time.Duration(percent))
}

func (x *exit) until(percent int) time.Duration { return time.Until(x.at(percent)) }

// reportLosses removes unfinished files, and says what is lost if the process ends now.
// A later call says only what is new.
func (x *exit) reportLosses() {
	x.reporting.Lock()
	defer x.reporting.Unlock()
	// The disk, the error handler and standard error may each be stuck.
	patience := min(max(x.until(shutdown.ExitStages.End)/3, 80*time.Millisecond), time.Second)

	diag.Spill()
	var losses []error
	var late []string
	if err := x.spansErr.Swap(nil); err != nil {
		losses = append(losses, fmt.Errorf("rangebridge: exporting the last spans: %w", *err))
	}
	if x.windowPending.Swap(false) && shutdown.HasWindow() {
		late = append(late, "what is not yet written of the profiler window")
	}
	if x.spansPending.Swap(false) {
		late = append(late, "any spans that are not yet exported")
	}
	if x.toolsPending.Swap(false) {
		late = append(late, "the native tools' last events")
	}
	if len(late) > 0 {
		losses = append(losses, fmt.Errorf("rangebridge: Exit ran out of time (%s=%v), and drops %s",
			shutdown.TimeoutEnvVar, x.timeout, strings.Join(late, ", and ")))
	}
	var files []string
	if shutdown.Within(patience, func() { files = atomicfile.Abandon() }) && len(files) > 0 {
		losses = append(losses, fmt.Errorf("rangebridge: Exit cut short the writing of %q, where any earlier file stays as it was", files))
	}
	if len(losses) > 0 {
		shutdown.Say(patience, errors.Join(losses...))
	}
}

// shutdownSpans leaves the tools out, which Exit settles once for all providers.
func shutdownSpans(ctx context.Context, p shutdown.Provider) error {
	if ours, ok := p.(*TracerProvider); ok {
		return ours.shutdownInner(ctx)
	}
	return shutdown.PipelineOf(p).Shutdown(ctx)
}
