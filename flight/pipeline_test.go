package flight_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/export/spanqueue"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The tests here check that the recorder keeps to the user's own samplers and processors.

// hooks is a processor made of functions, any of which may be nil.
type hooks struct {
	start func(context.Context, sdktrace.ReadWriteSpan)
	end   func(sdktrace.ReadOnlySpan)
}

func (h *hooks) OnStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	if h.start != nil {
		h.start(ctx, s)
	}
}

func (h *hooks) OnEnd(s sdktrace.ReadOnlySpan) {
	if h.end != nil {
		h.end(s)
	}
}

func (*hooks) ForceFlush(context.Context) error { return nil }
func (*hooks) Shutdown(context.Context) error   { return nil }

// dropping drops the spans whose name holds a text.
type dropping struct {
	sdktrace.Sampler
	text string
}

func (d dropping) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if strings.Contains(p.Name, d.text) {
		return sdktrace.SamplingResult{}
	}
	return d.Sampler.ShouldSample(p)
}

func dropNamed(text string) func(sdktrace.Sampler) sdktrace.Sampler {
	return func(s sdktrace.Sampler) sdktrace.Sampler { return dropping{s, text} }
}

// slowSecrets are the ways in which a range with a secret can make a request slow.
var slowSecrets = map[string]func(ctx context.Context, r *rig){
	"a span": func(ctx context.Context, r *rig) {
		r.span(ctx, "SELECT secret", func(context.Context) { r.pass(time.Second) }, secretQuery)
	},
	"a region": func(ctx context.Context, r *rig) { r.work(ctx, "SELECT secret", time.Second) },
	"a fine range": func(ctx context.Context, r *rig) {
		_ = r.guard("SELECT secret", 2).Do(ctx, func(context.Context) error { r.pass(time.Second); return nil }, secretQuery)
	},
	"a span that is overdue": func(ctx context.Context, r *rig) {
		r.span(ctx, "SELECT secret", func(context.Context) { r.pass(8 * time.Second) }, secretQuery)
	},
	"a region that is overdue": func(ctx context.Context, r *rig) { r.work(ctx, "SELECT secret", 8*time.Second) },
}

var secretQuery = trace.WithAttributes(attribute.String("db.query.text", "secret"))

func (r *rig) wantNoSecret() {
	r.t.Helper()
	if all := fmt.Sprint(r.spans()); strings.Contains(all, "secret") {
		r.t.Errorf("a secret was exported:\n%s", all)
	}
}

func TestKeptSpansAreScrubbedAndTagged(t *testing.T) {
	type regionKey struct{}
	scrubber := &hooks{start: func(ctx context.Context, s sdktrace.ReadWriteSpan) {
		s.SetAttributes(attribute.String("tenant", fmt.Sprint(baggage.FromContext(ctx).Member("tenant").Value(), ctx.Value(regionKey{}))))
		if strings.HasPrefix(s.Name(), "SELECT") {
			s.SetName("SELECT")
			s.SetAttributes(attribute.String("db.query.text", "?"))
		}
	}}
	for name, slow := range slowSecrets {
		t.Run(name, func(t *testing.T) {
			bothWays(t, setup{frozen: true, options: with(sdktrace.WithSpanProcessor(scrubber))}, "100ms", func(t *testing.T, r *rig) {
				ctx := baggage.ContextWithBaggage(context.WithValue(background, regionKey{}, "-eu"), testtool.Must(baggage.Parse("tenant=a")))
				r.span(ctx, "root", func(ctx context.Context) { slow(ctx, r) })
				r.wantNoSecret()
				testtool.Want(t, "paths", slices.Compact(paths(r.spans())), []string{"root", "root/SELECT"})
				for _, s := range r.spans() {
					testtool.Want(t, "tenant", valueOf(s, "tenant").AsString(), "a-eu")
					if s.Name == "root" {
						testtool.Want(t, "culprit", r.culpritOf(s), "SELECT")
					}
				}
			})
		})
	}
}

// rewriting scrubs spans as they end, in front of another processor.
type rewriting struct{ sdktrace.SpanProcessor }

func (w rewriting) OnEnd(s sdktrace.ReadOnlySpan) {
	stub := tracetest.SpanStubFromReadOnlySpan(s)
	stub.Name, stub.Attributes = strings.TrimSuffix(stub.Name, " secret"), nil
	w.SpanProcessor.OnEnd(stub.Snapshot())
}

