package site

import (
	"path"

	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const (
	otelhttp = "go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	otelgrpc = "go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
)

// LeavesCallsOpen reports whether a tracer's client spans can stay open while the caller goes on, until
// a response's body is closed or a stream is over.
func LeavesCallsOpen(scope string) bool { return scope == otelhttp || scope == otelgrpc }

// callOf returns what a stack does with a call that such a span stands for. The outermost sign counts, as
// making one call may read the answer to another.
func callOf(frames []goroutine.Frame) (call why.Call) {
	for _, f := range frames {
		method, inHTTP := path.Ext(f.Function), f.IsAnyOf([]string{otelhttp})
		switch {
		case inHTTP && method == ".RoundTrip", f.IsAnyOf([]string{"google.golang.org/grpc.(*ClientConn)."}):
			call = why.MakingCall
		case inHTTP && (method == ".Read" || method == ".Write" || method == ".Close"), f.IsAnyOf([]string{"google.golang.org/grpc.(*clientStream"}):
			call = why.UsingCall
		}
	}
	return call
}
