package flight_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// busyProgram lets goroutines do anything to each other's ranges, while time passes.
type busyProgram struct {
	*rig
	mu       sync.Mutex
	contexts []context.Context
	ends     []func()
}

func (p *busyProgram) pick(r *rand.Rand) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return testtool.Pick(r, p.contexts[max(0, len(p.contexts)-12):]...)
}

func (p *busyProgram) add(ctx context.Context, end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.contexts, p.ends = append(p.contexts, ctx), append(p.ends, end)
}

func (p *busyProgram) step(r *rand.Rand) {
	ctx, now := p.pick(r), trace.WithTimestamp(p.now())
	started := func(ctx context.Context, span trace.Span) {
		p.add(ctx, func() { span.End(trace.WithTimestamp(p.now())) })
	}
	switch testtool.Pick(r, strings.Fields("root span span hop guard batch region end end end end fail keep say")...) {
	case "root":
		p.add(p.start(background, "root"))
	case "span":
		p.add(p.start(ctx, testtool.Pick(r, "span", "span", "dropped"), trace.WithSpanKind(trace.SpanKindClient)))
	case "hop":
		p.add(p.start(hop(ctx), "hop"))
	case "guard":
		started(p.guard("guard", 1+r.IntN(2)).Start(ctx, now))
	case "batch":
		started(p.guard("batch", 1+r.IntN(2)).StartBatch(testtool.Pick(r, background, ctx), []context.Context{p.pick(r), p.pick(r)}, now))
	case "region":
		p.add(ctx, region(ctx, "region").End)
	case "end":
		p.mu.Lock()
		end := testtool.Pick(r, p.ends[max(0, len(p.ends)-12):]...)
		p.mu.Unlock()
		end()
	case "fail":
		p.fail(ctx)
	case "keep":
		flight.Keep(ctx)
	case "say":
		trace.SpanFromContext(ctx).SetAttributes(attribute.Int("n", r.Int()))
	}
}

func TestEverySpanEndsOnceWhateverTheProgramDoes(t *testing.T) {
	testtool.Run(t, func() {
		testtool.Check(t, 40, func(random *rand.Rand) {
			t.Run("", func(t *testing.T) { checkBusyProgram(t, random) })
			testtool.Want(t, "bytes held", bridge.Status().HeldBytes, 0)
		})
		testtool.WantNoGoroutines(t)
	}).WantWarnings(t)
}

func checkBusyProgram(t *testing.T, random *rand.Rand) {
	var mu sync.Mutex
	open := map[trace.SpanID]int{}
	count := func(s sdktrace.ReadOnlySpan, by int) {
		mu.Lock()
		defer mu.Unlock()
		open[s.SpanContext().SpanID()] += by
	}
	next := &hooks{func(_ context.Context, s sdktrace.ReadWriteSpan) { count(s, 1) }, func(s sdktrace.ReadOnlySpan) { count(s, -1) }}
	s := setup{frozen: true, base: half{sdktrace.AlwaysSample()}, around: dropNamed("dropped"), next: next}
	p := &busyProgram{rig: s.rig(t, "auto,3s")}
	p.add(background, func() {})

	var all testtool.Group
	for range 3 {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		all.Go(func() {
			for range 150 {
				p.step(own)
			}
		})
	}
	p.pass(20 * time.Second)
	all.Wait()
	p.pass(time.Duration(random.IntN(8)) * time.Second)
	random.Shuffle(len(p.ends), func(i, j int) { p.ends[i], p.ends[j] = p.ends[j], p.ends[i] })
	for _, end := range p.ends {
		end()
	}
	testtool.Want(t, "Shutdown", p.Shutdown(background), nil)
	for id, n := range open {
		if n != 0 {
			t.Errorf("the span %v started %d times more than it ended", id, n)
		}
	}
}