func TestTheCulpritIsNamedAsEachProcessorIsGivenIt(t *testing.T) {
	ways := maps.Clone(slowSecrets)
	ways["a span that is cut off"] = func(ctx context.Context, r *rig) {
		r.start(ctx, "SELECT secret")
		r.pass(time.Second)
		testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	}
	for name, slow := range ways {
		t.Run(name, func(t *testing.T) {
			// The first exporter is given everything, and the rig's only what is scrubbed.
			first := sdktrace.NewSimpleSpanProcessor(tracetest.NewNoopExporter())
			r := setup{frozen: true, front: func(p sdktrace.SpanProcessor) sdktrace.SpanProcessor {
				return spanqueue.Group(flight.Processor(first), rewriting{p})
			}}.rig(t, "100ms")
			r.span(background, "root", func(ctx context.Context) { slow(ctx, r) })
			r.wantNoSecret()
			testtool.Want(t, "culprits", slices.Collect(maps.Keys(r.kept(r.culpritOf))), []string{"SELECT"})
		})
	}
}

func TestEachMadeSpanHasTheContextThatItsRangeBeganIn(t *testing.T) {
	tagger := &hooks{start: func(ctx context.Context, s sdktrace.ReadWriteSpan) {
		s.SetAttributes(attribute.String("tenant", baggage.FromContext(ctx).Member("tenant").Value()))
	}}
	for name, slow := range slowSecrets {
		t.Run(name, func(t *testing.T) {
			r := setup{frozen: true, options: with(sdktrace.WithSpanProcessor(tagger))}.rig(t, "100ms")
			r.span(background, "root", func(ctx context.Context) {
				slow(baggage.ContextWithBaggage(ctx, testtool.Must(baggage.Parse("tenant=a"))), r)
				r.pass(3 * time.Minute)
			})
			for _, s := range r.spans() {
				testtool.Want(t, s.Name+" has a tenant", valueOf(s, "tenant").AsString() == "a", s.Name != "root")
			}
		})
	}
}

func TestWhatAnOuterSamplerDropsNeverLeaves(t *testing.T) {
	for name, slow := range slowSecrets {
		t.Run(name, func(t *testing.T) {
			r := setup{frozen: true, around: dropNamed("secret")}.rig(t, "100ms")
			r.span(background, "root", func(ctx context.Context) { slow(ctx, r) })
			r.wantNoSecret()
			testtool.Want(t, "paths", slices.Compact(paths(r.spans())), []string{"root"})
		})
	}
}

func TestWhatLiesUnderADroppedSpanNeverLeaves(t *testing.T) {
	r := setup{around: dropNamed("dropped")}.rig(t, "all")
	inside := func(ctx context.Context) {
		ids := trace.ContextWithSpanContext(background, trace.SpanContextFromContext(ctx))
		for _, ctx := range []context.Context{ctx, hop(ctx), ids} {
			region(ctx, "secret").End()
			_ = r.guard("secret", 2).Do(ctx, func(context.Context) error { return context.DeadlineExceeded })
			ctx, child := r.tracer.Start(ctx, "secret")
			_, grandchild := r.tracer.Start(hop(ctx), "secret")
			grandchild.End()
			child.End()
		}
	}
	r.request("dropped route", inside)
	r.request("root", func(ctx context.Context) {
		r.span(ctx, "dropped span", inside)
		_ = r.guard("dropped guard", 1).Do(ctx, func(ctx context.Context) error { inside(ctx); return nil })
		_ = r.guard("dropped fine range", 2).Do(ctx, func(ctx context.Context) error { region(ctx, "secret").End(); return nil })
	})
	r.wantPaths("root")
}

// withholding does not pass on the end of a span whose name holds a text.
type withholding struct {
	sdktrace.SpanProcessor
	text string
}

func (w withholding) OnEnd(s sdktrace.ReadOnlySpan) {
	if !strings.Contains(s.Name(), w.text) {
		w.SpanProcessor.OnEnd(s)
	}
}

func TestWhatAProcessorInFrontWithholdsNeverLeaves(t *testing.T) {
	front := func(p sdktrace.SpanProcessor) sdktrace.SpanProcessor { return withholding{p, "secret"} }
	r := setup{frozen: true, front: front}.rig(t, "all")
	r.span(background, "secret route", func(context.Context) {})
	r.span(background, "root", func(ctx context.Context) {
		r.span(ctx, "secret", func(context.Context) {})
		r.work(ctx, "secret", time.Millisecond)
	})
	r.spans()
	r.pass(42 * time.Second)
	r.spans()
	r.pass(time.Second)
	testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
	r.start(background, "secret at the end")
	testtool.Want(t, "Shutdown", r.Shutdown(background), nil)
	r.wantPaths("root")
}

