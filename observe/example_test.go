package observe_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	_ "net/http/pprof" // serves /debug/pprof/profile and /debug/pprof/trace
	"runtime/pprof"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/observe"
	"github.com/rangebridge/rangebridge/sampler"
)

func ExampleMetrics() {
	// Any provider will do, such as the SDK's with a Prometheus exporter as its reader.
	stop, err := observe.Metrics(otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
}

func ExampleProfileLabels() {
	defer sampler.SetLevel(sampler.Level())
	sampler.SetLevel(1)
	defer observe.ProfileLabels()()

	ctx, span := bridge.NewGuard("decode").Start(context.Background())
	defer span.End()
	fmt.Println(pprof.Label(ctx, "range"))
	// Output: decode true
}

func ExampleGoTrace() {
	defer observe.GoTrace()()

	// curl -o trace.out 'localhost:6060/debug/pprof/trace?seconds=5' && go tool trace trace.out
	log.Print(http.ListenAndServe("localhost:6060", nil))
}
