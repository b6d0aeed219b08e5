package client

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

const (
	protobufType = "application/x-protobuf"
	maxBody      = 1 << 20 // of an answer
	maxRedirects = 5
)

// httpClient is used in place of otlptracehttp, which takes any 200 for a delivery.
type httpClient struct {
	destination *otelenv.Destination
	client      http.Client
}

func newHTTP(d *otelenv.Destination) *httpClient {
	c := &httpClient{destination: d}
	c.client.CheckRedirect = c.checkRedirect
	c.client.Transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: d.TLS.Clone(), ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second,
	}
	return c
}

// checkRedirect follows a redirect only if the spans go along, no less securely, and
// the user's headers stay with the host that they were meant for.
func (c *httpClient) checkRedirect(next *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	if next.Method != http.MethodPost || len(via) > maxRedirects ||
		from.Scheme == "https" && next.URL.Scheme != "https" ||
		from.Hostname() != next.URL.Hostname() && len(c.destination.Headers) > 0 {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *httpClient) Upload(ctx context.Context, spans []*tracepb.ResourceSpans) Answer {
	request, err := c.newRequest(ctx, spans)
	if err != nil {
		if saysInvalidText.MatchString(err.Error()) {
			return Answer{Verdict: InvalidText, Text: err.Error()}
		}
		return Answer{Verdict: Refused, Text: err.Error()}
	}
	response, err := c.client.Do(request)
	if err != nil {
		return c.unanswered(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	switch {
	case response.StatusCode/100 != 2:
		return failedRequest(response, body)
	case err != nil:
		// The collector may have the spans, so they are not sent again.
		return Answer{Verdict: Refused, Text: "the answer was cut short: " + err.Error()}
	default:
		return readSuccess(response, body)
	}
}

func (c *httpClient) newRequest(ctx context.Context, spans []*tracepb.ResourceSpans) (*http.Request, error) {
	body, err := proto.Marshal(&collectorpb.ExportTraceServiceRequest{ResourceSpans: spans})
	if err != nil {
		return nil, err
	}
	header := http.Header{"User-Agent": {userAgent}}
	for name, value := range c.destination.Headers {
		header.Set(name, value)
	}
	header.Set("Content-Type", protobufType)
	if c.destination.Gzip {
		header.Set("Content-Encoding", "gzip")
		body = compress(body)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.destination.URL().String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a Buffer cannot fail
	_ = w.Close()
	return out.Bytes()
}

func (c *httpClient) unanswered(err error) Answer {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err // after a redirect, the URL may hold a token
	}
	notTLS := errors.Is(err, http.ErrSchemeMismatch) || saysNotTLS.MatchString(err.Error())
	switch {
	case notTLS && c.destination.TLS != nil:
		return speaksPlaintext(c.destination.Address + c.destination.Path)
	case notTLS || errors.As(err, new(*tls.CertificateVerificationError)):
		return Answer{Verdict: Refused, Text: err.Error()}
	default:
		return Answer{Verdict: Unavailable, Text: err.Error()}
	}
}

// readSuccess accepts only what a collector would say: OTLP's response, which may be empty.
func readSuccess(response *http.Response, body []byte) Answer {
	var reply collectorpb.ExportTraceServiceResponse
	kind := mediaType(response)
	what := "a web page"
	if kind != "text/html" {
		// Some text parses as protobuf, but only as unknown fields.
		isProto := proto.Unmarshal(body, &reply) == nil && (kind == protobufType || len(reply.ProtoReflect().GetUnknown()) == 0)
		if isProto || protojson.Unmarshal(body, &reply) == nil {
			return accepted(&reply)
		}
		what = fmt.Sprintf("%d bytes of type %q", len(body), kind)
	}
	return Answer{Verdict: Refused, Text: fmt.Sprintf("%s answered %s with %s, which is not OTLP; check the endpoint's port and path",
		withoutSecrets(response.Request.URL), response.Status, what)}
}

func failedRequest(response *http.Response, body []byte) Answer {
	answer := Answer{Text: response.Status, RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	var status statuspb.Status
	switch target, err := response.Location(); {
	case err == nil && response.StatusCode/100 == 3:
		answer.Text += fmt.Sprintf(": the redirect to %s was not followed; if that is the collector, make it the endpoint", withoutSecrets(target))
		return answer
	case mediaType(response) == protobufType && proto.Unmarshal(body, &status) == nil:
		answer.Text = withDetail(answer.Text, status.GetMessage())
	case mediaType(response) != "text/html":
		answer.Text = withDetail(answer.Text, string(body))
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		answer.Verdict = Throttled
		if saysPastBurst.MatchString(answer.Text) {
			answer.Verdict = TooLarge
		}
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		answer.Verdict = Unavailable
	case http.StatusRequestEntityTooLarge:
		answer.Verdict = TooLarge
	case http.StatusBadRequest:
		if saysTooLarge.MatchString(answer.Text) {
			answer.Verdict = TooLarge
		}
	}
	return answer
}

// retryAfter reads a number of seconds or a date. Anything else gives 0.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // "" if it is malformed
	return kind
}

func withoutSecrets(u *url.URL) *url.URL {
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
}

func (c *httpClient) Close() { c.client.CloseIdleConnections() }
