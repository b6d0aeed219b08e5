package site

import (
	"path"
	"strings"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	otelhttp = "go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	otelgrpc = "go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
)

// LeavesCallsOpen reports whether a tracer's client spans can stay open while the caller goes on, until
// a response's body is closed or a stream is over.
func LeavesCallsOpen(scope string) bool { return scope == otelhttp || scope == otelgrpc }

var grpcCalls = []string{"google.golang.org/grpc.(*ClientConn).", "google.golang.org/grpc.(*clientStream"}

// isOfCall reports whether a function works on a call that such a span stands for.
func isOfCall(f goroutine.Frame) bool {
	switch path.Ext(f.Function) {
	case ".RoundTrip", ".Read", ".Write", ".Close":
		if strings.HasPrefix(f.Function, otelhttp) {
			return true
		}
	}
	return f.IsAnyOf(grpcCalls)
}
