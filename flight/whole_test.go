package flight_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// bothWays runs body for a request that is sampled, and for one that is not.
func bothWays(t *testing.T, s setup, rules string, body func(*testing.T, *rig)) {
	for name, base := range map[string]sdktrace.Sampler{"sampled": sdktrace.AlwaysSample(), "unsampled": sdktrace.NeverSample()} {
		t.Run(name, func(t *testing.T) {
			s.base = base
			body(t, s.rig(t, rules))
		})
	}
}

func hop(ctx context.Context) context.Context {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return propagation.TraceContext{}.Extract(background, headers)
}

func TestKeptRequestArrivesWholeAndOnce(t *testing.T) {
	bothWays(t, setup{}, "manual", func(t *testing.T, r *rig) {
		filtered := bridge.Mirror(r.TracerProvider, bridge.WithScopeFilter(func(string) bool { return false })).Tracer("quiet")
		r.request("root", func(ctx context.Context) {
			defer region(ctx, "a").End()
			region(ctx, "b").End()
			_ = r.guard("fine", 2).Do(ctx, func(ctx context.Context) error {
				defer region(ctx, "c").End()
				return r.guard("span", 1).Do(ctx, func(context.Context) error { return nil })
			})
			ctx, client := filtered.Start(ctx, "client")
			defer client.End()
			testtool.Elsewhere(func() {
				ctx, server := r.tracer.Start(hop(ctx), "server")
				defer server.End()
				region(trace.ContextWithSpanContext(background, server.SpanContext()), "d").End()
				_, detached := r.tracer.Start(ctx, "another request", trace.WithNewRoot())
				detached.End()
				flight.Keep(ctx)
			})
		})
		want := "root root/a root/a/b root/a/fine root/a/fine/c root/client root/client/server root/client/server/d root/span"
		if strings.HasSuffix(t.Name(), "/sampled") {
			want = "another request " + want
		}
		r.wantPaths(want)
		root := r.one("root")
		testtool.Want(t, "rule", keptFor(root), "manual")
		const slack = time.Millisecond
		if a := r.one("a"); a.StartTime.Before(root.StartTime.Add(-slack)) || a.EndTime.After(root.EndTime.Add(slack)) || a.EndTime.Before(a.StartTime) {
			t.Errorf("the region is from %v to %v, and the root from %v to %v", a.StartTime, a.EndTime, root.StartTime, root.EndTime)
		}
	})
}

// fixedIDs makes the same ids in each run, however many spans are added to earlier traces.
type fixedIDs struct {
	mu    sync.Mutex
	spans []uint64 // by trace
	// salt keeps the span ids apart from those of other checks.
	salt uint32
}

func (f *fixedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	f.mu.Lock()
	f.spans = append(f.spans, 0)
	id := trace.TraceID{byte(len(f.spans))}
	f.mu.Unlock()
	return id, f.NewSpanID(ctx, id)
}

func (f *fixedIDs) NewSpanID(_ context.Context, in trace.TraceID) (id trace.SpanID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.spans) < int(in[0]) {
		f.spans = append(f.spans, 0)
	}
	f.spans[in[0]-1]++
	binary.BigEndian.PutUint64(id[:], f.spans[in[0]-1]|uint64(in[0])<<56|uint64(f.salt)<<24)
	return id
}

