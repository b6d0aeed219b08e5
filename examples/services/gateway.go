package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// startGateway hands each request's query to the ranker, and answers with its trace id.
// It has only the usual instrumentation: that is what carries the allowance.
func startGateway(listener net.Listener, rankerAddress string) (stop func(), err error) {
	ranker, err := grpc.NewClient(rankerAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStatsHandler(otelgrpc.NewClientHandler()))
	if err != nil {
		return nil, err
	}
	search := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := ranker.Invoke(r.Context(), "/example.Ranker/Rank", wrapperspb.String(r.URL.RawQuery), &emptypb.Empty{}); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		_, _ = fmt.Fprint(w, trace.SpanContextFromContext(r.Context()).TraceID())
	})
	server := &http.Server{Handler: otelhttp.NewHandler(search, "GET /search"), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // its callers see any failure
	return func() {
		_ = server.Shutdown(context.Background())
		_ = ranker.Close()
	}, nil
}