func TestABatchThatAProcessorInFrontWithholdsIsNotNamed(t *testing.T) {
	r := setup{front: func(p sdktrace.SpanProcessor) sdktrace.SpanProcessor { return withholding{p, "secret"} }}.rig(t, "5ms")
	r.request("root", func(ctx context.Context) {
		_, batch := r.guard("secret", 1).StartBatch(background, []context.Context{ctx})
		time.Sleep(50 * time.Millisecond)
		batch.End()
	})
	testtool.Want(t, "rule", keptFor(r.one("root")), "5ms")
	r.wantNoSecret()
}

// serial makes one call at a time, so a span that is started or ended inside one never returns.
type serial struct {
	sdktrace.SpanProcessor
	mu sync.Mutex
	// beforeUnlock is called after the next end only.
	beforeUnlock func()
}

func oneAtATime(p sdktrace.SpanProcessor) sdktrace.SpanProcessor { return &serial{SpanProcessor: p} }

func (p *serial) OnStart(ctx context.Context, s sdktrace.ReadWriteSpan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.SpanProcessor.OnStart(ctx, s)
}

func (p *serial) OnEnd(s sdktrace.ReadOnlySpan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.SpanProcessor.OnEnd(s)
	if do := p.beforeUnlock; do != nil {
		p.beforeUnlock = nil
		do()
	}
}

func TestAProcessorInFrontMayHoldALock(t *testing.T) {
	for name, slow := range slowSecrets {
		t.Run(name, func(t *testing.T) {
			r := setup{frozen: true, front: oneAtATime}.rig(t, "100ms")
			r.span(background, "root", func(ctx context.Context) { slow(ctx, r) })
			testtool.Want(t, "verdicts", r.kept(verdictOf)["root 100ms SELECT secret"], 1)
		})
	}
}

func TestASampledRootHasLeftWhenItsEndReturns(t *testing.T) {
	// The region's span cannot be made while the lock is held.
	for want, front := range map[string]func(sdktrace.SpanProcessor) sdktrace.SpanProcessor{"root 100ms fetch": nil, "root 100ms": oneAtATime} {
		t.Run(want, func(t *testing.T) {
			r := setup{frozen: true, base: sdktrace.AlwaysSample(), front: front}.rig(t, "100ms")
			if front != nil {
				flight.UseRealPatience()
			}
			r.serve(2, "root", time.Second)
			roots := slices.DeleteFunc(r.exported.GetSpans(), func(s tracetest.SpanStub) bool { return s.Name != "root" })
			if testtool.Want(t, "roots", len(roots), 2); len(roots) > 0 {
				testtool.Want(t, "verdict", verdictOf(roots[0]), want)
			}
			r.wantPaths("root root root/fetch root/fetch")
		})
	}
}

func TestAFlushUnderTheProcessorsLockGivesUp(t *testing.T) {
	var front *serial
	r := setup{frozen: true, front: func(p sdktrace.SpanProcessor) sdktrace.SpanProcessor {
		front = &serial{SpanProcessor: p}
		return front
	}}.rig(t, "100ms")
	flight.UseRealPatience()
	ctx, root := r.tracer.Start(background, "root", trace.WithTimestamp(r.now()))
	r.work(ctx, "fetch", time.Second)
	front.beforeUnlock = func() {
		testtool.WantIn(t, fmt.Sprint(front.ForceFlush(background)), "still waiting", "blocked in OnStart")
	}
	root.End(trace.WithTimestamp(r.now()))
	r.wantPaths("root root/fetch")
}

type userKey struct{}

// pooledContext is a framework's own object, which it reuses.
type pooledContext struct{ user string }

func (*pooledContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*pooledContext) Done() <-chan struct{}       { return nil }
func (*pooledContext) Err() error                  { return nil }

func (c *pooledContext) Value(key any) any { return map[any]any{userKey{}: c.user}[key] }

// mapContext wraps another, and can be changed.
type mapContext struct {
	context.Context
	values map[any]any
}

func (c *mapContext) Value(key any) any { return cmp.Or(c.values[key], c.Context.Value(key)) }

// mergedContext takes its values from a second context.
type mergedContext struct {
	context.Context
	values *pooledContext
}

func (c mergedContext) Value(key any) any { return c.values.Value(key) }

// forwardingContext takes its values from wherever a function does.
type forwardingContext struct {
	context.Context
	value func(any) any
}

func (c forwardingContext) Value(key any) any { return c.value(key) }

type plainWrapper struct {
	context.Context
	name string
}

