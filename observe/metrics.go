package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

const (
	scopeName     = "github.com/rangebridge/rangebridge/observe"
	histogramName = "rangebridge.range.duration"
	failedKey     = "failed"

	// maxNames caps guards' own names, and apart from them all other names. With two series
	// a name, both together stay under the 2,000 that the SDK suggests as its own limit.
	maxNames = 490
	// otherNames stands for the names past the cap.
	otherNames = "(other)"
)

// bounds are the upper bounds of the buckets, in seconds.
var bounds = []float64{
	1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4,
	1e-3, 2.5e-3, 5e-3, 1e-2, 2.5e-2, 5e-2, 0.1, 0.25, 0.5,
	1, 2.5, 5, 10, 30, 60,
}

// Metrics records the duration of every range and region, sampled or not, in the histogram
// "rangebridge.range.duration" of mp, in seconds. Its buckets go from 1 µs to a minute, unless
// a view says otherwise. A range in a sampled trace can be an exemplar.
//
// The attribute "range" is the range's last name. "failed" says that its status
// was Error, or that a panic passed through its Do or its span's deferred End.
//
// It keeps 490 guards' names and 490 other names apart. Past that, a guard's range
// counts under the guard's own name, and any other under "(other)", with one warning.
//
// Each call adds an observer, so call it once for a provider. A range that began before stop
// is still recorded when it ends. stop is never nil.
//
// mp stays yours to shut down: bridge.Exit does not flush it.
func Metrics(mp metric.MeterProvider) (stop func(), err error) {
	if mp == nil {
		return func() {}, errors.New("rangebridge: observe.Metrics was given no meter provider; the global one is otel.GetMeterProvider()")
	}
	histogram, err := mp.Meter(scopeName).Float64Histogram(histogramName,
		metric.WithUnit("s"),
		metric.WithDescription("How long each range and region took."),
		metric.WithExplicitBucketBoundaries(bounds...))
	if err != nil {
		return func() {}, fmt.Errorf("rangebridge: making the histogram %s: %w", histogramName, err)
	}
	m := &durationMeter{histogram: histogram, other: newSeries(otherNames)}
	m.guards.Cap, m.named.Cap = maxNames, maxNames
	return engine.Default.Observe(m), nil
}

// durationMeter is the observer behind [Metrics].
type durationMeter struct {
	shownRanges
	histogram metric.Float64Histogram
	// Guards have a table of their own, so that a flood of other names cannot crowd them out.
	guards, named names.Table[string, *series]
	other         *series
	full          diag.Once
}

// series holds the attributes of one name, ready to record with.
type series struct{ succeeded, failed []metric.RecordOption }

func newSeries(name string) *series {
	options := func(failed bool) []metric.RecordOption {
		set := attribute.NewSet(attribute.String(rangeKey, name), attribute.Bool(failedKey, failed))
		return []metric.RecordOption{metric.WithAttributeSet(set)}
	}
	return &series{options(false), options(true)}
}

// Begin implements [engine.Observer].
func (*durationMeter) Begin(*engine.Event, engine.State) engine.State { return engine.State{} }

// End implements [engine.Observer].
func (m *durationMeter) End(_ engine.State, e *engine.Event, outcome engine.Outcome) {
	s := m.seriesOf(cmp.Or(outcome.Renamed, e.Label).Text, e.Site.Name)
	options := s.succeeded
	if outcome.Failed {
		options = s.failed
	}
	ctx := context.Background()
	if e.IDs.Sampled {
		ids := trace.SpanContextConfig{TraceID: e.IDs.Trace, SpanID: e.IDs.Span, TraceFlags: trace.FlagsSampled}
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(ids))
	}
	m.histogram.Record(ctx, clock.Recent(outcome.End).Duration(outcome.End-e.Start).Seconds(), options...)
}

func (m *durationMeter) seriesOf(name, guard string) *series {
	if name != guard {
		if s, ok := m.find(&m.named, name); ok {
			return s
		}
	}
	if guard != "" {
		if s, ok := m.find(&m.guards, guard); ok {
			return s
		}
	}
	return m.other
}

// find reports false if the name is new and the table is full.
func (m *durationMeter) find(table *names.Table[string, *series], name string) (*series, bool) {
	if s, ok := table.Get(name); ok {
		return s, true
	}
	s, ok := table.Add(name, func() *series { return newSeries(name) })
	if !ok {
		m.full.Warnf("observe.Metrics has more than %d range names; %q and later ones count under their guard's name, "+
			"or else under %q: keep ids and counts in attributes", maxNames, name, otherNames)
	}
	return s, ok
}
