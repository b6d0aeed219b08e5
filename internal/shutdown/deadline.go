package shutdown

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

const (
	// TimeoutEnvVar sets [Timeout].
	TimeoutEnvVar = "SOT_SHUTDOWN_TIMEOUT"
	// DefaultTimeout fits inside the grace that supervisors give after SIGTERM.
	DefaultTimeout = 5 * time.Second
)

var badTimeout diag.Once

// Timeout is the longest that ending may take.
func Timeout() time.Duration {
	d, err := ReadTimeout()
	if err != nil {
		badTimeout.Warnf("%w", err)
	}
	return d
}

// ReadTimeout is [Timeout], with what is wrong with the setting.
func ReadTimeout() (time.Duration, error) {
	text := setting.Get(TimeoutEnvVar)
	if text == "" {
		return DefaultTimeout, nil
	}
	d, err := setting.Duration(text)
	if errors.Is(err, setting.ErrAmbiguous) {
		return DefaultTimeout, fmt.Errorf("%s=%.40q: %w; using %v", TimeoutEnvVar, text, err, DefaultTimeout)
	}
	if err != nil || d <= 0 {
		return DefaultTimeout, fmt.Errorf("%s=%.40q is not a positive duration such as 10s; using %v", TimeoutEnvVar, text, DefaultTimeout)
	}
	return d, nil
}

// Limit gives a context that has no deadline most of [Timeout]. The rest is for
// the native tools' last 300 ms, and for leaving.
func Limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	if deadline, ok := ctx.Value(limitKey{}).(time.Time); ok {
		return context.WithDeadline(ctx, deadline)
	}
	if deadline := leaving.Load(); deadline != nil {
		return context.WithDeadline(ctx, *deadline)
	}
	return context.WithTimeout(ctx, Timeout()/10*9)
}

type limitKey struct{}

// WithLimit makes [Limit] reuse the deadline of limited, which an earlier stage had from it. Code
// that does not call Limit sees no deadline, and may wait as long as it otherwise would.
func WithLimit(ctx, limited context.Context) context.Context {
	deadline, _ := limited.Deadline()
	return context.WithValue(ctx, limitKey{}, deadline)
}

var leaving atomic.Pointer[time.Time]

// Leave makes every later [Limit] end at one deadline, so that the stages of an
// exit do not each start the clock again.
func Leave(deadline time.Time) { leaving.Store(&deadline) }

// Leaving reports whether [Leave] has been called.
func Leaving() bool { return leaving.Load() != nil }