func TestAContextThatMayBeReusedIsNotReadAfterItsRequest(t *testing.T) {
	tag := &hooks{start: func(ctx context.Context, s sdktrace.ReadWriteSpan) {
		s.SetAttributes(attribute.String("user", fmt.Sprint(ctx.Value(userKey{}))))
	}}
	r := setup{options: with(sdktrace.WithSpanProcessor(tag))}.rig(t, "all")
	pooled, changed := &pooledContext{"own"}, &mapContext{background, map[any]any{userKey{}: "own"}}
	timed, cancel := context.WithTimeout(plainWrapper{context.WithoutCancel(context.WithValue(context.TODO(), userKey{}, "own")), ""}, time.Hour)
	defer cancel()
	signalled, stop := signal.NotifyContext(timed, os.Interrupt)
	defer stop()
	_, root := r.tracer.Start(context.WithValue(background, userKey{}, "the root's"), "root")
	for name, ctx := range map[string]context.Context{
		"pooled": pooled, "changed": changed, "merged": mergedContext{background, pooled}, "forwarding": forwardingContext{background, pooled.Value},
		"ordinary": timed, "signalled": signalled,
	} {
		region(trace.ContextWithSpan(ctx, root), name).End()
	}
	pooled.user, changed.values[userKey{}] = "the next one's", "the next one's"
	root.End()
	for name, want := range map[string]string{
		"pooled": "the root's", "changed": "the root's", "merged": "the root's", "forwarding": "the root's", "ordinary": "own", "signalled": "own",
	} {
		testtool.Want(t, name, valueOf(r.one(name), "user").AsString(), want)
	}
}

type recordOnly struct{ sdktrace.Sampler }

func (recordOnly) ShouldSample(sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly}
}

func TestAProcessorCountsEachRequestOnce(t *testing.T) {
	var starts, ends [2]atomic.Int32
	counter := func(i int) *hooks {
		return &hooks{func(context.Context, sdktrace.ReadWriteSpan) { starts[i].Add(1) }, func(sdktrace.ReadOnlySpan) { ends[i].Add(1) }}
	}
	r := setup{
		frozen: true, base: recordOnly{sdktrace.NeverSample()}, next: counter(0), options: with(sdktrace.WithSpanProcessor(counter(1))),
	}.rig(t, "100ms")
	for i := range 100 {
		r.lasting("request", time.Duration(1+i%20/19*200)*time.Millisecond)
	}
	testtool.Want(t, "kept", len(r.spans()), 5)
	testtool.Want(t, "counts behind the recorder and beside it", []int32{starts[0].Load(), ends[0].Load(), starts[1].Load(), ends[1].Load()}, []int32{100, 100, 100, 100})
}

func TestAPanicOnAKeptSpanIsAWarning(t *testing.T) {
	panicOn := func(s sdktrace.ReadOnlySpan) {
		if s.Name() == "bad" {
			panic("boom")
		}
	}
	for name, s := range map[string]setup{
		"at the end, behind": {next: &hooks{end: panicOn}},
		"at the start, beside": {options: with(sdktrace.WithSpanProcessor(&hooks{start: func(_ context.Context, s sdktrace.ReadWriteSpan) {
			panicOn(s)
		}}))},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				s.frozen = true
				r := s.rig(t, "1ms")
				for range 2 {
					r.span(background, "root", func(ctx context.Context) {
						r.work(ctx, "bad", time.Second)
						r.work(ctx, "good", 0)
					})
				}
				got := slices.DeleteFunc(paths(r.spans()), func(path string) bool { return path == "root/bad" })
				testtool.Want(t, "spans", got, []string{"root", "root", "root/good", "root/good"})
			}).WantWarnings(t, `panicked on a span of the flight recorder's, which is lost: "boom"`)
		})
	}
}

func TestOnlySpansThatWereNotSampledAreMarked(t *testing.T) {
	for state, want := range map[string]string{"a=1,ot=th:8;rv:abcdef01234567": "ot=rv:abcdef01234567,a=1", "ot=th:8,a=1": "a=1", "a=1": "a=1"} {
		for _, sampled := range []bool{false, true} {
			t.Run(fmt.Sprint(state, sampled), func(t *testing.T) {
				r := setup{base: sdktrace.ParentBased(sdktrace.NeverSample())}.rig(t, "all")
				ctx, root := r.tracer.Start(trace.ContextWithRemoteSpanContext(background, trace.NewSpanContext(trace.SpanContextConfig{
					TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.TraceFlags(0).WithSampled(sampled),
					TraceState: testtool.Must(trace.ParseTraceState(state)),
				})), "root")
				region(ctx, "region").End()
				root.End()
				for name, onlyKept := range map[string]bool{"root": !sampled, "region": true} {
					s := r.one(name)
					testtool.Want(t, name+" is marked", valueOf(s, "rangebridge.unsampled").AsBool(), onlyKept)
					testtool.Want(t, name+"'s state", s.SpanContext.TraceState().String(), map[bool]string{true: want, false: state}[onlyKept])
				}
			})
		}
	}
}

