// Withpin links iter.Pull, and pins the one guard that no iterator crosses.
package main

import (
	"context"
	"iter"
	"slices"

	"github.com/rangebridge/rangebridge/bridge"
)

func main() {
	step, call := bridge.NewGuard("step"), bridge.NewGuard("call", bridge.WithPin())
	next, stop := iter.Pull(slices.Values(make([]int, 10)))
	for range 10 {
		ctx, span := step.Start(context.Background())
		next()
		call.Region(ctx).End()
		span.End()
	}
	stop()
	bridge.Exit(0)
}
