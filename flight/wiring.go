package flight

import (
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// spansBeforeWarning is how many of a provider's spans may miss our sampler before we warn. A sampler around
// ours may be dropping them on purpose.
const spansBeforeWarning = 100

// wiring warns of a provider that lacks the recorder's sampler or its processor. The SDK does
// not say what a provider was given, so it goes by what the first spans reach.
var wiring wiringCheck

type wiringCheck struct {
	// samplers counts those that were made, and unasked those of them that no provider has used yet.
	samplers, unasked      atomic.Int32
	anyAsked, anyProcessor atomic.Bool
	// unchecked counts the providers that are still being checked. While there are any, a sampler notes in
	// lastAsked which span it was asked about.
	unchecked atomic.Int32
	lastAsked atomic.Uint64
	warned    diag.Once
}

func (w *wiringCheck) samplerMade() {
	keep.Wired.Store(true)
	w.samplers.Add(1)
	w.unasked.Add(1)
}

func (w *wiringCheck) processorMade() {
	keep.Wired.Store(true)
	w.anyProcessor.Store(true)
}

func (w *wiringCheck) samplerAsked(s *sampler, id trace.TraceID, parent trace.Span) {
	if !s.asked.Load() && !s.asked.Swap(true) {
		w.anyAsked.Store(true)
		w.unasked.Add(-1)
		if !w.anyProcessor.Load() {
			w.warn("processor", keep.ProcessorLine)
		}
	}
	if w.unchecked.Load() > 0 {
		w.lastAsked.Store((&spanKey{id, parent.SpanContext().SpanID()}).hash())
	}
}

// spanStarted checks a provider of ours by one of its spans.
func (w *wiringCheck) spanStarted(e *engine.Event, recorded, held bool) {
	seen := &e.Owner.SpansChecked
	if seen.Load() > spansBeforeWarning {
		return
	}
	n := seen.Add(1)
	if n == 1 {
		w.unchecked.Add(1)
	}
	switch hasSampler := w.lastAsked.Load() == (&spanKey{e.IDs.Trace, e.IDs.Parent}).hash(); {
	case w.samplers.Load() == 0:
		w.warn("sampler", keep.SamplerLine)
	case recorded && !held && n == 1 && (e.IDs.Sampled || w.anyAsked.Load()):
		w.warn("processor", keep.ProcessorLine)
	case hasSampler:
	case n != spansBeforeWarning: // it is too early to tell, or another span has just ended the check
		return
	case w.unasked.Load() == 0:
		w.warn("sampler", keep.SamplerLine)
	}
	if seen.Swap(2*spansBeforeWarning) < 2*spansBeforeWarning {
		w.unchecked.Add(-1)
	}
}

func (w *wiringCheck) warn(part, line string) {
	w.warned.Warnf("a tracer provider lacks the flight recorder's %s, so its unsampled requests are not kept; give it %s", part, line)
}
