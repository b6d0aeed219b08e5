package main

import (
	"context"
	"log"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/profiler"
)

const (
	maxBatch = 16
	maxWait  = time.Millisecond
	features = 256
)

var (
	// Hundreds of requests may wait at once, and none of them needs a thread.
	waitGuard  = bridge.NewGuard("wait for batch", bridge.WithoutPin())
	batchGuard = bridge.NewGuard("batch", bridge.WithColor(0x76b900))
	packGuard  = bridge.NewGuard("pack", bridge.WithLevel(2))
	scoreGuard = bridge.NewGuard("score", bridge.WithLevel(2))
)

type job struct {
	ctx   context.Context
	input []byte
	score chan float32
}

type batcher struct {
	jobs    chan job
	stopped chan struct{}
	weights weights
}

func startBatcher(faultEvery int) *batcher {
	b := &batcher{jobs: make(chan job, 1024), stopped: make(chan struct{}), weights: weights{faultEvery: faultEvery}}
	go func() {
		defer close(b.stopped)
		ctx := profiler.WithTrack(context.Background(), "batcher")
		for first := range b.jobs {
			b.run(ctx, b.gather(first))
		}
	}()
	return b
}

// stop must come after the last submit has returned.
func (b *batcher) stop() {
	close(b.jobs)
	<-b.stopped
}

func (b *batcher) submit(ctx context.Context, input []byte) (float32, error) {
	ctx, span := waitGuard.Start(ctx)
	defer span.End()
	j := job{ctx, input, make(chan float32, 1)}
	for queue := b.jobs; ; queue = nil {
		select {
		case queue <- j:
		case score := <-j.score:
			return score, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (b *batcher) gather(first job) []job {
	jobs, timeUp := []job{first}, time.After(maxWait)
	for len(jobs) < maxBatch {
		select {
		case j, ok := <-b.jobs:
			if !ok {
				return jobs
			}
			jobs = append(jobs, j)
		case <-timeUp:
			return jobs
		}
	}
	return jobs
}

func (b *batcher) run(ctx context.Context, jobs []job) {
	members := make([]context.Context, len(jobs))
	for i, j := range jobs {
		members[i] = j.ctx
	}
	ctx, batch := batchGuard.StartBatch(ctx, members, trace.WithAttributes(attribute.Int("batch.size", len(jobs))))

	_, span := packGuard.Start(ctx)
	counts := make([]float32, len(jobs)*features)
	for i, j := range jobs {
		for _, c := range j.input {
			counts[i*features+int(c)] += 1 / float32(len(j.input))
		}
	}
	span.End()

	ctx, span = scoreGuard.Start(ctx)
	struck := b.weights.prepare(ctx)
	scores := score(counts)
	span.End()
	batch.End()

	for i, j := range jobs {
		if struck {
			log.Printf("the fault struck trace %s", trace.SpanContextFromContext(j.ctx).TraceID())
		}
		j.score <- scores[i]
	}
}
