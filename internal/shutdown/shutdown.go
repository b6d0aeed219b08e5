// Package shutdown knows what must be flushed before the process ends, and how long
// that may take.
package shutdown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

const (
	// TimeoutEnvVar sets [Timeout].
	TimeoutEnvVar = "SOT_SHUTDOWN_TIMEOUT"
	// DefaultTimeout fits inside the grace that supervisors give after SIGTERM.
	DefaultTimeout = 5 * time.Second
	// MaxProviders caps the providers that are remembered. The oldest gives way.
	MaxProviders = 256
)

var badTimeout, tooMany diag.Once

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
	d, err := time.ParseDuration(text)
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
	if deadline := leaving.Load(); deadline != nil {
		return context.WithDeadline(ctx, *deadline)
	}
	return context.WithTimeout(ctx, Timeout()/10*9)
}

var leaving atomic.Pointer[time.Time]

// Leave makes every later [Limit] end at one deadline, so that the stages of an
// exit do not each start the clock again.
func Leave(deadline time.Time) { leaving.Store(&deadline) }

type yieldKey struct{}

// WithYield asks a flush that can stop waiting without loss to do so when shutdown
// is done. The SDK's Shutdown waits for every flush in progress.
func WithYield(ctx, shutdown context.Context) context.Context {
	return context.WithValue(ctx, yieldKey{}, shutdown)
}

// Yield returns what [WithYield] was given, or a context that never ends.
func Yield(ctx context.Context) context.Context {
	if shutdown, ok := ctx.Value(yieldKey{}).(context.Context); ok {
		return shutdown
	}
	return context.Background()
}

// Provider is a tracer provider that holds spans back.
type Provider interface {
	ForceFlush(ctx context.Context) error
	Shutdown(ctx context.Context) error
}

var live struct {
	sync.Mutex
	providers   []Provider
	closeWindow func()
}

// AddProvider remembers p, which must be a pointer, until [RemoveProvider].
func AddProvider(p Provider) {
	live.Lock()
	live.providers = append(live.providers, p)
	full := len(live.providers) > MaxProviders
	if full {
		live.providers = slices.Delete(live.providers, 0, 1)
	}
	live.Unlock()
	if full {
		tooMany.Warnf("more than %d tracer providers were never shut down; Exit flushes only the newest", MaxProviders)
	}
}

// RemoveProvider forgets p.
func RemoveProvider(p Provider) {
	live.Lock()
	defer live.Unlock()
	live.providers = slices.DeleteFunc(live.providers, func(q Provider) bool { return q == p })
}

// IsLast reports whether no provider but p is remembered.
func IsLast(p Provider) bool {
	live.Lock()
	defer live.Unlock()
	return !slices.ContainsFunc(live.providers, func(q Provider) bool { return q != p })
}

// EachProvider calls do at once on every remembered provider and the global one.
func EachProvider(ctx context.Context, do func(Provider) error) error {
	live.Lock()
	providers := slices.Clone(live.providers)
	live.Unlock()
	if global, ok := otel.GetTracerProvider().(Provider); ok && !slices.Contains(providers, global) {
		providers = append(providers, global)
	}
	errs := make([]error, len(providers))
	var all sync.WaitGroup
	for i, p := range providers {
		all.Add(1)
		go func() {
			defer all.Done()
			errs[i] = do(p)
		}()
	}
	if err := Await(ctx, all.Wait); err != nil {
		return err
	}
	return errors.Join(errs...)
}

// FlushSpans exports the spans that have ended, from every provider.
func FlushSpans(ctx context.Context) error {
	return EachProvider(ctx, func(p Provider) error { return p.ForceFlush(ctx) })
}

// SetWindow says how to finish the open window; nil says that there is none.
func SetWindow(closeWindow func()) {
	live.Lock()
	defer live.Unlock()
	live.closeWindow = closeWindow
}

// CloseWindow finishes the open window, if there is one.
func CloseWindow() {
	live.Lock()
	closeWindow := live.closeWindow
	live.Unlock()
	if closeWindow != nil {
		closeWindow()
	}
}

// Await runs work, but stops waiting for it when ctx is done.
func Await(ctx context.Context, work func()) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	// Work that obeys ctx is about to return, with a better error than ours.
	select {
	case <-done:
		return nil
	case <-time.After(50 * time.Millisecond):
		return ctx.Err()
	}
}
