package shutdown

import (
	"context"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/grace"
)

// Await runs work, but stops waiting for it when ctx is done.
func Await(ctx context.Context, work func()) error {
	// Work that obeys ctx returns within the grace, with a better error than ours.
	if grace.Wait(ctx, background.Begin(work)) {
		return nil
	}
	return ctx.Err()
}

// Within runs work, and reports whether it returned within patience.
func Within(patience time.Duration, work func()) bool {
	select {
	case <-background.Begin(work):
		return true
	case <-time.After(patience):
		return false
	}
}

type yieldKey struct{}

// WithYield asks a flush that can stop waiting without loss to do so when shutdown
// is done. The SDK's Shutdown waits for every flush in progress.
func WithYield(ctx, shutdown context.Context) context.Context {
	return context.WithValue(ctx, yieldKey{}, shutdown)
}

type roomKey struct{}

// ForRoom says that a flush is only to start the export and to make room for more. A queue
// that has room need not wait.
func ForRoom(ctx context.Context) context.Context { return context.WithValue(ctx, roomKey{}, true) }

// IsForRoom reports whether ctx comes from [ForRoom].
func IsForRoom(ctx context.Context) bool { return ctx.Value(roomKey{}) != nil }

// Yield returns what [WithYield] was given, or a context that never ends.
func Yield(ctx context.Context) context.Context {
	if shutdown, ok := ctx.Value(yieldKey{}).(context.Context); ok {
		return shutdown
	}
	return context.Background()
}
