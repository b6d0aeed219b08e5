package bridge

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// exiting is never unlocked: a second caller of Exit waits for the first.
var exiting sync.Mutex

// Exit is os.Exit that first finishes an open profiler window, exports the spans
// that have ended, and flushes the native tools. It covers every provider from
// this package and the global one. With a tool attached it leaves through the C
// library, so that the tool's own exit handlers run.
//
// The process ends with code within SOT_SHUTDOWN_TIMEOUT (5 s by default),
// whatever is stuck. As with os.Exit, deferred functions do not run.
func Exit(code int) {
	exiting.Lock()
	began, tenth := time.Now(), shutdown.Timeout()/10
	// This says nothing, as what is stuck may well be the log.
	time.AfterFunc(10*tenth, func() { os.Exit(code) })

	e, all := engine.Default, func(engine.Owner) bool { return true }
	e.CloseOpen(all)
	// Spans go out while the window's files are written, which may take all the time.
	shutdown.Leave(began.Add(8 * tenth))
	go func() { _ = shutdown.FlushSpans(context.Background()) }() // shutting down reports what is lost
	shutdown.FinishWindows()

	// However late it is, a provider needs a moment to count what it loses.
	ctx, cancel := context.WithTimeout(context.Background(), max(9*tenth-time.Since(began), tenth/5))
	if err := shutdown.EachProvider(ctx, func(p shutdown.Provider) error { return shutdownSpans(ctx, p) }); err != nil {
		diag.Warnf("exporting the last spans: %w", err)
	}
	diag.Flush()
	if e.Attached() {
		e.CloseOpen(all)
		e.Detach(ctx)
		libc.Exit(code)
	}
	cancel()
	os.Exit(code)
}

// shutdownSpans leaves the tools out, which Exit settles once for all providers.
func shutdownSpans(ctx context.Context, p shutdown.Provider) error {
	if ours, ok := p.(*TracerProvider); ok {
		return ours.shutdownInner(ctx)
	}
	return p.Shutdown(ctx)
}
