//go:build integration

// Guarded is a server whose requests do little but begin and end ranges: an ordinary span, three
// guards and eight regions.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
)

var (
	stages = []*bridge.Guard{bridge.NewGuard("decode"), bridge.NewGuard("infer"), bridge.NewGuard("encode")}
	part   = bridge.NewGuard("part")
)

func serve(w http.ResponseWriter, r *http.Request) {
	ctx, request := otel.Tracer("example.com/guarded").Start(r.Context(), "request")
	defer request.End()
	for _, stage := range stages {
		_, span := stage.Start(ctx)
		span.End()
	}
	for range 8 {
		part.Region(ctx).End()
	}
	fmt.Fprintln(w, "{}")
}

func main() {
	if _, err := otlp.Setup(context.Background()); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(serve)))
}
