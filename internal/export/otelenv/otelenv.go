// Package otelenv reads the OTEL_* variables as the OpenTelemetry specification
// defines them, including those that the Go SDK ignores.
package otelenv

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxQueue is the default and the most for OTEL_BSP_MAX_QUEUE_SIZE. The
// specification's 2,048 loses two thirds of a burst of 100,000 spans.
const MaxQueue = 1 << 18

// Settings is what the variables ask for.
type Settings struct {
	// Disabled means no spans at all. Only Propagators is then set.
	Disabled    bool
	Propagators []string
	Console     bool
	// OTLP is nil if spans do not go to a collector.
	OTLP  *Destination
	Batch Batch

	mended map[string]string
}

// Batch holds the OTEL_BSP_* settings.
type Batch struct {
	QueueSize, Size int
	Delay, Timeout  time.Duration
}

// Load reads the variables. endpoint is used if none of them gives one. The error
// names each bad variable, and holds no header's value.
func Load(endpoint string) (*Settings, error) {
	r := &reader{mended: map[string]string{}}
	s := &Settings{
		Disabled: r.flag(r.get("OTEL_SDK_DISABLED")),
		Propagators: r.list(r.get("OTEL_PROPAGATORS"), "tracecontext,baggage",
			"tracecontext", "baggage", "b3", "b3multi", "jaeger", "xray", "ottrace"),
		mended: r.mended,
	}
	if s.Disabled {
		return s, r.err()
	}
	exporters := r.list(r.get("OTEL_TRACES_EXPORTER"), "otlp", "otlp", "console")
	s.Console = slices.Contains(exporters, "console")
	if slices.Contains(exporters, "otlp") {
		s.OTLP = r.destination(endpoint)
	}
	s.Batch = r.batch()
	r.checkSampler()
	r.checkLimits()
	r.get("OTEL_SERVICE_NAME")
	r.get("OTEL_RESOURCE_ATTRIBUTES")
	return s, r.err()
}

func (r *reader) batch() Batch {
	b := Batch{
		QueueSize: min(MaxQueue, r.number(r.get("OTEL_BSP_MAX_QUEUE_SIZE"), MaxQueue, 1)),
		Size:      r.number(r.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 512, 1),
		Timeout:   r.timeout(r.get("OTEL_BSP_EXPORT_TIMEOUT"), 30_000),
	}
	// A delay of 0 would make the SDK's batcher spin.
	b.Delay = time.Duration(max(1, r.number(r.get("OTEL_BSP_SCHEDULE_DELAY"), 5000, 0))) * time.Millisecond
	b.Size = min(b.Size, b.QueueSize)
	return b
}

// The SDK obeys the variables below, but goes on with a default if one is bad.

func (r *reader) checkSampler() {
	v := r.get("OTEL_TRACES_SAMPLER")
	name := r.choice(v, "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio",
		"always_on", "always_off", "traceidratio")
	r.mend(v, name)
	arg := r.get("OTEL_TRACES_SAMPLER_ARG")
	if !strings.HasSuffix(name, "ratio") {
		return
	}
	if arg.value == "" {
		r.mend(arg, "1")
	} else if ratio, err := strconv.ParseFloat(arg.value, 64); err != nil || !(ratio >= 0 && ratio <= 1) {
		r.fail(arg, "is %.60q; use a ratio from 0 to 1, such as 0.1", arg.value)
	}
}

func (r *reader) checkLimits() {
	for _, limit := range []string{
		"ATTRIBUTE_COUNT", "ATTRIBUTE_VALUE_LENGTH", "SPAN_ATTRIBUTE_COUNT", "SPAN_ATTRIBUTE_VALUE_LENGTH",
		"SPAN_EVENT_COUNT", "SPAN_LINK_COUNT", "EVENT_ATTRIBUTE_COUNT", "LINK_ATTRIBUTE_COUNT",
	} {
		r.number(r.get("OTEL_"+limit+"_LIMIT"), 0, -1)
	}
}
