package bridge

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// GuardOption configures a [Guard].
type GuardOption interface{ applyGuard(*Guard) }

type guardOption func(*Guard)

func (o guardOption) applyGuard(g *Guard) { o(g) }

// WithLevel sets the event level at which the guard comes on. The default is 1;
// a guard of level 0 is on without any setting.
func WithLevel(level int) GuardOption { return guardOption(func(g *Guard) { g.level = level }) }

// WithTracerProvider sets where the guard's spans come from. By default that is
// the provider of the local span in the context, or else the global one, looked
// up at each call. The native tools get the range whichever it is.
func WithTracerProvider(tp trace.TracerProvider) GuardOption {
	return guardOption(func(g *Guard) { g.provider = tp })
}

// WithoutPin is for ranges that mostly wait. They are start/end in NVTX and
// overlapped in ITT, hold no thread, and may end on any goroutine. Nsight credits
// GPU kernels only to ranges that end on the thread that began them.
func WithoutPin() GuardOption {
	return guardOption(func(g *Guard) { g.site.Pin, g.site.ForcePin = false, false })
}

// WithPin pins the guard's ranges even in a binary that links iter.Pull, where other
// guards are not pinned. It is for a guard that wraps only a cgo call: the runtime aborts
// if an iterator is resumed, or yields, inside a pinned range. SOT_MAX_PINNED=0 still wins.
func WithPin() GuardOption {
	return guardOption(func(g *Guard) { g.site.Pin, g.site.ForcePin = true, true })
}

// WithDomain sets the native domain and the tracer scope of the guard's ranges.
// The default is "rangebridge". A library should keep to a domain of its own.
func WithDomain(name string) GuardOption {
	return guardOption(func(g *Guard) {
		if name != "" {
			g.domain = names.Clean(name)
		}
	})
}

// WithColor sets the range's colour in Nsight, as 0xRRGGBB or 0xAARRGGBB.
func WithColor(rgb uint32) GuardOption {
	if rgb>>24 == 0 {
		rgb |= 0xff << 24
	}
	return guardOption(func(g *Guard) { g.site.Color = rgb })
}

// WithCategory sets the NVTX category, by which Nsight can group and filter.
func WithCategory(category uint32) GuardOption {
	return guardOption(func(g *Guard) { g.site.Category = category })
}

// ProviderOption configures [Mirror].
type ProviderOption interface{ applyProvider(*TracerProvider) }

type providerOption func(*TracerProvider)

func (o providerOption) applyProvider(p *TracerProvider) { o(p) }

// WithScopeFilter mirrors only the spans of tracers whose scope name keep
// accepts. The others stay ordinary spans. Guards are not affected. With several
// filters, a scope must pass them all.
//
// The profiler does not see the other spans, so it cannot follow an HTTP hop through one.
func WithScopeFilter(keep func(scope string) bool) ProviderOption {
	return providerOption(func(p *TracerProvider) {
		if keep != nil {
			p.filters = append(slices.Clip(p.filters), keep)
		}
	})
}
