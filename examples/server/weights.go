package main

import (
	"context"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
)

const (
	shards = 8
	// stall is how long a shard takes to come back once it has been evicted.
	stall = 150 * time.Millisecond
)

// Regions are cheap enough to leave on in production, however fine they are.
var (
	prepareRegion = bridge.NewGuard("prepare weights", bridge.WithLevel(3))
	shardRegion   = bridge.NewGuard("shard", bridge.WithLevel(3))
	fetchRegion   = bridge.NewGuard("fetch shard", bridge.WithLevel(3))
)

// weights stands for a cache of the model's weights, with a fault: now and then a shard
// has been evicted. Only the batcher's goroutine uses it.
type weights struct {
	// faultEvery is the number of batches from one fault to the next; 0 means never.
	faultEvery, batches int
}

// prepare makes every shard ready for one batch, and reports whether the fault struck.
func (w *weights) prepare(ctx context.Context) (struck bool) {
	defer prepareRegion.Region(ctx).End()
	w.batches++
	struck = w.faultEvery > 0 && w.batches%w.faultEvery == 0
	for shard := range shards {
		readyShard(ctx, struck && shard == w.batches%shards)
	}
	return struck
}

func readyShard(ctx context.Context, evicted bool) {
	defer shardRegion.Region(ctx).End()
	fetch := fetchRegion.Region(ctx)
	if evicted {
		time.Sleep(stall)
	}
	fetch.End()
}
