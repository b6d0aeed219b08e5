// Regions serves 64 requests at once, each of which sleeps inside regions, under a
// profiler window. It keeps every other one, and prints each request's trace id and sleep.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/flight"
	"github.com/rangebridge/rangebridge/nvtxspan"
	"github.com/rangebridge/rangebridge/profiler"
)

var (
	request = bridge.NewGuard("request")
	layer   = bridge.NewGuard("layer")
	sleep   = bridge.NewGuard("sleep")
)

func main() {
	tp, err := otlp.Setup(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	window, err := profiler.Start(profiler.WithSummary(profiler.ByCalls, profiler.OpDetail))
	if err != nil {
		log.Fatal(err)
	}
	var all sync.WaitGroup
	for n := range 64 {
		all.Go(func() { serve(n%2 == 0, time.Duration(1+n%8)*time.Millisecond) })
	}
	all.Wait()
	profile, err := window.Stop()
	if err == nil {
		err = profile.Write(os.Stdout, profiler.Summary)
	}
	if err := errors.Join(err, tp.Shutdown(context.Background())); err != nil {
		log.Fatal(err)
	}
}

func serve(keep bool, nap time.Duration) {
	ctx, span := request.Start(context.Background())
	defer span.End()
	if keep {
		flight.Keep(ctx)
	}
	fmt.Println("served", span.SpanContext().TraceID(), int64(nap), keep)
	for range 20 {
		outer, inner := layer.Region(ctx), sleep.Region(ctx)
		time.Sleep(nap)
		inner.End()
		outer.End()
	}
	defer layer.Region(ctx).End()
	nvtxspan.Range("native")()
}
