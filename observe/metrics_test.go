package observe

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// The real SDK and exporter are tested in the integration module, which may depend on them.

type fakeProvider struct {
	noop.MeterProvider
	meter fakeMeter
}

func (p fakeProvider) Meter(string, ...metric.MeterOption) metric.Meter { return p.meter }

type fakeMeter struct {
	noop.Meter
	histogram *fakeHistogram
	err       error
}

func (m fakeMeter) Float64Histogram(string, ...metric.Float64HistogramOption) (metric.Float64Histogram, error) {
	return m.histogram, m.err
}

// fakeHistogram files each value under its name, followed by "!" if it failed.
type fakeHistogram struct {
	noop.Float64Histogram
	counts  map[string]int
	seconds map[string]float64
	spans   map[string]trace.SpanID
}

func (h *fakeHistogram) Record(ctx context.Context, seconds float64, opts ...metric.RecordOption) {
	set := metric.NewRecordConfig(opts).Attributes()
	name, _ := set.Value(rangeKey)
	key := name.AsString()
	if failed, _ := set.Value(failedKey); failed.AsBool() {
		key += "!"
	}
	h.counts[key]++
	h.seconds[key], h.spans[key] = seconds, trace.SpanContextFromContext(ctx).SpanID()
}

func measure(t *testing.T) *fakeHistogram {
	h := &fakeHistogram{counts: map[string]int{}, seconds: map[string]float64{}, spans: map[string]trace.SpanID{}}
	t.Cleanup(testtool.Must(Metrics(fakeProvider{meter: fakeMeter{histogram: h}})))
	return h
}

func TestMetricsCountEveryKindOfRangeUnsampled(t *testing.T) {
	p, h := newProgram(t, sdktrace.NeverSample()), measure(t)
	ctx, root := p.Start(t.Context(), "span")
	for _, err := range []error{nil, nil, errors.New("no")} {
		_ = p.guard("guard").Do(ctx, func(context.Context) error { return err })
		_ = p.fine("fine").Do(ctx, func(context.Context) error { return err })
	}
	func() {
		defer func() { _ = recover() }()
		_, span := p.Start(ctx, "panic")
		defer span.End()
		panic("no")
	}()
	_, past := p.Start(ctx, "past", trace.WithTimestamp(time.Now().Add(-time.Hour)))
	past.End()
	region := p.fine("region").Region(ctx)
	region.End()
	region.End()
	root.End()
	testtool.Want(t, "counts", h.counts, map[string]int{"span": 1, "guard": 2, "guard!": 1, "fine": 2, "fine!": 1, "panic!": 1, "region": 1})
	testtool.Want(t, "an unsampled exemplar", h.spans["span"], trace.SpanID{})
}

func TestMetricsGiveSecondsAndTheSampledSpan(t *testing.T) {
	p, h := newProgram(t, sdktrace.AlwaysSample()), measure(t)
	ctx, root := p.Start(t.Context(), "span")
	defer root.End()
	began := time.Now()
	region := p.fine("region").Region(ctx)
	time.Sleep(10 * time.Millisecond)
	region.End()
	if got, most := h.seconds["region"], time.Since(began).Seconds(); got < 0.009 || got > 1.1*most {
		t.Errorf("a sleep of 10 ms took %v s, within %v s", got, most)
	}
	testtool.Want(t, "the exemplar", h.spans["region"], root.SpanContext().SpanID())
}

func TestMetricsCapNamesAndLoseNoRange(t *testing.T) {
	testtool.Run(t, func() {
		p, h := newProgram(t, sdktrace.NeverSample()), measure(t)
		for i := range maxNames + 7 {
			_, span := p.Start(t.Context(), fmt.Sprint("GET /user/", i))
			span.End()
		}
		_, span := p.guard("layer").StartNamed(t.Context(), func() string { return "layer 3" })
		span.End()
		p.guard("late").Region(t.Context()).End()
		testtool.Want(t, "series", len(h.counts), maxNames+3)
		testtool.Want(t, "past the cap", []int{h.counts[otherNames], h.counts["layer"], h.counts["late"]}, []int{7, 1, 1})
	}).WantWarnings(t, "more than 490 range names")
}

func TestMetricsThatCannotStart(t *testing.T) {
	for why, mp := range map[string]metric.MeterProvider{"no meter provider": nil, "refused": fakeProvider{meter: fakeMeter{err: errors.New("refused")}}} {
		stop, err := Metrics(mp)
		testtool.WantIn(t, fmt.Sprint(err), why)
		testtool.Want(t, "somebody listens", engine.Default.Wants(&engine.Site{}), false)
		stop()
	}
}

func TestStoppedObserversLeaveTheEngineIdle(t *testing.T) {
	stops := []func(){testtool.Must(Metrics(noop.NewMeterProvider())), ProfileLabels(), ProfileLabels(), GoTrace(), GoTrace()}
	for _, stop := range stops {
		testtool.Want(t, "somebody listens", engine.Default.Wants(&engine.Site{}), true)
		stop()
		stop()
	}
	testtool.Want(t, "somebody still listens", engine.Default.Wants(&engine.Site{}), false)
}

func TestARenamedSpanCountsUnderItsLastName(t *testing.T) {
	h, p := measure(t), newProgram(t, sdktrace.NeverSample())
	for _, route := range []string{"GET /a", "GET /b", "GET /a"} {
		ctx, span := p.Start(t.Context(), "GET")
		_, fine := p.fine("step").Start(ctx)
		fine.SetName("decode")
		fine.End()
		span.SetName("GET /")
		span.SetName(route)
		span.End()
		span.SetName("too late")
	}
	testtool.Want(t, "counts", h.counts, map[string]int{"GET /a": 2, "GET /b": 1, "decode": 3})
}

func TestNewNamesAreCapped(t *testing.T) {
	testtool.Run(t, func() {
		h, p := measure(t), newProgram(t, sdktrace.NeverSample())
		for i := range maxNames + 7 {
			_, span := p.Start(t.Context(), "GET")
			span.SetName(fmt.Sprint("GET /", i))
			span.End()
		}
		testtool.Want(t, "series, and calls past the cap", []int{len(h.counts), h.counts[otherNames]}, []int{maxNames + 1, 7})
	}).WantWarnings(t, "more than 490")
}
