package nsight

import (
	"net/url"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// In the texts below, <T> stands for a trace id, <S> for a span id, and <U> for other 32 digits.
const (
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	spanID  = "1de46c39d0a9c720"
	otherID = "0af7651916cd43dd8448eb211c80319c"
)

var expand = strings.NewReplacer("<T>", traceID, "<S>", spanID, "<U>", otherID).Replace

func TestParseID(t *testing.T) {
	panes := expand(`{"a1b":{"datasource":"<U>","queries":[{"refId":"A","queryType":"traceql","query":"<T>"}],"range":{"from":"1700000000000"}}}`)
	for want, texts := range map[string][]string{
		traceID: {
			"<T>", strings.ToUpper(traceID), " 0x<T>\r\n", "\ufeff<T>", `"<T>",`, "`<T>`", "“<T>”", "(<T>).", "<T>\n<T>", "trace_<T>.json",
			"\x1b[32m<T>\x1b[0m", `line\n<T>`, "4bf92f35-77b3-4da6-a3ce-929d0e0e4736",
			"00-<T>-<S>-01", "traceparent: 00-<T>-<S>-01", "TRACEPARENT=00-<T>-<S>-00", "curl -H 'traceparent: 00-<T>-<S>-01' -H 'x-request-id: <U>'",
			"b3: <T>-<S>-1-05e3ac9a4f6e3b90", "<T>-<S>-1", "X-B3-TraceId: <T>\nX-B3-SpanId: <S>", "sentry-trace: <T>-<S>",
			"uber-trace-id: <T>:<S>:0:1", "<T>%3A<S>%3A0%3A1", "X-Cloud-Trace-Context: <T>/1234567890123456;o=1",
			"X-Amzn-Trace-Id: Root=1-4bf92f35-77b34da6a3ce929d0e0e4736;Parent=<S>;Sampled=1",
			"http://localhost:16686/trace/<T>?uiFind=<S>", "http://tempo:3200/api/traces/<T>", "https://zipkin/zipkin/traces/<T>/",
			"https://grafana/explore?schemaVersion=1&panes=" + url.QueryEscape(panes), "https://grafana/explore?panes=" + panes,
			"https://grafana/login?redirect=" + url.QueryEscape("/explore?panes="+url.QueryEscape(panes)),
			"https://grafana/a/traces/explore?traceId=<T>&spanId=<S>",
			"time=1700000000000000000 request_id=<U> trace_id=<T> span_id=<S>", `{"traceID": "<T>", "sha": "<U>"}`, `{\"traceId\":\"<T>\",\"x\":\"<U>\"}`,
			"trace_id=<T> link_trace_id=00000000000000000000000000000000",
			"Trace <T>  (sampled)", "0.100  0.400  11  -  → batch  [<S>]  (linked, in trace <T>)",
		},
		spanID: {
			"<S>", "[<S>]", "  12.345  0.995  4711  -  GET /b  [<S>]  (error)", "span_id=<S> parent=0000000000000000 at 1700000000000000",
			"X-B3-TraceId: <S>", "b3: <S>-05e3ac9a4f6e3b90-1", "<S>-05e3ac9a4f6e3b90", "ot-tracer-traceid: <S>", "x-datadog-trace-id: 2153965517359662880",
		},
		otherID:            {otherID[1:], "see " + otherID[1:] + " for more", `{"query":"` + otherID[1:] + `"}`},
		"00000000000000bb": {"bb", "0xBB", "[bb]", "http://jaeger/trace/bb?uiFind=b2", "traceId=bb"},
	} {
		for _, text := range texts {
			if id, err := ParseID(expand(text)); err != nil || id.String() != want {
				t.Errorf("%q gives %v, %v; want %s", text, id, err, want)
			}
		}
	}
}

func TestParseIDRefuses(t *testing.T) {
	for why, texts := range map[string][]string{
		"holds 2 ids": {"<T> <U>", "trace_id=<T> link_trace_id=<U>", "http://jaeger/trace/<T>...<U>", "[<S>] [05e3ac9a4f6e3b90]"},
		"holds no trace id": {
			"", "0", "xyz", "a bad face", "<T>0", "x<T>", "http://jaeger:16686/search?service=abc", "report.sqlite", strings.Repeat("0", 32),
			"traceparent: 00-00000000000000000000000000000000-0000000000000000-01",
		},
	} {
		for _, text := range texts {
			if id, err := ParseID(expand(text)); err == nil {
				t.Errorf("%q gives %v", text, id)
			} else {
				testtool.WantIn(t, err.Error(), why)
			}
		}
	}
}
