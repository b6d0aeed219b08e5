//go:build linux && cgo

// Why holds requests up in known ways, and prints what the flight recorder made of each.
//
//	why SCENE LENGTH TRIALS
//
// A line is the way, then right, silent or wrong, then what was said. main has the scenes.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
)

// way holds a request up for about that long. It returns the line that is to blame, if any.
type way struct {
	name, why string
	hold      func(time.Duration) (at string)
}

// route is a kind of request. Usual ones are run with a length of 0. culprit is empty if there is to be none.
type route struct {
	name, why, culprit string
	run                func(context.Context, time.Duration) (at string)
}

// routes gives each way a route whose usual requests do nothing.
func routes(ways []way) (list []route) {
	for _, w := range ways {
		r := route{w.name, w.why, "work", func(_ context.Context, d time.Duration) string {
			if d == 0 {
				return ""
			}
			return w.hold(d)
		}}
		if w.why == "starved" || w.why == "throttled" || w.why == "gc" {
			r.culprit = ""
		}
		list = append(list, r)
	}
	return list
}

func main() {
	length, trials := must(time.ParseDuration(os.Args[2])), must(strconv.Atoi(os.Args[3]))
	flight.SetRules(must(flight.ParseRules("auto,all"))) // all lifts the cap on the rate
	provider := bridge.NewTracerProvider(sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewSimpleSpanProcessor(&sent))))
	startBystanders()

	call := onHTTP()
	scenes := map[string]func() []way{
		"waits": waits, "busy": busy, "stopped": stopped, "gc": collecting, "throttled": throttled,
		"starved-loop":  starvedIn(func() {}),
		"starved-naps":  starvedIn(func() { time.Sleep(100 * time.Microsecond) }),
		"starved-calls": starvedIn(func() { call(0) }),
	}
	var group sync.WaitGroup
	var all []route
	if scene := os.Args[1]; scene == "open-calls" {
		all = openCalls(provider)
	} else {
		all = routes(scenes[scene]())
	}
	for _, r := range all {
		for range usualRequests {
			serve(provider, r, 0)
		}
		check(provider.ForceFlush(context.Background()))
	}
	for _, r := range all {
		group.Add(1)
		go func() {
			defer group.Done()
			for range trials {
				try(provider, r, length)
			}
		}()
	}
	group.Wait()
	check(provider.Shutdown(context.Background()))
	fmt.Printf("%+v\n", bridge.Status())
}

// startBystanders starts 2,000 goroutines, some of which wake now and then.
func startBystanders() {
	for i := range 2000 {
		go func() {
			for {
				time.Sleep(time.Duration(1+i) * 20 * time.Millisecond)
			}
		}()
	}
}

// usualRequests is enough for the recorder to hold on to what is usual, however many stalls follow.
const usualRequests = 4100

func serve(provider trace.TracerProvider, r route, length time.Duration) (id trace.TraceID, at string) {
	tracer := provider.Tracer("why")
	ctx, root := tracer.Start(context.Background(), r.name)
	defer root.End()
	ctx, span := tracer.Start(ctx, "work")
	defer span.End()
	return root.SpanContext().TraceID(), r.run(ctx, length)
}

func try(provider *bridge.TracerProvider, r route, length time.Duration) {
	time.Sleep(rand.N(20 * time.Millisecond)) // so that it keeps no step with the watchdog
	id, wantAt := serve(provider, r, length)
	check(provider.ForceFlush(context.Background()))

	root, inferred := sent.take(id)
	why, at, culprit := text(root, "rangebridge.why"), text(root, "rangebridge.why_at"), text(root, "rangebridge.culprit")
	verdict := "wrong"
	switch {
	case why == r.why && at == wantAt && culprit == r.culprit:
		verdict = "right"
	case why == "":
		verdict = "silent"
	}
	fmt.Printf("%s %s: %s at %q for %s ms of %v, culprit %q, inferred %q\n", r.name, verdict, why, at,
		text(root, "rangebridge.why_ms"), root.EndTime().Sub(root.StartTime()).Round(time.Millisecond), culprit, inferred)
}

// exporter holds the spans of the requests that took a while.
type exporter struct {
	sync.Mutex
	spans []sdktrace.ReadOnlySpan
}

var sent exporter

func (e *exporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.Lock()
	defer e.Unlock()
	for _, s := range spans {
		if s.EndTime().Sub(s.StartTime()) > time.Millisecond {
			e.spans = append(e.spans, s)
		}
	}
	return nil
}

func (*exporter) Shutdown(context.Context) error { return nil }

// take returns a request's root, and the names of its inferred spans.
func (e *exporter) take(id trace.TraceID) (root sdktrace.ReadOnlySpan, inferred []string) {
	e.Lock()
	defer e.Unlock()
	for _, s := range e.spans {
		switch {
		case s.SpanContext().TraceID() != id:
		case !s.Parent().HasSpanID():
			root = s
		case text(s, "rangebridge.inferred") != "":
			inferred = append(inferred, s.Name())
		}
	}
	return root, inferred
}

func text(s sdktrace.ReadOnlySpan, key attribute.Key) string {
	for _, kv := range s.Attributes() {
		if kv.Key == key {
			return fmt.Sprint(kv.Value.AsInterface())
		}
	}
	return ""
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
