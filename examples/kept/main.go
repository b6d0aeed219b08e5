// Kept shows the flight recorder with no collector. It serves 300 small requests with sampling
// off. One of them waits for a lock deep inside a region, and the recorder says where.
//
//	SOT_EVENT_LEVEL=2 SOT_KEEP=auto SOT_OUTPUT=kept.jsonl OTEL_TRACES_SAMPLER=always_off go run ./examples/kept
//	go run ./cmd/rangebridge view kept.jsonl
package main

import (
	"context"
	"crypto/sha256"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/flight"
)

const (
	requests = 300
	// A shard is rebuilt just before slowRequest. The recorder is not told.
	slowRequest  = 217
	rebuildTakes = 250 * time.Millisecond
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

func run(ctx context.Context, w io.Writer) error {
	// The option is only for the line that is printed.
	tp, err := otlp.Setup(ctx, otlp.WithServiceName("search"),
		otlp.WithProviderOptions(sdktrace.WithSpanProcessor(flight.Processor(sdktrace.NewSimpleSpanProcessor(printer{w})))))
	if err != nil {
		return err
	}
	for number := 1; number <= requests; number++ {
		if number == slowRequest {
			shards[1].rebuild()
		}
		serve(ctx, tp.Tracer("server"), number)
	}
	return tp.Shutdown(ctx)
}

// serve handles one request, under an ordinary span such as an HTTP middleware would start.
func serve(ctx context.Context, tracer trace.Tracer, number int) {
	ctx, span := tracer.Start(ctx, "GET /search", trace.WithAttributes(attribute.Int("request.number", number)))
	defer span.End()
	parseQuery(ctx)
	searchShards(ctx)
}

func parseQuery(ctx context.Context) {
	_, span := parse.Start(ctx)
	defer span.End()
	compute(1)
}

func searchShards(ctx context.Context) {
	ctx, span := search.Start(ctx)
	defer span.End()
	for i := range shards {
		shards[i].search(ctx)
	}
}

type index struct{ mu sync.RWMutex }

var shards [3]index

func (x *index) rebuild() {
	x.mu.Lock()
	time.AfterFunc(rebuildTakes, x.mu.Unlock)
}

// search uses regions, which make no span unless the request is kept.
func (x *index) search(ctx context.Context) {
	defer shard.Region(ctx).End()
	x.lookup(ctx)
	defer score.Region(ctx).End()
	compute(4)
}

func (x *index) lookup(ctx context.Context) {
	defer readIndex.Region(ctx).End()
	x.mu.RLock()
	defer x.mu.RUnlock()
	compute(2)
}

var block = make([]byte, 32<<10)

// compute stands for real work.
func compute(blocks int) {
	hash := sha256.New()
	for range blocks {
		hash.Write(block)
	}
}
