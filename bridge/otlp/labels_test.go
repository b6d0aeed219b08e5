package otlp_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestOurGoroutinesKeepNoLabelsOfTheRequestThatStartedThem(t *testing.T) {
	overBoth(t, func(t *testing.T, r *otlptest.Receiver) {
		r.Start(t)
		stuck := make(chan struct{})
		defer close(stuck)
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { <-stuck }))
		pprof.Do(t.Context(), pprof.Labels("range", "first request"), func(ctx context.Context) {
			tp := setUp(t, r, patient)
			emit(1, 0)
			testtool.Want(t, "flushing", tp.ForceFlush(ctx), nil)
			testtool.Must(profiler.Start())
			diag.Warnf("a warning")
		})
		testtool.Await(t, "no goroutine to have the labels", func() bool {
			var profile strings.Builder
			testtool.Want(t, "profiling", pprof.Lookup("goroutine").WriteTo(&profile, 1), nil)
			return !strings.Contains(profile.String(), "first request")
		})
	})
}