func TestAProviderThatLacksAPartIsNamedOnce(t *testing.T) {
	sampling := func() sdktrace.TracerProviderOption {
		return sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample()))
	}
	processing := func() sdktrace.TracerProviderOption { return sdktrace.WithSpanProcessor(flight.Processor(&hooks{})) }
	never := sdktrace.WithSampler(sdktrace.NeverSample())
	const noSampler, noProcessor = "sdktrace.WithSampler(flight.Sampler(", "sdktrace.WithSpanProcessor(flight.Processor("
	type options = []sdktrace.TracerProviderOption
	for name, c := range map[string]struct {
		providers func() []options
		want      []string
	}{
		"neither":      {func() []options { return []options{{never}, {}} }, []string{"has no flight recorder; give it " + noSampler}},
		"no sampler":   {func() []options { return []options{{never, processing()}} }, []string{noSampler}},
		"no processor": {func() []options { return []options{{sampling()}} }, []string{noProcessor}},
		"both":         {func() []options { return []options{{sampling(), processing()}, {sampling(), processing()}} }, nil},
		"a second has no sampler": {
			func() []options { return []options{{sampling(), processing()}, {never, processing()}} }, []string{noSampler},
		},
		"a second has no processor": {func() []options { return []options{{sampling(), processing()}, {sampling()}} }, []string{noProcessor}},
		"an outer sampler drops all": {func() []options {
			return []options{{sdktrace.WithSampler(dropping{flight.Sampler(nil), "request"}), processing()}}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				for _, opts := range c.providers() {
					tracer := bridge.NewTracerProvider(opts...).Tracer("t")
					for range 300 {
						_, span := tracer.Start(background, "request")
						span.End()
					}
				}
			}, testtool.Env("SOT_KEEP=error")).WantWarnings(t, c.want...)
		})
	}
}

func TestWithNoRulesEachReturnsItsArgument(t *testing.T) {
	flight.UseClock(t, time.Now, false)
	t.Setenv(flight.EnvVar, "")
	base, next := &recordOnly{}, &hooks{}
	if flight.Sampler(base) != sdktrace.Sampler(base) || flight.Processor(next) != sdktrace.SpanProcessor(next) {
		t.Error("one of them was wrapped")
	}
}

func TestManyRequestsInOneTraceKeepTheirHops(t *testing.T) {
	const requests = 90
	r := frozenRig(t, "100ms")
	caller := trace.ContextWithRemoteSpanContext(background, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}}))
	var calls []context.Context
	var ends []func()
	for range requests {
		ctx, endRoot := r.start(caller, "root")
		ctx, endCall := r.start(ctx, "call")
		calls, ends = append(calls, ctx), append(ends, endCall, endRoot)
	}
	for _, ctx := range calls {
		r.span(hop(ctx), "hop", func(context.Context) {})
	}
	r.pass(time.Second)
	for _, end := range ends {
		end()
	}
	hops := slices.DeleteFunc(paths(r.spans()), func(path string) bool { return path != "?/root/call/hop" })
	testtool.Want(t, "hops", len(hops), requests)
}

func TestAWorkerBehindAQueueIsNeverLost(t *testing.T) {
	const requests = 1000
	r := frozenRig(t, "manual")
	queue := make(chan trace.SpanContext)
	done := make(chan struct{})
	var workers testtool.Group
	for range 4 {
		workers.Go(func() {
			for ids := range queue {
				r.span(trace.ContextWithSpanContext(background, ids), "worker", func(ctx context.Context) { region(ctx, "step").End() })
				done <- struct{}{}
			}
		})
	}
	for range requests {
		r.span(background, "root", func(ctx context.Context) {
			flight.Keep(ctx)
			queue <- trace.SpanContextFromContext(ctx)
		})
		<-done
		r.pass(100 * time.Millisecond) // which the rate allows
	}
	close(queue)
	workers.Wait()
	counts := map[string]int{}
	for _, path := range paths(r.spans()) {
		counts[path]++
	}
	testtool.Want(t, "spans", counts, map[string]int{"root": requests, "root/worker": requests, "root/worker/step": requests})
}
