package otelenv

import (
	"os"
	"strings"
	"testing"
)

func load(t *testing.T, vars string) (*Settings, error) {
	for _, kv := range os.Environ() {
		if name, _, _ := strings.Cut(kv, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for kv := range strings.SplitSeq(vars, "|") {
		if name, value, ok := strings.Cut(kv, "="); ok {
			t.Setenv("OTEL_"+strings.Replace(name, "~", "EXPORTER_OTLP_", 1), value)
		}
	}
	return Load("")
}

// In the tables, ~ stands for EXPORTER_OTLP_.
func TestDestinations(t *testing.T) {
	for vars, want := range map[string]string{
		"":                                   "http://localhost:4317 (gRPC)",
		"~PROTOCOL=HTTP/protobuf":            "http://localhost:4318/v1/traces",
		"~ENDPOINT=jaeger:4317":              "http://jaeger:4317 (gRPC)",
		"~ENDPOINT=jaeger":                   "http://jaeger:4317 (gRPC)",
		"~ENDPOINT= \"127.0.0.1:9\"\r":       "http://127.0.0.1:9 (gRPC)",
		"~ENDPOINT=[::1]:9":                  "http://[::1]:9 (gRPC)",
		"~ENDPOINT=HTTPS://tempo.example/":   "https://tempo.example:443 (gRPC)",
		"~ENDPOINT=tempo.example:443":        "https://tempo.example:443 (gRPC)",
		"~ENDPOINT=unix:///run/otel.sock":    "unix:///run/otel.sock (gRPC)",
		"~ENDPOINT=a:1|~INSECURE=false":      "https://a:1 (gRPC)",
		"~ENDPOINT=a:1|~HEADERS=k=v":         "https://a:1 (gRPC)",
		"~ENDPOINT=localhost:1|~HEADERS=k=v": "http://localhost:1 (gRPC)",

		"~ENDPOINT=a:1|~HEADERS=k=v|~INSECURE=TRUE":                           "http://a:1 (gRPC)",
		"~ENDPOINT=https://a:1|~INSECURE=true":                                "https://a:1 (gRPC)",
		"~ENDPOINT=https://a/otlp/|~PROTOCOL=http/protobuf":                   "https://a:443/otlp/v1/traces",
		"~ENDPOINT=b:2|~TRACES_ENDPOINT=http://a:1/x|~PROTOCOL=http/protobuf": "http://a:1/x",
		"~TRACES_ENDPOINT=http://a:1|~TRACES_PROTOCOL=http/protobuf":          "http://a:1/",
	} {
		t.Run(vars, func(t *testing.T) {
			if s, err := load(t, vars); err != nil || s.OTLP.String() != want {
				t.Errorf("got %v, %v, want %s", s.OTLP, err, want)
			}
		})
	}
}

func TestErrorsNameTheVariableAndNoSecret(t *testing.T) {
	for _, vars := range []string{
		"SDK_DISABLED=maybe", "TRACES_EXPORTER=otlp,zipkin", "PROPAGATORS=w3c", "~PROTOCOL=http/json", "~TRACES_PROTOCOL=tcp",
		"~ENDPOINT=ftp://a:1", "~ENDPOINT=a:port", "~ENDPOINT=a:70000", "~ENDPOINT=http://", "~ENDPOINT=https://me:SECRET@a",
		"~HEADERS=Bearer SECRET", "~HEADERS=a=b,Authorization: Basic SECRET==", "~TRACES_HEADERS=k=SECRET%zz", "~HEADERS=k=SECRET%0a",
		"~TIMEOUT=5s", "~COMPRESSION=zstd", "~INSECURE=yes", "~CERTIFICATE=/no/such.pem", "~CLIENT_KEY=/no/such.key",
		"~CLIENT_KEY=-----BEGIN PRIVATE KEY-----SECRET", "BSP_MAX_QUEUE_SIZE=0", "BSP_SCHEDULE_DELAY=-1", "TRACES_SAMPLER=some",
		"TRACES_SAMPLER_ARG=10%|TRACES_SAMPLER=traceidratio", "TRACES_SAMPLER_ARG=NaN|TRACES_SAMPLER=traceidratio", "SPAN_LINK_COUNT_LIMIT=x",
	} {
		t.Run(vars, func(t *testing.T) {
			name, _, _ := strings.Cut(strings.Replace(vars, "~", "EXPORTER_OTLP_", 1), "=")
			if _, err := load(t, vars); err == nil || !strings.Contains(err.Error(), "OTEL_"+name+" ") || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestApplyPutsTheEnvironmentBack(t *testing.T) {
	s, err := load(t, "~ENDPOINT='127.0.0.1:9'")
	if err != nil {
		t.Fatal(err)
	}
	var during string
	s.Apply(func() { during = os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") })
	if after := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"); during != "http://127.0.0.1:9" || after != "'127.0.0.1:9'" {
		t.Errorf("the variable was %q, and then %q", during, after)
	}
}
