package observe

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"runtime/pprof"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// connectionGoroutines returns the entries of the goroutine profile for the loops of HTTP clients.
func connectionGoroutines(t *testing.T) (entries []string) {
	var profile strings.Builder
	testtool.Want(t, "profiling", pprof.Lookup("goroutine").WriteTo(&profile, 1), nil)
	for entry := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(entry, "persistConn)") || strings.Contains(entry, "ClientConn).readLoop") {
			entries = append(entries, entry)
		}
	}
	return entries
}

func TestAConnectionDoesNotKeepItsFirstRequestsLabels(t *testing.T) {
	p := labelled(t, sdktrace.AlwaysSample())
	for name, c := range map[string]struct {
		http2, ownDialer bool
		hooks            func(context.Context) *httptrace.ClientTrace
	}{
		"HTTP 1":                         {},
		"HTTP 2":                         {http2: true},
		"a dialer that takes no context": {ownDialer: true},
		"the program's own hooks": {hooks: func(context.Context) *httptrace.ClientTrace {
			return &httptrace.ClientTrace{GotFirstResponseByte: func() {}}
		}},
		"hooks that make spans": {hooks: func(ctx context.Context) *httptrace.ClientTrace {
			var span trace.Span
			return &httptrace.ClientTrace{
				ConnectStart: func(_, _ string) { _, span = p.Start(ctx, "connect") },
				ConnectDone:  func(_, _ string, _ error) { span.End() },
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.EnableHTTP2 = c.http2
			server.StartTLS()
			defer server.Close()
			if transport, _ := server.Client().Transport.(*http.Transport); c.ownDialer {
				transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
					return new(net.Dialer).DialContext(t.Context(), network, address)
				}
			}
			pprof.Do(t.Context(), pprof.Labels("case", name), func(ctx context.Context) {
				ctx, span := p.Start(ctx, "request")
				defer span.End()
				if c.hooks != nil {
					ctx = httptrace.WithClientTrace(ctx, c.hooks(ctx))
				}
				testtool.Elsewhere(func() {
					response, err := server.Client().Do(testtool.Must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)))
					if err != nil {
						t.Error(err)
						return
					}
					defer response.Body.Close()
					testtool.Must(io.ReadAll(response.Body))
					testtool.Want(t, "HTTP 2", response.ProtoMajor == 2, c.http2)
					ids := span.SpanContext()
					wantLabels(t, "case", name, "range", "request", "span_name", "request", "span_id", ids.SpanID().String(), "trace_id", ids.TraceID().String())
				})
			})
			loops := strings.Join(connectionGoroutines(t), "\n\n")
			testtool.WantIn(t, loops, `# labels: {"case":"`+name+`"}`)
			if strings.Contains(loops, `"range"`) {
				t.Errorf("a range that has ended is credited with:\n%s", loops)
			}
		})
	}
}
