package otlp_test

import (
	"testing"

	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestScopeFilter(t *testing.T) {
	for disabled, sent := range map[string]int{"false": 2, "true": 0} {
		t.Run("disabled="+disabled, func(t *testing.T) {
			testtool.Run(t, func() {
				r := &otlptest.Receiver{}
				r.Start(t)
				keep := func(scope string) bool { return scope == "kept" }
				tp := testtool.Must(otlp.Setup(t.Context(), otlp.WithEndpoint(r.Address), otlp.WithScopeFilter(keep)))
				for _, scope := range []string{"kept", "other"} {
					_, span := tp.Tracer(scope).Start(t.Context(), scope)
					span.End()
				}
				wantAccount(t, tp, r, sent, 0)
			}, testtool.NVTX(), testtool.Env(patient, "OTEL_SDK_DISABLED="+disabled)).NVTX.WantOutline(t, "~kept")
		})
	}
}
