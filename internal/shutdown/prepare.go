package shutdown

import (
	"context"
	"sync/atomic"
)

// Newer SDKs tell processors of no span once Shutdown has begun. So the flight recorder, which
// still has spans to make and to end, does that first.

// Stopper is a provider that can be shut down.
type Stopper interface{ Shutdown(context.Context) error }

var preparer atomic.Pointer[func(context.Context, Stopper)]

// OnPrepare sets what [Prepared] calls. Its context has a deadline.
func OnPrepare(prepare func(context.Context, Stopper)) { preparer.Store(&prepare) }

// Prepared shuts p down, after the work that needs it running. Both share one [Limit].
func Prepared(ctx context.Context, p Stopper) error {
	if prepare := preparer.Load(); prepare != nil {
		limited, cancel := Limit(ctx)
		defer cancel()
		(*prepare)(limited, p)
		ctx = WithLimit(ctx, limited)
	}
	return p.Shutdown(ctx)
}
