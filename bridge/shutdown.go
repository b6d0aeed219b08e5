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
	inner, ok := p.inner.(interface{ ForceFlush(context.Context) error })
	if !ok {
		return nil
	}
	if ctx == nil {
		ctx = context.Background()
	}
	err := inner.ForceFlush(shutdown.WithYield(ctx, p.stopping))
	if err == nil && p.stopping.Err() != nil {
		return p.awaitShutdown(ctx) // which has taken the spans over
	}
	return err
}

// Shutdown shuts the inner provider down. With a tool attached it also closes
// this provider's open ranges, except those pinned to other goroutines, and lets
// the tool settle, which takes Nsight 300 ms, or more after a burst. Returning
// from main then loses nothing. The last provider to shut down also closes the
// ranges that belong to none. A profiler window stays open: stop it first, or
// use [Exit].
//
// A ctx that is already done, as after a signal, is replaced by one that allows
// SOT_SHUTDOWN_TIMEOUT (5 s by default). A second call waits for the first.
func (p *TracerProvider) Shutdown(ctx context.Context) error {
	defer diag.Flush()
	if ctx == nil {
		ctx = context.Background()
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = shutdown.Limit(context.WithoutCancel(ctx))
		defer cancel()
	}
	if !engine.Default.Attached() {
		return p.shutdownInner(ctx)
	}
	last := shutdown.IsLast(p)
	engine.Default.CloseOpen(func(o engine.Owner) bool { return o == p.owner || o == 0 && last })
	settled := make(chan error, 1)
	go func() { settled <- settle(ctx) }()
	return errors.Join(p.shutdownInner(ctx), <-settled)
}

func settle(ctx context.Context) error {
	ctx, cancel := shutdown.Limit(ctx)
	defer cancel()
	if err := shutdown.Await(ctx, func() { engine.Default.Flush(ctx) }); err != nil {
		return fmt.Errorf("rangebridge: the native tools did not settle, and may lose their last events: %w", err)
	}
	return nil
}

func (p *TracerProvider) shutdownInner(ctx context.Context) error {
	// The SDK would tell a second caller at once that all was done.
	if p.stopOnce.Swap(true) {
		return p.awaitShutdown(ctx)
	}
	defer close(p.stopped)
	defer shutdown.RemoveProvider(p)
	p.stop()
	if inner, ok := p.inner.(interface{ Shutdown(context.Context) error }); ok {
		return inner.Shutdown(ctx)
	}
	return nil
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
