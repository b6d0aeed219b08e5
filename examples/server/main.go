// Server is an inference service. An HTTP front end calls a model over gRPC, and
// the model gathers requests into batches for a C library.
//
//	SOT_EVENT_LEVEL=2 go -C examples/server run .
//	curl -d 'some text' localhost:8080/infer
//	curl 'localhost:8080/debug/profile?seconds=5&format=summary.txt'
//
// The otelhttp and otelgrpc spans reach Nsight with no change to their code.
//
// A fault strikes now and then, deep inside a batch. With the flight recorder on, the
// requests that it struck reach the collector although nothing is sampled:
//
//	SOT_EVENT_LEVEL=3 SOT_SPAN_LEVEL=1 SOT_KEEP=auto OTEL_TRACES_SAMPLER=always_off go -C examples/server run .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/profiler"
)

const maxInput = 64 << 10

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "where to serve HTTP")
	faultEvery := flag.Int("fault-every", 500, "stall one batch in this many; 0 for none")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	tp, err := otlp.Setup(ctx, otlp.WithServiceName("inference"))
	if err == nil {
		// A signal has cancelled ctx by the time of Shutdown, which flushes all the same.
		err = errors.Join(serve(ctx, *address, *faultEvery), tp.Shutdown(ctx))
	}
	stop()
	log.Printf("stopped: %+v", bridge.Status())
	if err != nil {
		log.Print(err)
		bridge.Exit(1)
	}
}

func serve(ctx context.Context, address string, faultEvery int) error {
	batches := startBatcher(faultEvery)
	defer batches.stop()
	model, err := startModel(ctx, batches)
	if err != nil {
		return err
	}
	defer model.stop()

	mux := http.NewServeMux()
	mux.Handle("POST /infer", otelhttp.NewHandler(infer(model), "POST /infer"))
	mux.Handle("/debug/profile", until(ctx, profiler.Handler()))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}

func infer(m *model) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		input, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxInput))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		score, err := m.predict(r.Context(), input)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		sc := trace.SpanContextFromContext(r.Context())
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"score":%.4f,"trace_id":"%s","sampled":%t}`+"\n", score, sc.TraceID(), sc.IsSampled())
	}
}

// until cuts long requests short when ctx ends, so that they do not hold up the exit.
func until(ctx context.Context, h http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		h.ServeHTTP(w, r.WithContext(request))
	}
}
