//go:build integration

package integration

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	runtimetrace "runtime/trace"
	"slices"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/observe"
	"github.com/rangebridge/rangebridge/sampler"
)

var annotation = regexp.MustCompile(`(?m)^M=.* (TaskBegin|TaskEnd|RegionBegin|RegionEnd|Log) Time=\d+ (?:ID|Task)=(\d+) (?:Parent=(\d+) )?(?:Type|Category)="([^"]*)"`)

// annotations has Go's parser read a trace, and fails the test if it refuses. It returns
// "(task:parent task)" for a task, "<region:task region>" for a region and "category:task" for a log.
// The logs of ids and failures are left out.
func annotations(t *testing.T, path string) string {
	t.Helper()
	var words []string
	in := map[string]string{}
	for _, m := range annotation.FindAllStringSubmatch(sh(t, ".", nil, "go", "tool", "trace", "-d=parsed", path), -1) {
		switch kind, task, parent, name := m[1], m[2], m[3], m[4]; {
		case kind == "TaskBegin":
			in[task] = ":" + name
			words = append(words, "("+name+in[parent])
		case kind == "TaskEnd":
			words = append(words, name+")")
		case kind == "RegionBegin":
			words = append(words, "<"+name+in[task])
		case kind == "RegionEnd":
			words = append(words, name+">")
		case !strings.HasSuffix(name, "_id") && name != "failed":
			words = append(words, name+in[task])
		}
	}
	return strings.Join(words, " ")
}

// traced returns the annotations of a trace of body.
func traced(t *testing.T, body func()) string {
	t.Helper()
	var out bytes.Buffer
	if err := runtimetrace.Start(&out); err != nil {
		t.Fatal(err)
	}
	body()
	runtimetrace.Stop()
	return annotations(t, saved(t, out.String()))
}

// tracedGuards starts GoTrace, twice over, and returns a maker of guards. Those of level 2 make no span.
func tracedGuards(t *testing.T, sampling sdktrace.Sampler) func(string, ...bridge.GuardOption) *bridge.Guard {
	testtool.SetLevel(t, 2)
	sampler.SetSpanLevel(1)
	tp := bridge.NewTracerProvider(sdktrace.WithSampler(sampling))
	t.Cleanup(func() {
		sampler.SetSpanLevel(sampler.NoLimit)
		tp.Shutdown(t.Context())
	})
	t.Cleanup(observe.GoTrace())
	t.Cleanup(observe.GoTrace())
	return func(name string, opts ...bridge.GuardOption) *bridge.Guard {
		return bridge.NewGuard(name, append(opts, bridge.WithTracerProvider(tp))...)
	}
}

func TestGoTraceNestsWithTheProgramsOwn(t *testing.T) {
	for _, sampling := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		t.Run(sampling.Description(), func(t *testing.T) {
			guard := tracedGuards(t, sampling)
			testtool.Want(t, "the trace", traced(t, func() {
				ctx, job := runtimetrace.NewTask(t.Context(), "job")
				defer job.End()
				ctx, root := guard("root").Start(ctx)
				defer root.End()
				ctx, child := root.TracerProvider().Tracer("test").Start(ctx, "child")
				defer child.End()
				ctx, fine := guard("fine", bridge.WithLevel(2)).Start(ctx)
				defer fine.End()
				runtimetrace.WithRegion(ctx, "own", func() { guard("region").Region(ctx).End() })
				ctx, loose := guard("loose", bridge.WithLevel(2), bridge.WithoutPin()).Start(ctx)
				runtimetrace.Log(ctx, "note", "")
				testtool.Elsewhere(func() { loose.End() })
			}), "(job (root:job <root:root (child:root <fine:child <own:child <region:child region> own> "+
				"(loose:child note:loose loose) fine> child) root> root) job)")
		})
	}
}

func TestGoTraceMendsWrongEnds(t *testing.T) {
	guard := tracedGuards(t, sdktrace.NeverSample())
	region := func(name string) bridge.Region { return guard(name).Region(t.Context()) }
	testtool.Want(t, "the trace", traced(t, func() {
		a, b := region("a"), region("b")
		a.End()
		b.End()
		c := region("c")
		testtool.Elsewhere(region("d").End)
		c.End()
		testtool.Elsewhere(region("e").End)
		region("f").End()
	}), "<a <b ended b> a> <c <d ended d> c> <e ended <f f>")
}

// The ends come in any order, twice, never, on other goroutines, and in a later trace.
func TestGoTraceParsesWhateverTheEndsDo(t *testing.T) {
	guard := tracedGuards(t, sdktrace.TraceIDRatioBased(0.5))
	begin := func(ctx context.Context, r *rand.Rand) (context.Context, func()) {
		g := guard(fmt.Sprint("range ", r.IntN(50)), bridge.WithLevel(1+r.IntN(2)), testtool.Pick(r, nil, nil, bridge.WithoutPin()))
		if r.IntN(2) == 0 {
			return ctx, g.Region(ctx).End
		}
		ctx, span := g.Start(ctx)
		return ctx, func() { span.End() }
	}
	r, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	var ends []func()
	var steps func(int)
	steps = func(n int) {
		for range n {
			switch choice := r.IntN(20); {
			case choice < 9 || len(ends) == 0:
				var end func()
				ctx, end = begin(testtool.Pick(r, ctx, t.Context()), r)
				ends = append(ends, end)
			case choice < 18:
				i := max(0, len(ends)-1-r.IntN(3))
				ends[i]()
				ends = slices.Delete(ends, i, i+1)
			case choice < 19:
				testtool.Pick(r, ends...)()
			default:
				testtool.Elsewhere(func() { steps(5) })
			}
		}
	}
	for range 3 {
		steps(100)
		if closed := strings.Count(traced(t, func() { steps(3000) }), ">"); closed < 500 {
			t.Errorf("only %d regions were closed", closed)
		}
	}
}
