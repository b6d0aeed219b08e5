package otlp_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/bridge/otlp"
	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// ownExporter is a program's own. It calls then, if that is set, at each export.
type ownExporter struct {
	spans    atomic.Int64
	shutDown atomic.Bool
	then     func() error
}

func (e *ownExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	e.spans.Add(int64(len(spans)))
	if e.then != nil {
		return e.then()
	}
	return nil
}

func (e *ownExporter) Shutdown(context.Context) error {
	e.shutDown.Store(true)
	return nil
}

func setUpBeside(t *testing.T, r *otlptest.Receiver, own *ownExporter) *bridge.TracerProvider {
	r.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.Address)
	batcher := sdktrace.WithBatcher(own, sdktrace.WithBatchTimeout(time.Hour))
	return testtool.Must(otlp.Setup(t.Context(), otlp.WithProviderOptions(batcher)))
}

func TestAStuckCollectorCostsTheProgramsExporterNothing(t *testing.T) {
	for _, rules := range []string{"none", "all"} {
		t.Run(rules, func(t *testing.T) {
			testtool.Run(t, func() {
				r, own := &otlptest.Receiver{}, &ownExporter{}
				defer gate(r)()
				tp := setUpBeside(t, r, own)
				// Time runs out once the program's exporter has what it should.
				until := func(done func() bool, call func(context.Context) error) string {
					ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
					result := make(chan error)
					go func() { result <- call(ctx) }()
					testtool.Await(t, "the program's exporter", done)
					cancel()
					return fmt.Sprint(<-result)
				}
				emit(100, 0)
				testtool.WantIn(t, until(func() bool { return own.spans.Load() == 100 }, tp.ForceFlush), "spans are still waiting")
				emit(100, 0)
				testtool.WantIn(t, until(own.shutDown.Load, tp.Shutdown), "200 spans were lost")
				testtool.Want(t, "the program's spans", own.spans.Load(), 200)
			}, testtool.Env("SOT_KEEP="+rules), testtool.Env("GOGC=off")) // a pause would add a span to a kept request
		})
	}
}

func TestTheProgramsExporterCostsTheCollectorNothing(t *testing.T) {
	testtool.Run(t, func() {
		r, broken := &otlptest.Receiver{}, errors.New("broken")
		tp := setUpBeside(t, r, &ownExporter{then: func() error { return broken }})
		emit(100, 0)
		testtool.Want(t, "the flush has its error", errors.Is(tp.ForceFlush(t.Context()), broken), true)
		testtool.Want(t, "delivered", r.Seen().Count, 100)
	})
}

// endsAtOnce is a context that ends just after it is first asked.
type endsAtOnce struct {
	context.Context
	cancel func()
}

func (c endsAtOnce) Err() error {
	defer c.cancel()
	return c.Context.Err()
}

func TestSpansAreCountedIfTheSDKSkipsTheQueue(t *testing.T) {
	testtool.Run(t, func() {
		r := &otlptest.Receiver{}
		defer gate(r)()
		tp := setUpBeside(t, r, &ownExporter{})
		emit(100, 0)
		ctx, cancel := context.WithCancel(t.Context())
		testtool.WantIn(t, fmt.Sprint(tp.Shutdown(endsAtOnce{ctx, cancel})), "100 spans were lost")
	})
}
