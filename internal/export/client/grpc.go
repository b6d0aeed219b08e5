package client

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

var userAgent = "rangebridge OTel OTLP Exporter Go/" + otlptrace.Version()

type grpcClient struct {
	address string
	conn    *grpc.ClientConn
	headers metadata.MD
	upload  func(context.Context, []*tracepb.ResourceSpans) error
}

func newGRPC(d *otelenv.Destination) (Client, error) {
	conn, err := grpc.NewClient(cmp.Or(d.Target, d.Address), dialOptions(d)...)
	if err != nil {
		return nil, err
	}
	c := &grpcClient{address: d.Address, conn: conn, headers: metadata.New(d.Headers)}
	if !d.Standard {
		// otlptracegrpc reads the variables whatever options it is given, and prints
		// those that it cannot parse, secrets included. Make the call that it would.
		c.upload = c.callService
		return c, nil
	}
	stock := otlptracegrpc.NewClient(otlptracegrpc.WithGRPCConn(conn), otlptracegrpc.WithHeaders(nil),
		otlptracegrpc.WithTimeout(0), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	if err := stock.Start(context.Background()); err != nil {
		c.Close()
		return nil, err
	}
	c.upload = stock.UploadTraces
	return c, nil
}

func dialOptions(d *otelenv.Destination) []grpc.DialOption {
	creds := insecure.NewCredentials()
	if d.TLS != nil {
		creds = credentials.NewTLS(d.TLS)
	}
	// By default redials grow to two minutes apart, and a restarted collector would wait.
	redial := backoff.DefaultConfig
	redial.BaseDelay, redial.MaxDelay = 200*time.Millisecond, 2*time.Second
	opts := []grpc.DialOption{
		grpc.WithTransportCredentials(creds),
		grpc.WithUserAgent(userAgent),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: 20 * time.Second}),
		grpc.WithUnaryInterceptor(recordAnswer),
	}
	if d.Gzip {
		opts = append(opts, grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
	}
	return opts
}

func (c *grpcClient) callService(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	_, err := collectorpb.NewTraceServiceClient(c.conn).Export(ctx, &collectorpb.ExportTraceServiceRequest{ResourceSpans: spans})
	return err
}

// answerKey finds the *Answer that recordAnswer fills in.
type answerKey struct{}

func (c *grpcClient) Upload(ctx context.Context, spans []*tracepb.ResourceSpans) Answer {
	var answer Answer
	ctx = context.WithValue(metadata.NewOutgoingContext(ctx, c.headers), answerKey{}, &answer)
	err := c.upload(ctx, spans)
	if err != nil && answer == (Answer{}) { // it failed before the call
		return failedCall(status.Convert(err))
	}
	if answer.Verdict == Unavailable && saysNotTLS.MatchString(answer.Text) {
		return speaksPlaintext(c.address)
	}
	return answer
}

// recordAnswer reads the real response and status. It hides a partial success from
// otlptracegrpc, which passes one to otel.Handle or returns it as text, by version.
func recordAnswer(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, opts...)
	answer, wanted := ctx.Value(answerKey{}).(*Answer)
	response, isExport := reply.(*collectorpb.ExportTraceServiceResponse)
	if !wanted || !isExport {
		return err
	}
	if err != nil {
		*answer = failedCall(status.Convert(err))
	} else {
		*answer = accepted(response)
	}
	response.PartialSuccess = nil
	return err
}

func failedCall(s *status.Status) Answer {
	answer := Answer{Text: withDetail(s.Code().String(), s.Message())}
	hinted := false
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			hinted, answer.RetryAfter = true, max(0, info.GetRetryDelay().AsDuration())
		}
	}
	transient := false
	switch s.Code() {
	case codes.Canceled, codes.DeadlineExceeded, codes.Aborted, codes.OutOfRange, codes.Unavailable, codes.DataLoss:
		transient = true
	}
	exhausted := s.Code() == codes.ResourceExhausted
	switch {
	case exhausted && saysPastBurst.MatchString(s.Message()):
		answer.Verdict = TooLarge
	case hinted && (transient || exhausted):
		answer.Verdict = Throttled
	case saysTooLarge.MatchString(s.Message()) && s.Code() != codes.Unavailable:
		// Unavailable says "frame too large" of a server that speaks HTTP/1.
		answer.Verdict = TooLarge
	case exhausted:
		answer.Verdict = Throttled
	case transient:
		answer.Verdict = Unavailable
	case strings.Contains(s.Message(), "while marshaling") && saysInvalidText.MatchString(s.Message()):
		answer.Verdict = InvalidText
	}
	return answer
}

// Close does not stop otlptracegrpc's client, which holds nothing but the connection.
func (c *grpcClient) Close() { _ = c.conn.Close() }
