// Kept shows the flight recorder with no collector. It serves 300 small requests with
// sampling off. One of them stalls deep inside a region, and the recorder sends that one,
// with its insides and its culprit. The program prints what the exporter received.
//
//	go run ./examples/kept
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/sampler"
)

const (
	requests = 300
	// slowRequest waits for a disk for the length of stall. The recorder is not told which it is.
	slowRequest = 217
	stall       = 250 * time.Millisecond
	// keep is what a server would have in SOT_KEEP.
	keep = "auto"
)

var (
	parse     = bridge.NewGuard("parse")
	search    = bridge.NewGuard("search")
	shard     = bridge.NewGuard("shard", bridge.WithLevel(2))
	readIndex = bridge.NewGuard("read index", bridge.WithLevel(2))
	score     = bridge.NewGuard("score", bridge.WithLevel(2))
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer) (err error) {
	// A server would call otlp.Setup, and set SOT_EVENT_LEVEL, SOT_KEEP and OTEL_TRACES_SAMPLER.
	sampler.SetLevel(2)
	rules, err := flight.ParseRules(keep)
	if err != nil {
		return err
	}
	flight.SetRules(rules)
	exporter := tracetest.NewInMemoryExporter()
	tp := bridge.NewTracerProvider(
		sdktrace.WithSampler(flight.Sampler(sdktrace.NeverSample())),
		sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewBatchSpanProcessor(exporter))),
	)
	defer func() { err = errors.Join(err, tp.Shutdown(ctx)) }()

	tracer := tp.Tracer("server")
	for number := 1; number <= requests; number++ {
		serve(ctx, tracer, number)
	}
	if err := tp.ForceFlush(ctx); err != nil {
		return err
	}
	fmt.Fprintf(w, "Served %d requests with sampling off and the rules %q.\n", requests, rules)
	printKept(w, exporter.GetSpans())
	return nil
}

// serve handles one request, under an ordinary span such as an HTTP middleware would start.
func serve(ctx context.Context, tracer trace.Tracer, number int) {
	ctx, span := tracer.Start(ctx, "GET /search", trace.WithAttributes(attribute.Int("request.number", number)))
	defer span.End()
	parseQuery(ctx)
	searchShards(ctx, number == slowRequest)
}

func parseQuery(ctx context.Context) {
	_, span := parse.Start(ctx)
	defer span.End()
	compute(1)
}

func searchShards(ctx context.Context, slow bool) {
	ctx, span := search.Start(ctx)
	defer span.End()
	for i := range 3 {
		searchShard(ctx, slow && i == 1)
	}
}

// searchShard uses regions, which make no span unless the request is kept.
func searchShard(ctx context.Context, coldCache bool) {
	defer shard.Region(ctx).End()

	reading := readIndex.Region(ctx)
	compute(2)
	if coldCache {
		time.Sleep(stall)
	}
	reading.End()

	defer score.Region(ctx).End()
	compute(4)
}

var block = make([]byte, 32<<10)

// compute stands for real work.
func compute(blocks int) {
	hash := sha256.New()
	for range blocks {
		hash.Write(block)
	}
}
