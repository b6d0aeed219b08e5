package shutdown

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// MaxProviders caps the providers that are remembered. The oldest gives way.
const MaxProviders = 256

var tooMany diag.Once

// Provider is a tracer provider that holds spans back.
type Provider interface {
	trace.TracerProvider
	ForceFlush(ctx context.Context) error
	Shutdown(ctx context.Context) error
}

var live struct {
	sync.Mutex
	providers []Provider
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
