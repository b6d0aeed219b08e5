package flight_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/sampler"
)

var background = context.Background()

// rig is a provider that samples nothing unless told to, and remembers what it exports.
// Guards of level 1 make spans, and those of level 2 do not. Its loop comes round only when asked.
type rig struct {
	*bridge.TracerProvider
	tracer   trace.Tracer
	t        *testing.T
	exported keptExporter
	// elapsed is the time on a frozen clock.
	elapsed atomic.Int64
}

// setup is how a rig differs from the plainest.
type setup struct {
	// frozen makes time stand still, but for rig.pass. Spans must then come from rig.start.
	frozen bool
	// watched runs the watchdog.
	watched bool
	base    sdktrace.Sampler
	// around wraps the recorder's sampler, and front its processor.
	around func(sdktrace.Sampler) sdktrace.Sampler
	front  func(sdktrace.SpanProcessor) sdktrace.SpanProcessor
	// next is behind the recorder too, beside the exporter.
	next    sdktrace.SpanProcessor
	options []sdktrace.TracerProviderOption
}

// keptExporter keeps its spans through a shutdown.
type keptExporter struct{ *tracetest.InMemoryExporter }

func (keptExporter) Shutdown(context.Context) error { return nil }

func newRig(t *testing.T, rules string) *rig { return setup{}.rig(t, rules) }

func frozenRig(t *testing.T, rules string) *rig { return setup{frozen: true}.rig(t, rules) }

func (s setup) rig(t *testing.T, rules string) *rig {
	t.Setenv("SOT_SHUTDOWN_TIMEOUT", "2m")
	t.Setenv(flight.EnvVar, rules)
	testtool.SetLevel(t, 2)
	sampler.SetSpanLevel(1)
	r := &rig{t: t, exported: keptExporter{tracetest.NewInMemoryExporter()}}
	flight.UseClock(t, map[bool]func() time.Time{true: r.now, false: time.Now}[s.frozen], s.watched)
	r.TracerProvider = bridge.NewTracerProvider(s.providerOptions(r.exported)...)
	r.tracer = r.Tracer("test")
	t.Cleanup(func() {
		sampler.SetSpanLevel(sampler.NoLimit)
		testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	})
	return r
}

func (s setup) providerOptions(exporter sdktrace.SpanExporter) []sdktrace.TracerProviderOption {
	if s.base == nil {
		s.base = sdktrace.NeverSample()
	}
	next := sdktrace.NewSimpleSpanProcessor(exporter)
	if s.next != nil {
		next = spanqueue.Group(next, s.next)
	}
	sampling, processor := flight.Sampler(s.base), flight.Processor(next)
	if s.around != nil {
		sampling = s.around(sampling)
	}
	if s.front != nil {
		processor = s.front(processor)
	}
	return append(with(sdktrace.WithSampler(sampling), sdktrace.WithSpanProcessor(processor)), s.options...)
}

func with(options ...sdktrace.TracerProviderOption) []sdktrace.TracerProviderOption { return options }

// now is the frozen clock.
func (r *rig) now() time.Time { return time.Unix(1e9, r.elapsed.Load()) }

// pass moves the frozen clock on, and lets the loop come round when it would.
func (r *rig) pass(d time.Duration) {
	for d > 0 {
		step := min(d, flight.TickEvery-time.Duration(r.elapsed.Load())%flight.TickEvery)
		if d -= step; r.elapsed.Add(int64(step))%int64(flight.TickEvery) == 0 {
			flight.Tick()
		}
	}
}

// start begins a span on the frozen clock, and returns what ends it there.
func (r *rig) start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, func()) {
	ctx, span := r.tracer.Start(ctx, name, append([]trace.SpanStartOption{trace.WithTimestamp(r.now())}, opts...)...)
	return ctx, func() { span.End(trace.WithTimestamp(r.now())) }
}

// span runs body in a span on the frozen clock.
func (r *rig) span(ctx context.Context, name string, body func(context.Context), opts ...trace.SpanStartOption) {
	ctx, end := r.start(ctx, name, opts...)
	defer end()
	body(ctx)
}

// work is a region of that length on the frozen clock.
func (r *rig) work(ctx context.Context, name string, length time.Duration) {
	defer region(ctx, name).End()
	r.pass(length)
}

// forget empties the exporter.
func (r *rig) forget() {
	r.spans()
	r.exported.Reset()
}

