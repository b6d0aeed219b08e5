// Package otlp builds an exporting tracer provider from the OTEL_* variables.
//
// It follows the OpenTelemetry specification, including the variables that the
// Go SDK ignores: OTEL_SDK_DISABLED, OTEL_TRACES_EXPORTER, OTEL_PROPAGATORS and
// OTEL_EXPORTER_OTLP_PROTOCOL. With none set, spans go over plaintext gRPC to
// localhost:4317. An endpoint may be a URL or a bare host:port.
//
// A collector that is dead, slow or restarting never stalls the program. Up to
// 262,144 spans or 100 MiB wait for it. Each span lost is counted in
// bridge.Status, and reported through otel.Handle at most once a minute.
//
// It is apart from package bridge because gRPC adds 10 MB to a binary.
package otlp

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
)

// Option configures [Setup].
type Option interface{ apply(*config) }

type config struct {
	service, endpoint string
	provider          []sdktrace.TracerProviderOption
}

type option func(*config)

func (o option) apply(c *config) { o(c) }

// WithServiceName names the service, unless OTEL_SERVICE_NAME or
// OTEL_RESOURCE_ATTRIBUTES does.
func WithServiceName(name string) Option { return option(func(c *config) { c.service = name }) }

// WithEndpoint says where spans go, unless OTEL_EXPORTER_OTLP_ENDPOINT or
// OTEL_EXPORTER_OTLP_TRACES_ENDPOINT does.
func WithEndpoint(endpoint string) Option { return option(func(c *config) { c.endpoint = endpoint }) }

// WithProviderOptions passes options to the SDK's provider, after those that come
// from the variables.
func WithProviderOptions(opts ...sdktrace.TracerProviderOption) Option {
	return option(func(c *config) { c.provider = append(c.provider, opts...) })
}

// Setup builds a provider, and makes it and the propagator the global ones. It
// does not wait for the collector. A bad setting gives an error that names the
// variable, and changes nothing.
//
// Call the provider's Shutdown before the program ends. That takes at most
// SOT_SHUTDOWN_TIMEOUT (5 s by default) unless its context has a deadline, and
// returns an error if any span was ever lost.
func Setup(ctx context.Context, opts ...Option) (*bridge.TracerProvider, error) {
	if ctx == nil {
		ctx = context.Background()
	}
	var c config
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	tp, propagator, err := c.build(ctx)
	if err != nil {
		return nil, fmt.Errorf("rangebridge: %w", err)
	}
	otel.SetTracerProvider(tp)
	otel.SetTextMapPropagator(propagator)
	return tp, nil
}

func (c *config) build(ctx context.Context) (tp *bridge.TracerProvider, propagator propagation.TextMapPropagator, err error) {
	settings, err := otelenv.Load(c.endpoint)
	if err != nil {
		return nil, nil, err
	}
	propagator = propagation.NewCompositeTextMapPropagator()
	if len(settings.Propagators) > 0 {
		if propagator, err = autoprop.TextMapPropagator(settings.Propagators...); err != nil {
			return nil, nil, fmt.Errorf("OTEL_PROPAGATORS: %w", err)
		}
	}
	if settings.Disabled {
		return bridge.Mirror(nil), propagator, nil
	}

	res, err := c.resource(ctx)
	if err != nil {
		return nil, nil, err
	}
	queues, err := queuesFor(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	opts := append(append(queues, sdktrace.WithResource(res)), c.provider...)
	settings.Apply(func() { tp = bridge.NewTracerProvider(opts...) })
	return tp, propagator, nil
}

func (c *config) resource(ctx context.Context) (*resource.Resource, error) {
	given, err := otelenv.Attributes(ctx, c.service)
	if err != nil {
		return nil, err
	}
	attrs := append(resource.Default().Attributes(), attribute.Int("process.pid", os.Getpid()))
	if host, err := os.Hostname(); err == nil {
		attrs = append(attrs, attribute.String("host.name", host))
	}
	// Of two equal keys, the later wins.
	return resource.NewWithAttributes(resource.Default().SchemaURL(), append(attrs, given...)...), nil
}

// queuesFor puts the console first: providers shut their processors down in
// order, and skip the rest once a dead collector has used up the time.
func queuesFor(ctx context.Context, s *otelenv.Settings) ([]sdktrace.TracerProviderOption, error) {
	var opts []sdktrace.TracerProviderOption
	add := func(exporter sdktrace.SpanExporter, where string, explain func(error) string) {
		s.Apply(func() {
			opts = append(opts, sdktrace.WithSpanProcessor(spanqueue.New(exporter, s.Batch, where, explain)))
		})
	}
	var collector sdktrace.SpanExporter
	if s.OTLP != nil {
		var err error
		if collector, err = otlptrace.New(context.WithoutCancel(ctx), s.Client()); err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: cannot export to %v: %s", s.OTLP, s.OTLP.Explain(err))
		}
	}
	if s.Console {
		console, err := stdouttrace.New(stdouttrace.WithWriter(os.Stdout))
		if err != nil {
			return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %w", err)
		}
		add(console, "standard output", error.Error)
	}
	if collector != nil {
		add(collector, s.OTLP.String(), s.OTLP.Explain)
	}
	return opts, nil
}
