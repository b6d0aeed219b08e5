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
	play := func(rules string) (kept map[trace.TraceID]bool, spans tracetest.SpanStubs) {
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
	kept, with := play("manual")
	_, without := play("none")
	isKept := func(s tracetest.SpanStub) bool { return kept[s.SpanContext.TraceID()] }
	others := slices.DeleteFunc(slices.Clone(with), isKept)
	testtool.Want(t, "spans of kept requests", len(with)-len(others), 5*requests/5)
	testtool.Want(t, "spans of the others", len(others), 3*requests*4/5/2)
	testtool.Want(t, "the others", describe(others), describe(slices.DeleteFunc(without, isKept)))
	for _, s := range others {
		testtool.Want(t, "rule", keptFor(s), "")
	}
}
