package otlptest

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

// pagePath always has a web page, on a receiver with Intercept.
const pagePath = "/login"

func (r *Receiver) intercepted(receiver http.Handler) http.Handler {
	if r.Intercept == nil {
		return receiver
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		handler := http.HandlerFunc(WebPage)
		if req.URL.Path != pagePath {
			handler = r.Intercept(req)
		}
		if handler == nil {
			receiver.ServeHTTP(w, req)
			return
		}
		_, _ = io.Copy(io.Discard, req.Body) // or the client might see a reset, and not the answer
		handler(w, req)
	})
}

// WebPage answers 200 with HTML.
func WebPage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, "<!doctype html><title>Sign in</title>")
}

// RedirectToPage answers with a redirect of this code to a [WebPage].
func RedirectToPage(code int) http.HandlerFunc {
	return http.RedirectHandler(pagePath+"?token=SECRET", code).ServeHTTP
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// HangUp closes the connection with no answer.
func HangUp(_ http.ResponseWriter, req *http.Request) {
	if conn, ok := req.Context().Value(connKey{}).(net.Conn); ok {
		_ = conn.Close()
	}
}

// RateLimit returns an error for Answer that asks for a wait; with 0 it gives no hint.
// HTTP rounds the wait down to seconds.
func RateLimit(wait time.Duration) error {
	s := status.New(codes.ResourceExhausted, "over the ingestion rate")
	if wait > 0 {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}) // fails only for codes.OK
	}
	return s.Err()
}

// writeStatus answers with an error as OTLP/HTTP does.
func writeStatus(w http.ResponseWriter, err error) {
	s := status.Convert(err)
	code := http.StatusBadRequest
	switch s.Code() {
	case codes.ResourceExhausted:
		code = http.StatusTooManyRequests
	case codes.Unavailable:
		code = http.StatusServiceUnavailable
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			w.Header().Set("Retry-After", strconv.FormatInt(info.GetRetryDelay().GetSeconds(), 10))
		}
	}
	body, _ := proto.Marshal(s.Proto())
	w.Header().Set("Content-Type", "application/x-protobuf")
	w.WriteHeader(code)
	_, _ = w.Write(body)
}
