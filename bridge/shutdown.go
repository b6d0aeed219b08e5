package bridge

import (
	"context"
	"errors"
	"fmt"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// ForceFlush exports the spans that have ended, if the inner provider can.
func (p *TracerProvider) ForceFlush(ctx context.Context) error {
	defer diag.Flush()
	ctx = orBackground(ctx)
	err := p.inner.ForceFlush(shutdown.WithYield(ctx, p.stopping))
	if err == nil && p.stopping.Err() != nil {
		return p.awaitShutdown(ctx) // which has taken the spans over
	}
	return err
}

// Shutdown shuts the inner provider down. A profiler window stays open: stop it first,
// or use [Exit].
//
// With a tool attached, Shutdown also leaves the tool with nothing to lose when main
// returns. From then on the provider's ranges no longer reach the tool. Those that are
// open are closed, except that ranges pinned to other goroutines are given a second to
// end; the error says if any did not. Then the tool settles, which takes Nsight 300 ms,
// or more after a burst. The last provider to shut down does the same for guards that
// have no provider of ours, though their ranges reach the tool again a second later.
//
// A ctx that is already done, as after a signal, is replaced by one that allows
// SOT_SHUTDOWN_TIMEOUT (5 s by default). A second call waits for the first.
func (p *TracerProvider) Shutdown(ctx context.Context) error {
	defer diag.FlushLast()
	ctx = orBackground(ctx)
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = shutdown.Limit(context.WithoutCancel(ctx))
		defer cancel()
	}
	if !engine.Default.Attached() {
		return p.shutdownInner(ctx)
	}
	settle := engine.Default.Stop(&p.owner, shutdown.IsLast(p.original))
	settled := make(chan error, 1)
	go func() { settled <- awaitTools(ctx, settle) }()
	return errors.Join(p.shutdownInner(ctx), <-settled)
}

func awaitTools(ctx context.Context, settle func(context.Context) error) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	var open error
	err := shutdown.Await(ctx, func() { open = settle(ctx) })
	if err == nil {
		err = ctx.Err() // a tool's flush gives up when ctx is done
	}
	if err != nil {
		return fmt.Errorf("rangebridge: the native tools did not settle, and may lose their last events: %w", err)
	}
	if open != nil {
		return fmt.Errorf("rangebridge: %w", open)
	}
	return nil
}

func (p *TracerProvider) shutdownInner(ctx context.Context) error {
	// The SDK would tell a second caller at once that all was done.
	if p.stopOnce.Swap(true) {
		return p.awaitShutdown(ctx)
	}
	defer close(p.stopped)
	defer shutdown.RemoveProvider(p.original)
	p.stop()
	return p.inner.Shutdown(ctx)
}

// awaitShutdown has a limit, since the first Shutdown may be what called it.
func (p *TracerProvider) awaitShutdown(ctx context.Context) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	select {
	case <-p.stopped:
		return nil
	case <-ctx.Done():
		select {
		case <-p.stopped:
			return nil
		default:
			return fmt.Errorf("rangebridge: an earlier Shutdown is still exporting: %w", ctx.Err())
		}
	}
}
