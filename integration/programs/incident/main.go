// Incident is a server, set up by otlp.Setup, that goes through the incident that its argument
// names. For each request of interest it prints a line: "trace", a label and the trace id.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
)

var incidents = map[string]func(){
	"hang":     func() { hang(5); killAfter(10 * time.Second) },
	"shutdown": func() { hang(20); awaitSnapshot() },
	"exit":     func() { hang(20); awaitSnapshot(); bridge.Exit(0) },
	"crash":    func() { warmUp(); serve("/search", "slow", stall); killAfter(2 * time.Second) },
	"one":      func() { serve("/search", "", work) },
	"storm":    storm,
	"mix":      mix,
	"parts":    parts,
}

func main() {
	tp, err := otlp.Setup(context.Background(), otlp.WithServiceName("incident"))
	if err != nil {
		log.Fatal(err)
	}
	incidents[os.Args[1]]()
	if err := tp.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", bridge.Status())
}

var (
	tracer     = otel.Tracer("incident")
	parseGuard = bridge.NewGuard("parse")
	fetchGuard = bridge.NewGuard("fetch")
)

// What a request may do inside "fetch".
func work(context.Context) error  { time.Sleep(time.Millisecond); return nil }
func stall(context.Context) error { time.Sleep(time.Second); return nil }
func fail(context.Context) error  { return errors.New("no such row") }

// serve runs one request, and prints its trace id unless label is empty.
func serve(route, label string, fetch func(context.Context) error) {
	serveUnder(context.Background(), route, label, fetch)
}

func serveUnder(ctx context.Context, route, label string, fetch func(context.Context) error) {
	ctx, root := tracer.Start(ctx, route)
	defer root.End()
	if label != "" {
		announce(label, root)
	}
	parseGuard.Region(ctx).End()
	_ = fetchGuard.Do(ctx, fetch) // the span has the error
}

func announce(label string, s trace.Span) { fmt.Println("trace", label, s.SpanContext().TraceID()) }

// warmUp gives /search enough history for a percentile.
func warmUp() {
	for range 300 {
		serve("/search", "", work)
	}
}

// hang returns when that many requests are stuck for good.
func hang(requests int) {
	warmUp()
	stuck := make(chan struct{})
	for range requests {
		go serve("/search", "hung", func(context.Context) error { stuck <- struct{}{}; select {} })
	}
	for range requests {
		<-stuck
	}
}

func await(holds func() bool) {
	for !holds() {
		time.Sleep(10 * time.Millisecond)
	}
}

func awaitSnapshot() { await(func() bool { return bridge.Status().Snapshots > 0 }) }

// killAfter sends this process SIGKILL. It counts the time in short naps, so that time in which
// the machine did not run the process does not count.
func killAfter(d time.Duration) {
	const nap = 20 * time.Millisecond
	for range d / nap {
		time.Sleep(nap)
	}
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err != nil {
		log.Fatal(err)
	}
	select {}
}
