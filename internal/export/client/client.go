// Package client makes one OTLP request, over gRPC or HTTP, and says what the
// answer means. It never retries, logs or calls the error handler.
package client

import (
	"context"
	"regexp"
	"strings"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// Client talks to one collector. It is safe for concurrent use.
type Client interface {
	Upload(ctx context.Context, spans []*tracepb.ResourceSpans) Answer
	// Close releases the connection. No Upload may be in progress.
	Close()
}

// New returns a client for d. It does not connect until the first Upload.
func New(d *otelenv.Destination) (Client, error) {
	if d.HTTP {
		return newHTTP(d), nil
	}
	return newGRPC(d)
}

// Verdict is what became of a request.
type Verdict int

const (
	// Refused means that sending the request again would not help.
	Refused Verdict = iota
	// Accepted means that the collector took all but Answer.Rejected of the spans.
	Accepted
	// TooLarge means that a smaller request may be accepted.
	TooLarge
	// Throttled means that the collector is up, and wants the request later.
	Throttled
	// Unavailable means that the collector did not answer, or is not ready.
	Unavailable
	// InvalidText means that nothing was sent, because a string is not UTF-8.
	InvalidText
)

// Answer describes the end of one request.
type Answer struct {
	Verdict  Verdict
	Rejected int64
	// RetryAfter is the wait that the collector asked for, or 0.
	RetryAfter time.Duration
	// Text is the cause of a failure, or a remark on an accepted request. It can hold
	// anything that the collector wrote, including the request's headers.
	Text string
}

func accepted(response *collectorpb.ExportTraceServiceResponse) Answer {
	partial := response.GetPartialSuccess()
	return Answer{Verdict: Accepted, Rejected: max(0, partial.GetRejectedSpans()), Text: partial.GetErrorMessage()}
}

// speaksPlaintext is the answer when a TLS handshake meets plaintext. Only the user may give up TLS.
func speaksPlaintext(address string) Answer {
	return Answer{Verdict: Refused, Text: "the collector speaks plaintext, and not TLS; to send to it unencrypted, write the endpoint as http://" + address}
}

// withDetail adds to a status what the collector said of it, if anything.
func withDetail(status, detail string) string {
	detail = strings.TrimSpace(detail)
	if detail == "" {
		return status
	}
	return status + ": " + detail
}

// Neither gRPC nor protobuf has a code for these, so the message must tell.
var (
	saysTooLarge    = regexp.MustCompile(`(?i)larger than max|too large|exceeds (the )?max.* size`)
	saysInvalidText = regexp.MustCompile(`contains invalid UTF-8`)
	saysNotTLS      = regexp.MustCompile(`first record does not look like a TLS handshake`)
	// Tempo answers a request that is larger than its whole burst as a rate limit, but no wait helps.
	saysPastBurst = regexp.MustCompile(`batch size \(\d+ bytes\) exceeds`)
)
