package otlp

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
)

// unknownService begins the name that the SDK gives a service that has none.
const unknownService = "unknown_service:"

// resource lays the variables over the defaults, and the user's resource over both. It
// joins attributes and not resources, so schema URLs cannot conflict.
func (c *config) resource() *resource.Resource {
	// These detectors fail only if the host has no name, which is then left out.
	detected, _ := resource.New(context.Background(), resource.WithTelemetrySDK(), resource.WithHost(), resource.WithProcessPID())
	attrs := append(detected.Attributes(), otelenv.ServiceName.String(unknownService+programName()))
	fromEnv, warnings := otelenv.Attributes(c.service)
	warn(warnings)
	// The SDK's default can have an instance id too, but would repeat any warning.
	if len(warnings) == 0 {
		instance, _ := resource.Default().Set().Filter(attribute.NewAllowKeysFilter("service.instance.id"))
		attrs = append(attrs, instance.ToSlice()...)
	}
	attrs = append(attrs, fromEnv...) // of two equal keys, the later wins
	if len(c.provider) == 0 {
		return resource.NewWithAttributes(detected.SchemaURL(), attrs...)
	}

	given := resourceIn(c.provider)
	// The SDK has mixed in its own reading of the variables. Ours stands in for that.
	mixedIn, _ := resource.New(context.Background(), resource.WithFromEnv())
	attrs = append(attrs, slices.DeleteFunc(given.Attributes(), func(kv attribute.KeyValue) bool {
		if kv.Key == otelenv.ServiceName && (c.service != "" || strings.HasPrefix(kv.Value.AsString(), unknownService)) {
			return true
		}
		value, found := mixedIn.Set().Value(kv.Key)
		return found && kv.Value.Type() == attribute.STRING && kv.Value.AsString() == value.AsString()
	})...)
	return resource.NewWithAttributes(cmp.Or(given.SchemaURL(), detected.SchemaURL()), attrs...)
}

func programName() string {
	path, err := os.Executable()
	if err != nil {
		return "go"
	}
	return filepath.Base(path)
}

// resourceIn returns the resource that opts give a provider. Options are opaque, and
// only a span shows its provider's resource, so it begins one in a provider that it
// then drops. No sampler, id generator or processor of the user's sees that span.
func resourceIn(opts []sdktrace.TracerProviderOption) *resource.Resource {
	probe := resourceProbe{found: make(chan *resource.Resource, 1)}
	tp := sdktrace.NewTracerProvider(slices.Concat(
		[]sdktrace.TracerProviderOption{sdktrace.WithResource(resource.Empty()), sdktrace.WithSpanProcessor(probe)},
		opts,
		[]sdktrace.TracerProviderOption{sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithIDGenerator(probe)},
	)...)
	go func() {
		defer close(probe.found)
		tp.Tracer("rangebridge").Start(context.Background(), "probe")
	}()
	return <-probe.found
}

// resourceProbe is the first processor and the id generator of resourceIn's provider.
type resourceProbe struct {
	sdktrace.SpanProcessor // only OnStart is ever called
	found                  chan *resource.Resource
}

// OnStart ends the goroutine, so that no later processor is called.
func (p resourceProbe) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	p.found <- s.Resource()
	runtime.Goexit()
}

func (resourceProbe) NewIDs(context.Context) (trace.TraceID, trace.SpanID) {
	return trace.TraceID{1}, trace.SpanID{1}
}

func (resourceProbe) NewSpanID(context.Context, trace.TraceID) trace.SpanID { return trace.SpanID{1} }

// resourceExporter exports every span under one resource. The provider's own can have
// more: the SDK adds OTEL_RESOURCE_ATTRIBUTES to it, and takes a quote for part of a key.
type resourceExporter struct {
	spanqueue.Exporter
	resource *resource.Resource
}

func (e resourceExporter) Export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (int, error) {
	wrappers := make([]resourceSpan, len(spans))
	wrapped := make([]sdktrace.ReadOnlySpan, len(spans))
	for i, s := range spans {
		wrappers[i] = resourceSpan{s, e.resource}
		wrapped[i] = &wrappers[i]
	}
	return e.Exporter.Export(ctx, wrapped)
}

type resourceSpan struct {
	sdktrace.ReadOnlySpan
	resource *resource.Resource
}

func (s *resourceSpan) Resource() *resource.Resource { return s.resource }
