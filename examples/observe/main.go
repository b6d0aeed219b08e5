// Observe is a service that keeps itself busy, with every observer on.
//
//	SOT_EVENT_LEVEL=2 SOT_SPAN_LEVEL=1 go -C examples/observe run .
//	curl localhost:8080/metrics
//	go tool pprof -tags 'localhost:8080/debug/pprof/profile?seconds=2'
//	curl -o trace.out 'localhost:8080/debug/pprof/trace?seconds=1'
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // serves /debug/pprof/profile and /debug/pprof/trace
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/observe"
	"github.com/rangebridge/rangebridge/profiler"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to serve HTTP")
	flag.Parse()
	log.Fatal(serve(*address))
}

func serve(address string) error {
	// A real service would call otlp.Setup. This one samples spans, and sends them nowhere.
	otel.SetTracerProvider(bridge.NewTracerProvider(sdktrace.WithSampler(sdktrace.TraceIDRatioBased(0.1))))

	exporter, err := otelprometheus.New()
	if err != nil {
		return err
	}
	stop, err := observe.Metrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)))
	if err != nil {
		return err
	}
	defer stop()
	// Of the text formats, only OpenMetrics has exemplars.
	http.Handle("/metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{EnableOpenMetrics: true}))

	defer observe.ProfileLabels()()
	defer observe.GoTrace()()
	http.Handle("/debug/profile", profiler.Handler())

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())
	go work()
	return (&http.Server{ReadHeaderTimeout: 5 * time.Second}).Serve(listener)
}