// describe leaves out measured times, and the recorder's own attributes.
func describe(spans tracetest.SpanStubs) string {
	var lines []string
	given := func(at time.Time) int64 {
		if at.Year() > 2010 {
			return 0
		}
		return at.UnixNano()
	}
	for _, s := range spans {
		attrs := slices.DeleteFunc(slices.Clone(s.Attributes), func(kv attribute.KeyValue) bool { return strings.HasPrefix(string(kv.Key), "rangebridge.") })
		line := fmt.Sprintln(s.Name, s.SpanContext, s.Parent.SpanID(), s.Parent.IsRemote(), s.SpanKind, attrs, s.Links, s.Status,
			s.InstrumentationScope, s.Resource, given(s.StartTime), given(s.EndTime))
		for _, e := range s.Events {
			line += fmt.Sprintln("  ", e.Name, e.Attributes, given(e.Time))
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func TestKeptSpansAreWhatTheSDKWouldHaveMade(t *testing.T) {
	past := time.Date(1999, 1, 1, 0, 0, 0, 1, time.UTC)
	other := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{9}, SpanID: trace.SpanID{9}, TraceState: testtool.Must(trace.ParseTraceState("k=v")),
	})
	play := func(t *testing.T, rules string, sampling sdktrace.Sampler) (got string) {
		t.Run(rules, func(t *testing.T) {
			limits := sdktrace.NewSpanLimits()
			limits.EventCountLimit, limits.AttributeValueLengthLimit = 4, 30
			r := setup{base: sampling, options: with(sdktrace.WithIDGenerator(&fixedIDs{}), sdktrace.WithRawSpanLimits(limits),
				sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "test"))))}.rig(t, rules)
			tracer := r.Tracer("lib", trace.WithInstrumentationVersion("1.2"), trace.WithSchemaURL("https://example.com/1"))
			ctx, root := tracer.Start(trace.ContextWithRemoteSpanContext(background, other), "root\x00", trace.WithSpanKind(trace.SpanKindServer),
				trace.WithAttributes(attribute.Int("n", 1)), trace.WithLinks(trace.Link{SpanContext: other}))
			for i := range 3000 {
				root.SetAttributes(attribute.Int("n", i), attribute.String("long", strings.Repeat("x", 50)))
				root.AddEvent(fmt.Sprint(i), trace.WithTimestamp(past))
			}
			root.RecordError(&os.PathError{Op: "open", Err: os.ErrClosed}, trace.WithAttributes(attribute.Bool("b", true)))
			root.RecordError(context.DeadlineExceeded)
			bridge.Mark(ctx, "mark", attribute.Int("m", 1))
			root.AddLink(trace.Link{SpanContext: other, Attributes: []attribute.KeyValue{attribute.Bool("b", true)}})
			root.SetStatus(codes.Error, "why")
			root.SetStatus(codes.Unset, "")
			root.SetName("renamed")
			_, child := tracer.Start(ctx, "past", trace.WithTimestamp(past))
			child.SetStatus(codes.Ok, "")
			child.End(trace.WithTimestamp(past.Add(time.Hour)))
			child.SetName("too late")
			func() {
				defer func() { _ = recover() }()
				_, span := tracer.Start(ctx, "panics")
				defer span.End()
				panic(errors.New("boom"))
			}()
			root.End()
			got = describe(r.spans())
		})
		return got
	}
	if got, want := play(t, "all", sdktrace.NeverSample()), play(t, "none", sdktrace.AlwaysSample()); got != want || want == "" {
		t.Errorf("the recorder sent\n%s\nand the SDK\n%s", got, want)
	}
}

func TestWhatIsPropagatedNeverChanges(t *testing.T) {
	r := newRig(t, "all")
	r.request("root", func(ctx context.Context) {
		flight.Keep(ctx)
		testtool.Want(t, "sampled", trace.SpanContextFromContext(hop(ctx)).IsSampled(), false)
	})
}

func TestBatchIsSentOnceWithItsKeptMembers(t *testing.T) {
	for name, level := range map[string]int{"with a span": 1, "with none": 2} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "manual")
			var members []context.Context
			var roots []trace.Span
			for _, name := range []string{"first", "second", "third"} {
				ctx, root := r.tracer.Start(background, name)
				members, roots = append(members, ctx), append(roots, root)
			}
			flight.Keep(members[0])
			flight.Keep(members[2])
			ctx, batch := r.guard("batch", level).StartBatch(background, members)
			region(ctx, "inside").End()
			roots[0].End() // before its batch
			region(ctx, "later").End()
			batch.End()
			roots[1].End()
			roots[2].End()
			_, unwanted := r.guard("unwanted", level).StartBatch(background, members[1:2])
			unwanted.End()

			r.wantPaths("batch batch/inside batch/later first third")
			sent := r.one("batch")
			for _, name := range []string{"first", "third"} {
				if links := r.one(name).Links; len(links) != 1 || links[0].SpanContext.SpanID() != sent.SpanContext.SpanID() ||
					links[0].SpanContext.TraceID() != sent.SpanContext.TraceID() || len(sent.Links) != 3 {
					t.Errorf("%s has the links %v, and the batch %v", name, links, sent.Links)
				}
			}
		})
	}
}

