package flight_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The main thread never dies, so a goroutine that exits on it would leave its regions open.
func init() { runtime.LockOSThread() }

// playedRequest is one request of a check. Each of its ranges is named after it.
type playedRequest struct {
	name       string
	kept, ends bool
	root       trace.Span
	guard      *bridge.Guard

	mu       sync.Mutex
	contexts []context.Context
	ranges   int
}

func (p *playedRequest) take(r *rand.Rand) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ranges++
	return testtool.Pick(r, p.contexts...)
}

func (p *playedRequest) share(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.contexts = append(p.contexts, ctx)
}

// work mixes ranges of several requests on one goroutine, and misuses regions in every way.
func work(r *rand.Rand, tracer trace.Tracer, requests []*playedRequest) {
	regions, spans := []bridge.Region{{}}, []trace.Span{trace.SpanFromContext(background)}
	for range r.IntN(40) {
		p := testtool.Pick(r, requests...)
		switch testtool.Pick(r, strings.Fields("begin begin begin end end any elsewhere race span hop finish root yield exit")...) {
		case "begin":
			regions = append(regions, p.guard.Region(p.take(r)))
		case "end":
			regions[len(regions)-1].End()
			regions = regions[:max(1, len(regions)-1)]
		case "any": // out of order, twice, or stale
			testtool.Pick(r, regions...).End()
		case "elsewhere":
			testtool.Elsewhere(testtool.Pick(r, regions...).End)
		case "race":
			var both testtool.Group
			region := testtool.Pick(r, regions...)
			both.Go(region.End)
			region.End()
			both.Wait()
		case "span":
			ctx, span := tracer.Start(p.take(r), p.name)
			p.share(ctx)
			spans = append(spans, span)
		case "hop":
			if p.kept {
				_, span := tracer.Start(hop(p.take(r)), p.name)
				span.End()
			}
		case "finish":
			testtool.Pick(r, spans...).End()
		case "root":
			if p.ends {
				p.root.End()
			}
		case "yield":
			runtime.Gosched()
		case "exit":
			if r.IntN(4) == 0 {
				return
			}
		}
	}
}

func TestNoRangeLandsInAnotherRequest(t *testing.T) {
	for name, c := range map[string]struct {
		tool   testtool.Option
		checks int
	}{"alone": {testtool.Env(), 500}, "under a tool": {testtool.ITT(), 100}} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				testtool.Check(t, c.checks, func(r *rand.Rand) { checkRequests(t, r) })
				testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
			}, c.tool)
		})
	}
}

func checkRequests(t *testing.T, r *rand.Rand) {
	testtool.SetLevel(t, 1)
	exported := keptExporter{tracetest.NewInMemoryExporter()}
	t.Setenv(flight.EnvVar, "manual")
	tp := bridge.NewTracerProvider(setup{}.providerOptions(exported)...)
	tracer, byTrace := tp.Tracer("test"), map[trace.TraceID]*playedRequest{}
	requests := testtool.Several(r, 4, func() *playedRequest {
		p := &playedRequest{name: fmt.Sprint("request ", len(byTrace)), kept: r.IntN(3) > 0, ends: r.IntN(4) > 0, ranges: 1}
		ctx, root := tracer.Start(background, p.name)
		if p.kept {
			flight.Keep(ctx)
		}
		p.root, p.contexts, p.guard = root, []context.Context{ctx}, bridge.NewGuard(p.name)
		byTrace[root.SpanContext().TraceID()] = p
		return p
	})
	var all testtool.Group
	for range 1 + r.IntN(4) {
		own := rand.New(rand.NewPCG(r.Uint64(), 0))
		all.Go(func() { work(own, tracer, requests) })
	}
	all.Wait()
	for _, p := range requests {
		if p.ends {
			p.root.End()
		}
	}
	testtool.Want(t, "Shutdown", tp.Shutdown(background), nil)

	spans := slices.DeleteFunc(exported.GetSpans(), func(s tracetest.SpanStub) bool { return s.Name == "GC pause" })
	got, ids := map[*playedRequest]int{}, map[trace.SpanID]bool{}
	for _, s := range spans {
		p := byTrace[s.SpanContext.TraceID()]
		if p == nil || p.name != s.Name || ids[s.SpanContext.SpanID()] || s.EndTime.Before(s.StartTime) {
			t.Fatalf("%+v is in the wrong trace, or came twice", s)
		}
		got[p]++
		ids[s.SpanContext.SpanID()] = true
	}
	for _, p := range requests {
		if want := map[bool]int{true: p.ranges}[p.kept]; got[p] != want {
			t.Errorf("%s sent %d spans, want %d", p.name, got[p], want)
		}
	}
	if all := strings.Join(paths(spans), "\n"); strings.Contains(all, "?") {
		t.Errorf("a parent is missing:\n%s", all)
	}
}

// half samples by the first byte of the trace id.
type half struct{ sdktrace.Sampler }

func (half) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: sdktrace.RecordAndSample * sdktrace.SamplingDecision(p.TraceID[0]%2)}
}

