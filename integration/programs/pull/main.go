// Pull resumes an iter.Pull iterator inside a range, and yields inside another.
// Either is fatal to a pinned goroutine.
package main

import (
	"context"
	"fmt"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/integration/programs/pull/numbers"
)

func main() {
	ctx := context.Background()
	produce, consume := bridge.NewGuard("produce"), bridge.NewGuard("consume")
	next, stop := numbers.Pull(func(yield func(int) bool) {
		_, span := produce.Start(ctx)
		defer span.End()
		numbers.Count(yield)
	})
	sum := 0
	for range 10 {
		_, span := consume.Start(ctx)
		n, _ := next()
		sum += n
		span.End()
	}
	stop()
	fmt.Println("sum", sum)
	bridge.Exit(0)
}