func TestPausesThatTheRequestOverlapped(t *testing.T) {
	r := newRig(t, "all")
	runtime.GC()
	id := r.request("root", func(context.Context) {
		runtime.GC()
	})
	root, pauses := r.one("root"), 0
	for _, s := range r.exported.GetSpans() {
		if s.Name == "GC pause" {
			pauses++
			if s.Parent.SpanID() != id.SpanID() || s.SpanContext.TraceID() != id.TraceID() || s.EndTime.Before(root.StartTime) || s.StartTime.After(root.EndTime) {
				t.Errorf("%+v is not in the request", s)
			}
		}
	}
	if pauses == 0 {
		t.Error("no pause was sent")
	}
}

func TestWindowAndRecorderAndToolAtOnce(t *testing.T) {
	res := testtool.Run(t, func() {
		r := newRig(t, "all")
		w := testtool.Must(profiler.Start(profiler.WithSummary("", profiler.OpDetail)))
		r.request("root", func(ctx context.Context) {
			defer region(ctx, "a").End()
			region(ctx, "b").End()
		})
		var summary strings.Builder
		testtool.Want(t, "Write", testtool.Must(w.Stop()).Write(&summary, profiler.Summary), nil)
		testtool.WantIn(t, summary.String(), "\nroot ", "\n  a ", "\n    b ")
		r.wantPaths("root root/a root/a/b")
	}, testtool.NVTX())
	res.NVTX.WantOutline(t, "~window ~root a a/b")
	root := res.NVTX.One(t, "root").Fields["span_id"]
	for _, name := range []string{"kept", "b"} {
		testtool.Want(t, name+"'s span", res.NVTX.One(t, name).Fields["span_id"], root)
	}
	testtool.Want(t, "own_span", res.NVTX.One(t, "b").Fields["own_span"], "0")
}

func TestNoRulesChangeNothing(t *testing.T) {
	testtool.Run(t, func() {
		r := newRig(t, " ")
		_, ours := r.tracer.Start(background, "span")
		_, bare := r.Unwrap().Tracer("t").Start(background, "span")
		testtool.Want(t, "type", fmt.Sprintf("%T", ours), fmt.Sprintf("%T", bare))
		testtool.Want(t, "region", region(background, "r"), bridge.Region{})
		testtool.WantNoGoroutines(t)
	})
}

func TestOtherProvidersAreLeftAlone(t *testing.T) {
	r := newRig(t, "all")
	_, span := bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())).Tracer("t").Start(background, "theirs")
	span.End()
	r.wantPaths("")
	if _, ok := r.Unwrap().(*sdktrace.TracerProvider); !ok {
		t.Errorf("Unwrap gives a %T", r.Unwrap())
	}
}

func TestAWorkersBatchesGoOnFollowingTheirMembers(t *testing.T) {
	r := newRig(t, "manual")
	r.request("worker", func(worker context.Context) {
		serve := func(ctx context.Context) {
			ctx, batch := r.guard("batch", 1).StartBatch(worker, []context.Context{ctx})
			region(ctx, "inside").End()
			batch.End()
		}
		for range 1500 {
			r.request("root", serve)
		}
		testtool.WantHeapWithin(t, mib, func() {
			for range 5000 {
				r.request("root", serve)
			}
		})
		r.request("root", func(ctx context.Context) { flight.Keep(ctx); serve(ctx) })
		r.wantPaths("?/batch ?/batch/inside root")
	})
}