func TestRequestsThatAreNotKeptExportWhatTheyWouldHave(t *testing.T) {
	const requests = 80
	run := func(rules string) (kept map[trace.TraceID]bool, spans tracetest.SpanStubs) {
		kept = map[trace.TraceID]bool{}
		t.Run(rules, func(t *testing.T) {
			r := setup{base: half{sdktrace.AlwaysSample()}, options: with(sdktrace.WithIDGenerator(&fixedIDs{}))}.rig(t, rules)
			for i := range requests {
				id := r.request("root", func(ctx context.Context) {
					defer region(ctx, "region").End()
					for _, level := range []int{1, 2, 1} {
						_ = r.guard(fmt.Sprint("level ", level), level).Do(ctx, func(context.Context) error { return context.Canceled })
					}
					if i%5 == 0 {
						flight.Keep(ctx)
					}
				})
				kept[id.TraceID()] = i%5 == 0
			}
			spans = r.spans()
		})
		return kept, spans
	}
	kept, with := run("manual")
	_, without := run("none")
	isKept := func(s tracetest.SpanStub) bool { return kept[s.SpanContext.TraceID()] }
	others := slices.DeleteFunc(slices.Clone(with), isKept)
	testtool.Want(t, "spans of kept requests", len(with)-len(others), 5*requests/5)
	testtool.Want(t, "spans of the others", len(others), 3*requests*4/5/2)
	testtool.Want(t, "the others", describe(others), describe(slices.DeleteFunc(without, isKept)))
	for _, s := range others {
		testtool.Want(t, "rule", keptFor(s), "")
	}
}

// play makes a random tree of spans, of which some end late, and returns what ends those.
func play(ctx context.Context, r *rig, random *rand.Rand, depth int) (late []func()) {
	for i := range random.IntN(4 - depth) {
		parent := testtool.Pick(random, ctx, hop(ctx), trace.ContextWithSpanContext(background, trace.SpanContextFromContext(ctx)))
		child, end := r.start(parent, testtool.Pick(random, "read", "write", "cache", "dropped"), trace.WithAttributes(attribute.Int("i", i)),
			trace.WithSpanKind(testtool.Pick(random, trace.SpanKindClient, trace.SpanKindInternal)))
		span := trace.SpanFromContext(child)
		switch random.IntN(5) {
		case 0:
			span.SetName("renamed")
		case 1:
			span.AddEvent("event", trace.WithTimestamp(r.now()))
		case 2:
			span.SetStatus(codes.Error, "failed")
		case 3:
			span.AddLink(trace.LinkFromContext(ctx))
		}
		r.elapsed.Add(random.Int64N(1e6))
		late = append(late, play(child, r, random, depth+1)...)
		if random.IntN(5) == 0 {
			late = append(late, end)
		} else {
			end()
		}
	}
	return late
}

func TestAProcessorSeesWhatItWouldWithEverythingSampled(t *testing.T) {
	type seen struct {
		starts, ends int
		sampled      tracetest.SpanStubs
	}
	tagger := &hooks{start: func(_ context.Context, s sdktrace.ReadWriteSpan) { s.SetAttributes(attribute.String("tag", s.Name())) }}
	run := func(seed uint64, rules string, base sdktrace.Sampler) (got seen, wanted map[trace.TraceID]bool) {
		t.Run(rules, func(t *testing.T) {
			var mu sync.Mutex
			next := &hooks{
				start: func(context.Context, sdktrace.ReadWriteSpan) { got.starts++ },
				end: func(s sdktrace.ReadOnlySpan) {
					mu.Lock()
					defer mu.Unlock()
					if got.ends++; s.SpanContext().IsSampled() {
						got.sampled = append(got.sampled, tracetest.SpanStubFromReadOnlySpan(s))
					}
				},
			}
			r := setup{
				frozen: true, base: sdktrace.ParentBased(base), around: dropNamed("dropped"), next: next,
				options: with(sdktrace.WithIDGenerator(&fixedIDs{salt: uint32(seed)}), sdktrace.WithSpanProcessor(tagger)),
			}.rig(t, rules)
			random := rand.New(rand.NewPCG(seed, 0))
			wanted = map[trace.TraceID]bool{}
			for range 20 {
				ctx, end := r.start(background, "root")
				late, id := play(ctx, r, random, 0), trace.SpanContextFromContext(ctx).TraceID()
				if wanted[id] = id[0]%2 == 1; random.IntN(3) == 0 {
					flight.Keep(ctx)
					wanted[id] = true
				}
				end()
				random.Shuffle(len(late), func(i, j int) { late[i], late[j] = late[j], late[i] })
				for _, end := range late {
					end()
				}
			}
		})
		return got, wanted
	}
	testtool.Check(t, 30, func(random *rand.Rand) {
		seed := random.Uint64()
		got, wanted := run(seed, "manual", half{sdktrace.AlwaysSample()})
		all, _ := run(seed, "none", sdktrace.AlwaysSample())
		testtool.Want(t, "starts and ends", []int{got.starts, got.ends}, []int{all.starts, all.starts})
		want := slices.DeleteFunc(all.sampled, func(s tracetest.SpanStub) bool { return !wanted[s.SpanContext.TraceID()] })
		// A link's flags are those of its span while that ran.
		for _, s := range slices.Concat(got.sampled, want) {
			for i, link := range s.Links {
				s.Links[i].SpanContext = link.SpanContext.WithTraceFlags(0)
			}
		}
		if a, b := describe(got.sampled), describe(want); a != b || b == "" {
			t.Errorf("behind the recorder:\n%s\nwith everything sampled:\n%s", a, b)
		}
	})
}
