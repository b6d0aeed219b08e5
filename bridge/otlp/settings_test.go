package otlp_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestBadSettingWarnsOnceAndSetupGoesOn(t *testing.T) {
	for _, setting := range []string{
		"OTEL_RESOURCE_ATTRIBUTES=team=ml,", "OTEL_SDK_DISABLED=0", "OTEL_TRACES_SAMPLER=parentbased_jaeger_remote",
		"OTEL_EXPORTER_OTLP_TIMEOUT=2,500ms", "OTEL_EXPORTER_OTLP_HEADERS=a=b,Bearer SECRET,key=SECRET%",
	} {
		name, _, _ := strings.Cut(setting, "=")
		t.Run(name, func(t *testing.T) {
			res := testtool.Run(t, func() {
				var warnings sync.Map
				otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
					if strings.HasPrefix(err.Error(), "rangebridge: "+name+" ") {
						warnings.Store(name, true)
					}
					fmt.Println(err)
				}))
				r := &otlptest.Receiver{}
				r.Start(t)
				tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+r.Address, setting)
				if _, warned := warnings.Load(name); !warned {
					t.Error("Setup returned before its warning was out")
				}
				emit(1, 0)
				wantAccount(t, tp, r, 1, 0)
			})
			res.WantWarnings(t, name)
			wantNoExporterLog(t, res)
		})
	}
}

func TestOverriddenHeadersAreNotPrinted(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Start(t)
		tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+r.Address,
			"OTEL_EXPORTER_OTLP_HEADERS=Bearer SECRET", "OTEL_EXPORTER_OTLP_TRACES_HEADERS=key=value")
		emit(1, 0)
		wantAccount(t, tp, r, 1, 0)
		testtool.Want(t, "the header", r.Seen().Header.Values("key"), []string{"value"})
	})
}

func TestSetupLeavesTheEnvironmentAlone(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		r.Start(t)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "'"+r.Address+"'")
		// The SDK complains of this sampler from inside its constructor, which lets the handler look.
		t.Setenv("OTEL_TRACES_SAMPLER", "'always_on'")
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", `"team=ml,load=9%"`)
		before, looks := os.Environ(), 0
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {
			looks++
			if !slices.Equal(os.Environ(), before) {
				t.Error("the environment was changed during Setup")
			}
		}))
		tp := testtool.Must(otlp.Setup(t.Context()))
		if looks == 0 {
			t.Error("the handler had no chance to look")
		}
		emit(1, 0)
		wantAccount(t, tp, r, 1, 0)
		for key, value := range r.Seen().Resource {
			if strings.Contains(key, `"`) || key == "load" && !strings.HasSuffix(value, `"9%"`) {
				t.Errorf("the resource has %s = %s", key, value)
			}
		}
		testtool.WantIn(t, r.Seen().Resource["team"], `"ml"`)
	}, testtool.Env(patient))
}

func TestServiceNameBesideAResource(t *testing.T) {
	const oldSchema = "https://opentelemetry.io/schemas/1.4.0"
	team := attribute.String("team", "ml")
	for name, c := range map[string]struct {
		given         func() *resource.Resource
		option, env   string
		want, wantURL string
	}{
		"old schema": {given: func() *resource.Resource { return resource.NewWithAttributes(oldSchema, team) }, option: "svc", want: "svc", wantURL: oldSchema},
		"over the default": {given: func() *resource.Resource {
			return testtool.Must(resource.Merge(resource.Default(), resource.NewSchemaless(team)))
		}, option: "svc", want: "svc"},
		"named by the variable": {given: func() *resource.Resource { return resource.NewSchemaless(team) }, option: "svc", env: "'env'", want: "env"},
		"named by the resource": {given: func() *resource.Resource {
			return resource.NewSchemaless(team, attribute.String("service.name", "own"))
		}, env: "env", want: "own"},
	} {
		t.Run(name, func(t *testing.T) {
			testtool.Run(t, func() {
				otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { t.Error(err) }))
				r, own := &otlptest.Receiver{}, tracetest.NewSpanRecorder()
				r.Start(t)
				tp := testtool.Must(otlp.Setup(t.Context(), otlp.WithEndpoint(r.Address), otlp.WithServiceName(c.option),
					otlp.WithProviderOptions(sdktrace.WithSpanProcessor(own), sdktrace.WithResource(c.given()))))
				emit(1, 0)
				wantAccount(t, tp, r, 1, 0)
				sent := r.Seen().Resource
				testtool.WantIn(t, sent["service.name"]+sent["team"]+sent["process.pid"], `"`+c.want+`"`, `"ml"`, fmt.Sprint(os.Getpid()))

				testtool.Want(t, "spans that the user's processor saw", len(own.Started()), 1)
				seen := own.Started()[0].Resource()
				service, _ := seen.Set().Value("service.name")
				testtool.Want(t, "their service", service.AsString(), c.want)
				testtool.Want(t, "their schema", seen.SchemaURL(), cmp.Or(c.wantURL, resource.Default().SchemaURL()))
			}, testtool.Env(patient, "OTEL_SERVICE_NAME="+c.env))
		})
	}
}

func TestInstanceIDOfTheSDKIsKept(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		r.Start(t)
		tp := setUp(t, r, patient)
		emit(1, 0)
		wantAccount(t, tp, r, 1, 0)
		id, _ := resource.Default().Set().Value("service.instance.id")
		testtool.WantIn(t, r.Seen().Resource["service.instance.id"], id.AsString())
	}, testtool.Env("OTEL_GO_X_RESOURCE=true"))
}

func TestEndpointsThatNeedNoOtherSetting(t *testing.T) {
	for form, overHTTP := range map[string]bool{"dns:///%s": false, "passthrough:///%s": false, "%s/v1/traces": true, "http://%s/v1/traces": true} {
		t.Run(form, func(t *testing.T) {
			res := testtool.Run(t, func() {
				r := &otlptest.Receiver{HTTP: overHTTP, Intercept: func(req *http.Request) http.HandlerFunc {
					if overHTTP && req.URL.Path != "/v1/traces" {
						return http.NotFound
					}
					return nil
				}}
				r.Start(t)
				tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_PROTOCOL=", "OTEL_EXPORTER_OTLP_ENDPOINT="+fmt.Sprintf(form, r.Address))
				emit(3, 0)
				wantAccount(t, tp, r, 3, 0)
			})
			res.WantWarnings(t)
			wantNoExporterLog(t, res)
		})
	}
}

func TestTLSNeverFallsBackToPlaintext(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Start(t)
		// This gives a loopback address what any other bare one has by default.
		tp := setUp(t, r, patient, "OTEL_EXPORTER_OTLP_INSECURE=false")
		emit(100, 0)
		wantAccount(t, tp, r, 0, 100)
	}, "speaks plaintext, and not TLS; to send to it unencrypted, write the endpoint as http://127.0.0.1:")
}
