// Static does everything that would make the library look for a shared object.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/profiler"
)

func main() {
	window, err := profiler.Start()
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		ctx, span := bridge.NewGuard("step").Start(context.Background())
		profiler.TimeDevice(ctx, "kernel", 0)()
		span.End()
	}
	if _, err := window.Stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("done")
	bridge.Exit(0)
}
