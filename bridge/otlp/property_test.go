package otlp_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// TestMadeIsReceivedPlusLost holds the equation exactly for spans that end before
// Shutdown is called. The SDK may drop one that ends later.
func TestMadeIsReceivedPlusLost(t *testing.T) {
	for name, c := range map[string]struct {
		overHTTP bool
		checks   int
		tools    []testtool.Option
	}{
		"grpc":        {false, 12, nil},
		"http":        {true, 12, nil},
		"with a tool": {false, 4, []testtool.Option{testtool.NVTX()}},
	} {
		t.Run(name, func(t *testing.T) {
			wantNoExporterLog(t, testtool.Run(t, func() {
				testtool.Check(t, c.checks, func(random *rand.Rand) { checkAccount(t, random, c.overHTTP) })
			}, c.tools...))
		})
	}
}

func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func checkAccount(t *testing.T, random *rand.Rand, overHTTP bool) {
	r := unreliableCollector(fork(random), overHTTP)
	defer r.Start(t)()
	batch, hurried := testtool.Pick(random, 8, 32, 512), random.IntN(4) == 0
	settings := append([]string{
		fmt.Sprint("OTEL_BSP_MAX_EXPORT_BATCH_SIZE=", batch),
		"OTEL_BSP_MAX_QUEUE_SIZE=" + testtool.Pick(random, "40", "", ""),
		"OTEL_BSP_SCHEDULE_DELAY=" + testtool.Pick(random, "0", "3", ""),
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + testtool.Pick(random, "", "http://") + r.Address,
	}, noTimeouts...)
	if hurried {
		settings = append(settings, "SOT_SHUTDOWN_TIMEOUT=20ms")
	}
	lostBefore := bridge.Status().LostSpans
	p := &program{tp: setUp(t, r, settings...), endsLate: random.IntN(4) == 0}
	var all testtool.Group
	for range 2 + random.IntN(4) {
		random := fork(random)
		all.Go(func() { p.run(t, random) })
	}
	var finished atomic.Bool
	go func() {
		all.Wait()
		finished.Store(true)
	}()
	testtool.Await(t, "the program to end", finished.Load)

	// An export that Shutdown gave up on is settled when its answer comes.
	testtool.Await(t, "the queue's goroutine to end", func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		return !strings.Contains(stacks.String(), "spanqueue.")
	})

	seen, lost := r.Seen(), int(bridge.Status().LostSpans-lostBefore)
	least, most := int(p.early.Load()), int(p.early.Load()+p.late.Load())
	if sum := seen.Count + lost; sum < least || sum > most {
		t.Errorf("%d spans were received and %d lost, but the sum must be from %d to %d", seen.Count, lost, least, most)
	}
	if lost > int(p.late.Load()) && !p.sawError.Load() {
		t.Errorf("%d spans were lost, and no Shutdown said so", lost)
	}
	ids := map[string]bool{}
	for _, s := range seen.Spans {
		ids[string(s.GetSpanId())] = true
	}
	testtool.Want(t, "distinct spans", len(ids), seen.Count)
}

// unreliableCollector fails in every way that leaves no doubt whether it has a span.
func unreliableCollector(random *rand.Rand, overHTTP bool) *otlptest.Receiver {
	var mu sync.Mutex
	draw := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	// A fault that is retried costs a pause, so there are few.
	var retried atomic.Int64
	mayRetry := func() bool { return retried.Add(1) <= 2 }
	r := &otlptest.Receiver{HTTP: overHTTP, MaxRequest: testtool.Pick(random, 5000, 30_000, 0)}
	r.Intercept = func(*http.Request) http.HandlerFunc {
		switch fault := draw(24); {
		case fault == 0:
			return otlptest.WebPage
		case fault == 1:
			return otlptest.RedirectToPage([]int{301, 302, 307}[draw(3)])
		case fault == 2 && mayRetry():
			return otlptest.HangUp
		default:
			return nil
		}
	}
	r.Answer = func(_ context.Context, spans int) (int, error) {
		switch fault := draw(24); {
		case fault == 0:
			return 0, status.Error(codes.Internal, "disk failed")
		case fault == 1 && mayRetry():
			return 0, status.Error(codes.Unavailable, "starting")
		case fault == 2 && mayRetry():
			return 0, otlptest.RateLimit(time.Duration(draw(2)) * time.Millisecond)
		case fault == 3 || fault == 4:
			return draw(spans + 2), nil
		case fault == 5 || fault == 6:
			time.Sleep(time.Duration(draw(50)) * time.Millisecond)
		}
		return 0, nil
	}
	return r
}

// program is several goroutines that use one provider, and each shut it down.
type program struct {
	tp *bridge.TracerProvider
	// endsLate lets spans go on being made once Shutdown has been called.
	endsLate bool

	making      sync.RWMutex // held by Shutdown's callers as they set stopping
	stopping    atomic.Bool
	early, late atomic.Int64 // spans, by whether they surely ended before Shutdown
	sawError    atomic.Bool
}

func (p *program) run(t *testing.T, random *rand.Rand) {
	for range 50 + random.IntN(100) {
		switch random.IntN(16) {
		case 0:
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(10_000))*time.Microsecond)
			_ = p.tp.ForceFlush(ctx)
			cancel()
		case 1:
			// This fails while another goroutine has a window open.
			if w, err := profiler.Start(); err == nil {
				p.makeSpans(random)
				_, _ = w.Stop()
			}
		default:
			p.makeSpans(random)
		}
	}
	p.making.Lock()
	p.stopping.Store(true)
	p.making.Unlock()
	if err := p.tp.Shutdown(context.Background()); err != nil && strings.Contains(err.Error(), "spans were lost") {
		p.sawError.Store(true)
	}
}

var guards = []*bridge.Guard{
	bridge.NewGuard("pinned", bridge.WithLevel(0)),
	bridge.NewGuard("loose", bridge.WithLevel(0), bridge.WithoutPin()),
}

// makeSpans makes a span with a guard inside.
func (p *program) makeSpans(random *rand.Rand) {
	if !p.endsLate {
		p.making.RLock()
		defer p.making.RUnlock()
		if p.stopping.Load() {
			return
		}
	}
	text := strings.Repeat("x", testtool.Pick(random, 0, 0, 0, 0, 10, 100, 1000, 8000))
	ctx, outer := p.tp.Tracer("test").Start(context.Background(), "request", trace.WithAttributes(attribute.String("text", text)))
	_, inner := testtool.Pick(random, guards...).Start(ctx)
	inner.End()
	outer.End()
	if p.stopping.Load() {
		p.late.Add(2)
	} else {
		p.early.Add(2)
	}
}
