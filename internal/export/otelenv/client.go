package otelenv

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The exporters' own first retry comes after 5 s and gRPC's redials grow to two
// minutes apart, so a restarted collector would wait long for its spans.
const (
	firstRetry = 200 * time.Millisecond
	slowRetry  = 2 * time.Second
	retryFor   = time.Minute
)

// Client returns an unstarted client for s.OTLP.
func (s *Settings) Client() (client otlptrace.Client) {
	s.Apply(func() {
		if s.OTLP.HTTP {
			client = s.OTLP.httpClient()
		} else {
			client = s.OTLP.grpcClient()
		}
	})
	return client
}

func (d *Destination) grpcClient() otlptrace.Client {
	creds := insecure.NewCredentials()
	if d.TLS != nil {
		creds = credentials.NewTLS(d.TLS)
	}
	redial := backoff.DefaultConfig
	redial.BaseDelay, redial.MaxDelay = firstRetry, slowRetry
	opts := []otlptracegrpc.Option{
		otlptracegrpc.WithEndpoint(d.Address),
		otlptracegrpc.WithTLSCredentials(creds),
		otlptracegrpc.WithHeaders(d.headers),
		otlptracegrpc.WithTimeout(d.Timeout),
		otlptracegrpc.WithDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: 20 * time.Second})),
		otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{
			Enabled: true, InitialInterval: firstRetry, MaxInterval: slowRetry, MaxElapsedTime: retryFor,
		}),
	}
	if d.Gzip {
		opts = append(opts, otlptracegrpc.WithCompressor("gzip"))
	}
	return otlptracegrpc.NewClient(opts...)
}

func (d *Destination) httpClient() otlptrace.Client {
	opts := []otlptracehttp.Option{
		otlptracehttp.WithEndpointURL(d.String()),
		otlptracehttp.WithURLPath(d.Path),
		otlptracehttp.WithTLSClientConfig(d.TLS),
		otlptracehttp.WithHeaders(d.headers),
		otlptracehttp.WithTimeout(d.Timeout),
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
			Enabled: true, InitialInterval: firstRetry, MaxInterval: slowRetry, MaxElapsedTime: retryFor,
		}),
	}
	if d.Gzip {
		opts = append(opts, otlptracehttp.WithCompression(otlptracehttp.GzipCompression))
	}
	return redialer{otlptracehttp.NewClient(opts...), d.Timeout}
}

// redialer waits for a restarting collector, as the gRPC client does and the
// HTTP one does not. Nothing was sent if the dial failed, so nothing arrives twice.
type redialer struct {
	otlptrace.Client
	timeout time.Duration
}

func (r redialer) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	deadline := time.Now().Add(r.timeout)
	for pause := firstRetry; ; pause = min(2*pause, slowRetry) {
		err := r.Client.UploadTraces(ctx, spans)
		var op *net.OpError
		if !errors.As(err, &op) || op.Op != "dial" || time.Until(deadline) < pause {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Probe sends s.OTLP a request with no spans.
func (s *Settings) Probe(ctx context.Context) error {
	client := s.Client()
	if err := client.Start(ctx); err != nil {
		return err
	}
	defer client.Stop(ctx) //nolint:errcheck // the request's answer is what counts
	return client.UploadTraces(ctx, []*tracepb.ResourceSpans{{}})
}

// Explain returns an export error as one printable line. A collector may quote
// the headers that it refuses, so their values are taken out.
func (d *Destination) Explain(err error) string {
	text := err.Error()
	for _, value := range d.headers {
		// The token of "Bearer token" may be quoted alone.
		for _, secret := range append([]string{value}, strings.Fields(value)...) {
			if len(secret) >= 4 || secret == value && value != "" {
				text = strings.ReplaceAll(text, secret, "[redacted]")
			}
		}
	}
	return names.Printable(names.Prefix(text, 500))
}

// The exporters tell these two apart in their messages only.
var (
	tooLarge = regexp.MustCompile(`(?i)larger than max|too large|: 413 `)
	partial  = regexp.MustCompile(`(?s)partial success:.*\((\d+) spans rejected\)`)
)

// TooLarge reports whether a smaller request might succeed where one failed with err.
func TooLarge(err error) bool {
	return err != nil && !partial.MatchString(err.Error()) && tooLarge.MatchString(err.Error())
}

// Rejected returns how many of the spans sent were lost, given the error.
func Rejected(err error, sent int) int {
	if err == nil {
		return 0
	}
	if m := partial.FindStringSubmatch(err.Error()); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil {
			return min(n, sent)
		}
	}
	return sent
}
