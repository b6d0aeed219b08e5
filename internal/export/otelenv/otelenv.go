// Package otelenv reads the OTEL_* variables as the OpenTelemetry specification
// defines them, including those that the Go SDK ignores, and SOT_OUTPUT. It changes none of them.
//
// A bad value gives a warning, and the default or the usable part. It is an error only
// if going on could send spans to the wrong place, or less securely than was asked.
// No warning or error holds a header's value.
package otelenv

import (
	"errors"
	"slices"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// MaxQueue is the default and the most for OTEL_BSP_MAX_QUEUE_SIZE. The
// specification's 2,048 loses two thirds of a burst of 100,000 spans.
const MaxQueue = 1 << 18

// Settings is what the variables ask for, apart from the resource: see [Attributes].
type Settings struct {
	// Disabled means no spans at all. Only Propagators and Warnings are then set.
	Disabled    bool
	Propagators []string
	// Console says that spans go to standard output, and ConsoleOTLP that they do so as OTLP JSON.
	Console, ConsoleOTLP bool
	// Output is the file that SOT_OUTPUT names, "-" for standard output, or "". OutputOnly
	// says that it takes the place of OTLP, as no endpoint or exporter is set.
	Output     string
	OutputOnly bool
	// OTLP is nil if spans do not go to a collector.
	OTLP    *Destination
	Batch   Batch
	Sampler sdktrace.Sampler
	Limits  sdktrace.SpanLimits
	// Warnings has one entry for each variable that was ignored, wholly or in part.
	Warnings []error
}

// Batch holds the OTEL_BSP_* settings.
type Batch struct {
	QueueSize, Size int
	Delay, Timeout  time.Duration
}

// Load reads the variables. endpoint is used if none of them gives one. The error
// names each variable that must be corrected; with it, only Warnings is of use.
func Load(endpoint string) (*Settings, error) {
	var r reader
	s := &Settings{
		Disabled: r.flag(get("OTEL_SDK_DISABLED")),
		Propagators: r.list(get("OTEL_PROPAGATORS"), []string{"tracecontext", "baggage"},
			"tracecontext", "baggage", "b3", "b3multi", "jaeger", "xray", "ottrace"),
	}
	if !s.Disabled {
		r.exporters(s, endpoint)
		s.Batch, s.Sampler, s.Limits = r.batch(), r.sampler(), r.limits()
	}
	s.Warnings = r.warnings
	return s, errors.Join(r.errs...)
}

func (r *reader) exporters(s *Settings, endpoint string) {
	v := get("OTEL_TRACES_EXPORTER")
	exporters := r.list(v, []string{"otlp"}, "otlp", "otlp/stdout", "console")
	s.Output = output()
	s.OutputOnly = s.Output != "" && setting.Bare(v.value) == "" && endpoint == "" && r.otlp("ENDPOINT").value == ""
	console := slices.Contains(exporters, "console")
	s.ConsoleOTLP = slices.Contains(exporters, "otlp/stdout")
	s.Console = console || s.ConsoleOTLP
	if console && (s.ConsoleOTLP || s.Output == "-") {
		r.warn(v, "has console, but standard output is taken by OTLP JSON; using only that")
	}
	if slices.Contains(exporters, "otlp") {
		s.OTLP = r.destination(endpoint)
	}
}

func (r *reader) batch() Batch {
	return Batch{
		QueueSize: min(MaxQueue, r.number(get("OTEL_BSP_MAX_QUEUE_SIZE"), "spans", MaxQueue, 1)),
		Size:      r.number(get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), "spans", 512, 1),
		Delay:     r.milliseconds(get("OTEL_BSP_SCHEDULE_DELAY"), 5000),
		Timeout:   r.timeout(get("OTEL_BSP_EXPORT_TIMEOUT"), 30_000),
	}
}

// sampler is needed since the SDK does not show the one that it reads, which the flight recorder
// must wrap. It also samples everything if the name is in quotes, or the ratio is 1%.
func (r *reader) sampler() sdktrace.Sampler {
	name := r.choice(get("OTEL_TRACES_SAMPLER"), "parentbased_always_on", "parentbased_always_off",
		"parentbased_traceidratio", "always_on", "always_off", "traceidratio")
	root, parentBased := strings.CutPrefix(name, "parentbased_")
	sampler := sdktrace.AlwaysSample()
	switch root {
	case "always_off":
		sampler = sdktrace.NeverSample()
	case "traceidratio":
		sampler = sdktrace.TraceIDRatioBased(read(r, get("OTEL_TRACES_SAMPLER_ARG"), 1, "a ratio from 0 to 1, such as 0.1 or 10%", parseRatio))
	}
	if parentBased {
		return sdktrace.ParentBased(sampler)
	}
	return sampler
}

func parseRatio(text string) (float64, bool) {
	ratio, err := setting.Ratio(text)
	return ratio, err == nil && ratio >= 0 && ratio <= 1
}

// limits corrects the SDK's own reading, which passes over "7" or 1,000 in silence.
func (r *reader) limits() sdktrace.SpanLimits {
	limits := sdktrace.NewSpanLimits()
	correct := func(limit *int, unit string, names ...string) {
		for _, name := range names {
			*limit = r.number(get("OTEL_"+name+"_LIMIT"), unit, *limit, -1)
		}
	}
	correct(&limits.AttributeValueLengthLimit, "characters", "ATTRIBUTE_VALUE_LENGTH", "SPAN_ATTRIBUTE_VALUE_LENGTH")
	correct(&limits.AttributeCountLimit, "attributes", "ATTRIBUTE_COUNT", "SPAN_ATTRIBUTE_COUNT")
	correct(&limits.EventCountLimit, "events", "SPAN_EVENT_COUNT")
	correct(&limits.LinkCountLimit, "links", "SPAN_LINK_COUNT")
	correct(&limits.AttributePerEventCountLimit, "attributes", "EVENT_ATTRIBUTE_COUNT")
	correct(&limits.AttributePerLinkCountLimit, "attributes", "LINK_ATTRIBUTE_COUNT")
	return limits
}