func (r *rig) guard(name string, level int) *bridge.Guard {
	return bridge.NewGuard(name, bridge.WithLevel(level), bridge.WithTracerProvider(r.TracerProvider))
}

// request runs body inside a root span.
func (r *rig) request(name string, body func(context.Context)) trace.SpanContext {
	ctx, span := r.tracer.Start(background, name)
	defer span.End()
	body(ctx)
	return span.SpanContext()
}

func region(ctx context.Context, name string) bridge.Region { return bridge.NewGuard(name).Region(ctx) }

// spans returns what has been exported, apart from the collector's pauses.
func (r *rig) spans() tracetest.SpanStubs {
	r.t.Helper()
	testtool.Want(r.t, "ForceFlush", r.ForceFlush(background), nil)
	return slices.DeleteFunc(r.exported.GetSpans(), isPause)
}

func isPause(s tracetest.SpanStub) bool { return s.Name == "GC pause" }

func (r *rig) one(name string) tracetest.SpanStub {
	r.t.Helper()
	found := slices.DeleteFunc(r.spans(), func(s tracetest.SpanStub) bool { return s.Name != name })
	if len(found) != 1 {
		r.t.Fatalf("%d spans are named %q", len(found), name)
	}
	return found[0]
}

// paths returns each span as the names from its root down, sorted. A missing parent is "?".
func paths(spans tracetest.SpanStubs) []string {
	type key struct {
		trace trace.TraceID
		span  trace.SpanID
	}
	byID := map[key]*tracetest.SpanStub{}
	for i, s := range spans {
		byID[key{s.SpanContext.TraceID(), s.SpanContext.SpanID()}] = &spans[i]
	}
	var all []string
	for i := range spans {
		path := spans[i].Name
		for s := &spans[i]; s != nil && s.Parent.HasSpanID(); {
			s = byID[key{s.SpanContext.TraceID(), s.Parent.SpanID()}]
			if s == nil {
				path = "?/" + path
			} else {
				path = s.Name + "/" + path
			}
		}
		all = append(all, path)
	}
	slices.Sort(all)
	return all
}

func (r *rig) wantPaths(want string) {
	r.t.Helper()
	testtool.Want(r.t, "spans", strings.Join(paths(r.spans()), " "), want)
}

func valueOf(s tracetest.SpanStub, key attribute.Key) attribute.Value {
	set := attribute.NewSet(slices.Clone(s.Attributes)...)
	value, _ := set.Value(key)
	return value
}

func keptFor(s tracetest.SpanStub) string { return valueOf(s, "rangebridge.kept").AsString() }

// culpritOf returns the name of the span that a root gives as its culprit, which must have been sent.
func (r *rig) culpritOf(root tracetest.SpanStub) string {
	r.t.Helper()
	name, id := valueOf(root, "rangebridge.culprit").AsString(), valueOf(root, "rangebridge.culprit_span_id").AsString()
	if name != "" && !slices.ContainsFunc(r.spans(), func(s tracetest.SpanStub) bool { return s.Name == name && s.SpanContext.SpanID().String() == id }) {
		r.t.Errorf("no span %q has the id %s", name, id)
	}
	return name
}

// kept returns the roots that have a verdict, or the tops of snapshots, by what each is like.
func (r *rig) kept(like func(tracetest.SpanStub) string) map[string]int {
	counts := map[string]int{}
	for _, s := range r.spans() {
		if keptFor(s) != "" {
			counts[like(s)]++
		}
	}
	return counts
}

// verdictOf gives a root's name, rule and culprit, and its number if it is a snapshot.
func verdictOf(s tracetest.SpanStub) string {
	text := strings.TrimSpace(s.Name + " " + keptFor(s) + " " + valueOf(s, "rangebridge.culprit").AsString())
	if n := valueOf(s, "rangebridge.snapshot").AsInt64(); n > 0 {
		text += fmt.Sprint(" #", n)
	}
	return text
}

func (r *rig) wantVerdicts(want map[string]int) {
	r.t.Helper()
	testtool.Want(r.t, "verdicts", r.kept(verdictOf), want)
}

// serve makes that many requests of one name on the frozen clock, each with one region.
func (r *rig) serve(requests int, name string, length time.Duration) {
	for range requests {
		r.span(background, name, func(ctx context.Context) { r.work(ctx, "fetch", length) })
	}
}

func isUnfinished(s tracetest.SpanStub) bool { return valueOf(s, "rangebridge.unfinished").AsBool() }
