package otelenv

import (
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func load(t *testing.T, vars string) (*Settings, error) {
	setVariables(t, vars)
	return Load("")
}

// setVariables takes NAME=value|NAME=value, without the OTEL_ in front.
func setVariables(t *testing.T, vars string) {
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
}

// In the tables, ~ stands for EXPORTER_OTLP_.
func TestDestinations(t *testing.T) {
	for vars, want := range map[string]string{
		"":                                   "http://localhost:4317 (gRPC)",
		"~PROTOCOL=HTTP/protobuf":            "http://localhost:4318/v1/traces",
		"~ENDPOINT=jaeger:4317":              "https://jaeger:4317 (gRPC)",
		"~ENDPOINT=jaeger":                   "https://jaeger:4317 (gRPC)",
		"~ENDPOINT= \"127.0.0.1:9\"\r":       "http://127.0.0.1:9 (gRPC)",
		"~ENDPOINT=[::1]:9":                  "http://[::1]:9 (gRPC)",
		"~ENDPOINT=HTTPS://tempo.example/":   "https://tempo.example:443 (gRPC)",
		"~ENDPOINT=tempo.example:443":        "https://tempo.example:443 (gRPC)",
		"~ENDPOINT=unix:///run/otel.sock":    "unix:///run/otel.sock (gRPC)",
		"~ENDPOINT=a:1|~INSECURE=false":      "https://a:1 (gRPC)",
		"~ENDPOINT=a:1|~HEADERS=k=v":         "https://a:1 (gRPC)",
		"~ENDPOINT=localhost:1|~HEADERS=k=v": "http://localhost:1 (gRPC)",

		"~ENDPOINT=a:1|~HEADERS=k=v|~INSECURE=TRUE":                           "http://a:1 (gRPC)",
		"~ENDPOINT=a:1|~HEADERS=malformed":                                    "https://a:1 (gRPC)",
		"~ENDPOINT=a:1|~INSECURE=yes":                                         "https://a:1 (gRPC)",
		"~PROTOCOL=http/json":                                                 "http://localhost:4318/v1/traces",
		"~TRACES_PROTOCOL=tcp|~PROTOCOL=http/protobuf":                        "http://localhost:4318/v1/traces",
		"~ENDPOINT=https://a:1|~INSECURE=true":                                "https://a:1 (gRPC)",
		"~ENDPOINT=https://a/otlp/|~PROTOCOL=http/protobuf":                   "https://a:443/otlp/v1/traces",
		"~ENDPOINT=b:2|~TRACES_ENDPOINT=http://a:1/x|~PROTOCOL=http/protobuf": "http://a:1/x",
		"~TRACES_ENDPOINT=http://a:1|~TRACES_PROTOCOL=http/protobuf":          "http://a:1/",

		"~ENDPOINT=10.0.0.7:4317":          "https://10.0.0.7:4317 (gRPC)",
		"~ENDPOINT=localhost.example:4317": "https://localhost.example:4317 (gRPC)",
		"~ENDPOINT=LocalHost:4317":         "http://LocalHost:4317 (gRPC)",
		"~ENDPOINT=0.0.0.0:4317":           "http://0.0.0.0:4317 (gRPC)",
		"~ENDPOINT=a:4317|~INSECURE=true":  "http://a:4317 (gRPC)",

		"~ENDPOINT=a:4318":                                          "https://a:4318/v1/traces",
		"~ENDPOINT=http://a:4318/ # ours":                           "http://a:4318/v1/traces",
		"~ENDPOINT=a/v1/traces":                                     "https://a:4318/v1/traces",
		"~ENDPOINT=https://a/otlp/v1/traces/":                       "https://a:443/otlp/v1/traces",
		"~TRACES_ENDPOINT=http://a:1/v1/traces":                     "http://a:1/v1/traces",
		"~TRACES_ENDPOINT=http://a:4318":                            "http://a:4318/v1/traces",
		"~ENDPOINT=http://a:4317/v1/traces":                         "http://a:4317 (gRPC)",
		"~ENDPOINT=http://a:4318/v1/traces|~PROTOCOL=grpc":          "http://a:4318 (gRPC)",
		"~ENDPOINT=http://a:4317/v1/traces|~PROTOCOL=http/protobuf": "http://a:4317/v1/traces",
	} {
		t.Run(vars, func(t *testing.T) {
			if s, err := load(t, vars); err != nil || s.OTLP.String() != want {
				t.Errorf("got %v, %v, want %s", s.OTLP, err, want)
			}
		})
	}
}

func TestGRPCTargets(t *testing.T) {
	for vars, want := range map[string][2]string{
		"~ENDPOINT=dns:localhost:4317":               {"dns:///localhost:4317", "http://localhost:4317 (gRPC)"},
		"~ENDPOINT=passthrough:[::1]:4317":           {"passthrough:///[::1]:4317", "http://[::1]:4317 (gRPC)"},
		"~ENDPOINT=dns:4317":                         {"", "https://dns:4317 (gRPC)"},
		"~ENDPOINT=dns:///collector:4317":            {"dns:///collector:4317", "https://collector:4317 (gRPC)"},
		"~ENDPOINT=dns:///collector|~INSECURE=true":  {"dns:///collector:4317", "http://collector:4317 (gRPC)"},
		"~ENDPOINT=dns://10.0.0.2:53/collector:4318": {"dns://10.0.0.2:53/collector:4318", "https://collector:4318 (gRPC)"},
		"~ENDPOINT=passthrough:///[::1]:9":           {"passthrough:///[::1]:9", "http://[::1]:9 (gRPC)"},
		"~ENDPOINT=unix:otel.sock":                   {"unix:otel.sock", "unix:otel.sock (gRPC)"},
	} {
		t.Run(vars, func(t *testing.T) {
			d := testtool.Must(load(t, vars)).OTLP
			testtool.Want(t, "the target and the description", [2]string{d.Target, d.String()}, want)
		})
	}
}

// firstName returns the full name of the first variable in vars.
func firstName(vars string) string {
	name, _, _ := strings.Cut(strings.Replace(vars, "~", "EXPORTER_OTLP_", 1), "=")
	return "OTEL_" + name
}

func TestErrorsNameTheVariableAndNoSecret(t *testing.T) {
	for _, vars := range []string{
		"~ENDPOINT=ftp://a:1", "~ENDPOINT=a:port", "~ENDPOINT=a:70000", "~ENDPOINT=http://", "~ENDPOINT=https://me:SECRET@a",
		"~ENDPOINT=http:localhost:4317", "~ENDPOINT=http:/localhost:4317", "~ENDPOINT=ipv4:127.0.0.1:4317", "~ENDPOINT=localhost:4317:4317",
		"~ENDPOINT=dns:///", "~ENDPOINT=dns:///a:1/b", "~ENDPOINT=dns:///me:SECRET@a", "~ENDPOINT=dns:///a:1|~PROTOCOL=http/protobuf",
		"~CERTIFICATE=/no/such.pem", "~CLIENT_KEY=/no/such.key", "~CLIENT_KEY=-----BEGIN PRIVATE KEY-----SECRET",
		"~CERTIFICATE=-----BEGIN PRIVATE KEY-----SECRET", "~CLIENT_CERTIFICATE=-----BEGIN PRIVATE KEY-----SECRET|~CLIENT_KEY=/a.key",
	} {
		t.Run(vars, func(t *testing.T) {
			if _, err := load(t, vars); err == nil || !strings.Contains(err.Error(), firstName(vars)+" ") || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestBadValuesGiveOneWarningAndNoSecret(t *testing.T) {
	for vars, want := range map[string]string{
		"SDK_DISABLED=0": "using false", "TRACES_EXPORTER=console,zipkin,x": "using console", "TRACES_EXPORTER=zipkin": "using otlp",
		"TRACES_EXPORTER=console,otlp/stdout": "OTLP JSON",
		"PROPAGATORS=w3c":                     "using tracecontext,baggage", "~PROTOCOL=http/json": "using http/protobuf", "~TRACES_PROTOCOL=tcp": "using grpc",
		"~HEADERS=Bearer SECRET": "entry 1 ", "~HEADERS=a=b,Authorization: Basic SECRET==": "entry 2 ",
		"~TRACES_HEADERS=k=SECRET%zz": "entry 1 ", "~HEADERS=k=SECRET%0a,SECRET,a=b": "entry 1 and 1 more",
		"~TIMEOUT=2,500ms": "such as 2.5s; using 10000", "~TIMEOUT=2.500": "using 10000", "~TRACES_TIMEOUT=soon|~TIMEOUT=70": "using 70",
		"~CERTIFICATE=/no/such.pem|~ENDPOINT=http://a:1": "plaintext",
		"~COMPRESSION=zstd": "using none", "~INSECURE=yes": "using false",
		"BSP_MAX_QUEUE_SIZE=0": "spans, 1 or more", "BSP_SCHEDULE_DELAY=-1": "milliseconds", "SPAN_LINK_COUNT_LIMIT=x": "links",
		"TRACES_SAMPLER=parentbased_jaeger_remote|TRACES_SAMPLER_ARG=endpoint=x": "using parentbased_always_on",
		"TRACES_SAMPLER_ARG=10|TRACES_SAMPLER=traceidratio":                      "from 0 to 1", "TRACES_SAMPLER_ARG=NaN|TRACES_SAMPLER=traceidratio": "using 1",
	} {
		t.Run(vars, func(t *testing.T) {
			s, err := load(t, vars)
			if err != nil || len(s.Warnings) != 1 {
				t.Fatalf("the error is %v, and the warnings are %q", err, s.Warnings)
			}
			if got := s.Warnings[0].Error(); !strings.HasPrefix(got, firstName(vars)+" ") || !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
				t.Errorf("the warning is %q, want %q in it", got, want)
			}
		})
	}
}

func TestQuotedValuesAreObeyed(t *testing.T) {
	s, err := load(t, `TRACES_SAMPLER="parentbased_traceidratio"|TRACES_SAMPLER_ARG='0.25'|ATTRIBUTE_COUNT_LIMIT="7"|SPAN_LINK_COUNT_LIMIT='3'|~HEADERS="a=b, c=d%20e,"`)
	if err != nil || len(s.Warnings) > 0 {
		t.Fatal(err, s.Warnings)
	}
	testtool.WantIn(t, s.Sampler.Description(), "ParentBased{root:TraceIDRatioBased{0.25}")
	testtool.Want(t, "the limits", [3]int{s.Limits.AttributeCountLimit, s.Limits.LinkCountLimit, s.Limits.EventCountLimit}, [3]int{7, 3, 128})
	testtool.Want(t, "the headers", s.OTLP.Headers, map[string]string{"a": "b", "c": "d e"})
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2,500": 2500 * time.Millisecond, "5s": 5 * time.Second, "0,5 sec # short": time.Second / 2, "10us": time.Millisecond,
	} {
		s := testtool.Must(load(t, "~TIMEOUT="+text+"|BSP_SCHEDULE_DELAY="+text+"|BSP_EXPORT_TIMEOUT="+text))
		testtool.Want(t, text, []any{s.OTLP.Timeout, s.Batch.Delay, s.Batch.Timeout, len(s.Warnings)}, []any{want, want, want, 0})
	}
	for _, text := range []string{"0,01", "1%", "1 % # of all", ".01", "1e-2"} {
		s := testtool.Must(load(t, "TRACES_SAMPLER=traceidratio # by id|TRACES_SAMPLER_ARG="+text))
		testtool.Want(t, text, s.Sampler.Description(), "TraceIDRatioBased{0.01}")
	}
	s := testtool.Must(load(t, `BSP_MAX_QUEUE_SIZE=65,536|PROPAGATORS=["b3", "baggage"] # later, xray`))
	testtool.Want(t, "settings", []any{s.Batch.QueueSize, s.Propagators, len(s.Warnings)}, []any{65536, []string{"b3", "baggage"}, 0})
}

func TestStandardForm(t *testing.T) {
	for vars, want := range map[string]bool{
		"": true, "~ENDPOINT=jaeger:4317": true, "~ENDPOINT=http://127.0.0.1:9|~HEADERS=a=b%20c, d=e|~TIMEOUT=5": true,
		"~ENDPOINT=127.0.0.1:9": false, "~HEADERS=a=b,": false, "~TIMEOUT='5'": false, "~TRACES_HEADERS=a=b|~HEADERS=SECRET": false,
	} {
		t.Run(vars, func(t *testing.T) {
			testtool.Want(t, "Standard", testtool.Must(load(t, vars)).OTLP.Standard, want)
		})
	}
}

func TestAttributes(t *testing.T) {
	for vars, want := range map[string]struct {
		attributes string
		warnings   int
	}{
		"":                                     {"service.name=given", 0},
		"RESOURCE_ATTRIBUTES=team=ml,":         {"service.name=given,team=ml", 1},
		"RESOURCE_ATTRIBUTES=x,=y,team=ml":     {"service.name=given,team=ml", 1},
		`RESOURCE_ATTRIBUTES="a = b%20c,d=9%"`: {"a=b c,d=9%,service.name=given", 0},
		"RESOURCE_ATTRIBUTES=service.name=a":   {"service.name=a", 0},
		"RESOURCE_ATTRIBUTES=service.name=a|SERVICE_NAME='b'": {"service.name=b", 0},
	} {
		t.Run(vars, func(t *testing.T) {
			setVariables(t, vars)
			list, warnings := Attributes("given")
			set := attribute.NewSet(list...)
			testtool.Want(t, "the attributes", set.Encoded(attribute.DefaultEncoder()), want.attributes)
			testtool.Want(t, "the number of warnings", len(warnings), want.warnings)
		})
	}
}
