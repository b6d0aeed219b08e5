package otlp

import (
	"context"
	"fmt"
	"sync"

	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// Option configures [Setup].
type Option interface{ apply(*config) }

type config struct {
	service, endpoint string
	provider          []sdktrace.TracerProviderOption
	mirror            []bridge.ProviderOption
}

type option func(*config)

func (o option) apply(c *config) { o(c) }

// WithServiceName names the service, unless OTEL_SERVICE_NAME or
// OTEL_RESOURCE_ATTRIBUTES does.
func WithServiceName(name string) Option { return option(func(c *config) { c.service = name }) }

// WithEndpoint says where spans go, unless OTEL_EXPORTER_OTLP_ENDPOINT or
// OTEL_EXPORTER_OTLP_TRACES_ENDPOINT does.
func WithEndpoint(endpoint string) Option { return option(func(c *config) { c.endpoint = endpoint }) }

// WithScopeFilter mirrors only the spans of tracers whose scope name keep accepts, as
// [bridge.WithScopeFilter] does. The others are still exported.
func WithScopeFilter(keep func(scope string) bool) Option {
	return option(func(c *config) { c.mirror = append(c.mirror, bridge.WithScopeFilter(keep)) })
}

// WithProviderOptions passes options to the SDK's provider, after those that come
// from the variables. A resource among them is laid over the one that Setup makes, but
// does not undo [WithServiceName].
//
// A sampler among them has the last word, so wrap it in [flight.Sampler] for unsampled requests
// to be kept. A processor gets kept spans as sampled ones only if it is wrapped in [flight.Processor].
func WithProviderOptions(opts ...sdktrace.TracerProviderOption) Option {
	return option(func(c *config) { c.provider = append(c.provider, opts...) })
}

// Setup builds a provider, and makes it and the propagator the global ones. It
// does not wait for the collector. If SOT_KEEP has rules, the provider has a flight
// recorder; see package flight.
//
// A bad setting gives one warning through otel.Handle, and the default or the usable
// part. Only a bad endpoint or certificate, with which spans could go to the wrong
// place, gives an error. That names the variable, and Setup then changes nothing.
//
// Call the provider's Shutdown before the program ends. That takes at most
// SOT_SHUTDOWN_TIMEOUT (5 s by default) unless its context has a deadline, and
// returns an error if any span was ever lost. A span that ends after that call may
// be neither sent nor counted.
func Setup(_ context.Context, opts ...Option) (*bridge.TracerProvider, error) {
	defer diag.Flush()
	var c config
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	tp, propagator, err := c.build()
	if err != nil {
		return nil, fmt.Errorf("rangebridge: %w", err)
	}
	otel.SetTracerProvider(tp)
	otel.SetTextMapPropagator(propagator)
	return tp, nil
}

func (c *config) build() (tp *bridge.TracerProvider, propagator propagation.TextMapPropagator, err error) {
	settings, err := otelenv.Load(c.endpoint)
	if err != nil {
		return nil, nil, err
	}
	warn(settings.Warnings)
	propagator = propagation.NewCompositeTextMapPropagator()
	if len(settings.Propagators) > 0 {
		if propagator, err = autoprop.TextMapPropagator(settings.Propagators...); err != nil {
			return nil, nil, fmt.Errorf("OTEL_PROPAGATORS: %w", err)
		}
	}
	if settings.Disabled {
		return bridge.Mirror(nil, c.mirror...), propagator, nil
	}

	var destinations []destination
	background.Do(func() { destinations, err = destinationsFor(settings) }) // gRPC starts goroutines
	if err != nil {
		return nil, nil, err
	}
	res := c.resource()
	queues := startQueues(destinations, res)
	sampler, recording := settings.Sampler, keep.Current() != keep.Rules{}
	if recording {
		sampler = lazySampler(sync.OnceValue(func() sdktrace.Sampler { return flight.Sampler(settings.Sampler) }))
	}
	opts := []sdktrace.TracerProviderOption{sdktrace.WithSampler(sampler), sdktrace.WithRawSpanLimits(settings.Limits)}
	// With no exporter, the tools still hear which requests are kept.
	var ours sdktrace.SpanProcessor
	if len(queues) > 0 || recording && len(c.provider) == 0 {
		ours = newProcessor(queues)
		opts = append(opts, sdktrace.WithSpanProcessor(ours))
	}
	opts = append(append(opts, c.provider...), sdktrace.WithResource(res))
	pipeline := shutdown.Pipeline{TracerProvider: sdktrace.NewTracerProvider(opts...), Queue: ours}
	return bridge.Mirror(pipeline, c.mirror...), propagator, nil
}

// lazySampler is made only if the provider uses it. So if the program's own sampler takes its
// place, the flight recorder knows at once that it has none, and says so.
type lazySampler func() sdktrace.Sampler

func (s lazySampler) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return s().ShouldSample(p)
}

func (s lazySampler) Description() string { return s().Description() }

func warn(warnings []error) {
	for _, err := range warnings {
		diag.Warnf("%w", err)
	}
}
