//go:build linux && cgo

package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
)

// openCalls returns routes that go on while a client span is open. Either the peer is slow, or they are.
func openCalls(provider trace.TracerProvider) []route {
	get := traceHTTP(provider)
	conn := slowGRPC(grpc.WithStatsHandler(otelgrpc.NewClientHandler(otelgrpc.WithTracerProvider(provider))))
	// besideCall has the answer, and the span ends only after hold.
	besideCall := func(hold func(time.Duration) string) func(context.Context, time.Duration) string {
		return func(ctx context.Context, d time.Duration) string {
			body, _ := get(ctx, "")
			defer body.Close()
			return hold(d)
		}
	}
	return []route{
		{"header", "network", "HTTP GET", func(ctx context.Context, d time.Duration) string {
			body, at := get(ctx, "header="+d.String())
			check(body.Close())
			return at
		}},
		{"body", "network", "HTTP GET", func(ctx context.Context, d time.Duration) string {
			body, _ := get(ctx, "body="+d.String())
			defer body.Close()
			at := nextLine()
			must(io.ReadAll(body))
			return at
		}},
		{"two", "", "", func(ctx context.Context, d time.Duration) string {
			slow, _ := get(ctx, "body="+d.String())
			defer slow.Close()
			healthy, _ := get(ctx, "")
			defer healthy.Close()
			must(io.ReadAll(slow)) // nothing tells which of them this is
			return ""
		}},
		{"helper", "network", "work", func(ctx context.Context, d time.Duration) string {
			ctx, helper := provider.Tracer("why").Start(ctx, "helper")
			body, _ := get(ctx, "body="+d.String())
			defer body.Close()
			helper.End()
			at := nextLine()
			must(io.ReadAll(body))
			return at
		}},
		{"lock", "lock", "work", besideCall(onMutex)},
		{"untraced", "network", "work", besideCall(onHTTP())},
		{"channel", "", "", besideCall(func(d time.Duration) string {
			onChannel(d) // it could be waiting for a goroutine that reads the body
			return ""
		})},
		{"unary", "network", "slow/Wait", func(ctx context.Context, d time.Duration) string {
			at := nextLine()
			check(conn.Invoke(ctx, "/slow/Wait", durationpb.New(d), new(durationpb.Duration)))
			return at
		}},
		{"message", "network", "slow/Wait", func(ctx context.Context, d time.Duration) string {
			return receive(ask(ctx, conn, d))
		}},
		{"between", "sleep", "work", func(ctx context.Context, d time.Duration) string {
			defer receive(ask(ctx, conn, 0))
			return asleep(d)
		}},
	}
}

// traceHTTP returns a function that gets a response whose header or body comes late, and names its line.
func traceHTTP(provider trace.TracerProvider) func(ctx context.Context, query string) (io.ReadCloser, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, part := range []string{"header", "body"} {
			d, _ := time.ParseDuration(r.FormValue(part))
			time.Sleep(d)
			_ = http.NewResponseController(w).Flush()
		}
	}))
	client := &http.Client{Transport: otelhttp.NewTransport(server.Client().Transport, otelhttp.WithTracerProvider(provider))}
	return func(ctx context.Context, query string) (io.ReadCloser, string) {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"?"+query, nil))
		at := nextLine()
		return must(client.Do(request)).Body, at //nolint:bodyclose // the caller does
	}
}

// ask opens a stream whose one message comes after that long.
func ask(ctx context.Context, conn *grpc.ClientConn, d time.Duration) grpc.ClientStream {
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{}, "/slow/Wait"))
	check(stream.SendMsg(durationpb.New(d)))
	return stream
}

func receive(stream grpc.ClientStream) string {
	at := nextLine()
	check(stream.RecvMsg(new(durationpb.Duration)))
	return at
}
