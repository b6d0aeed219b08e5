package flight

import (
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

const (
	pauseName = "GC pause"
	cycleKey  = attribute.Key("rangebridge.gc_cycle")
)

var ownScope = engine.Scope{Name: engine.OwnDomain}

// pause is the time for which one cycle of the collector stopped the world. The runtime gives
// the sum of the cycle's two stops, and the end of the second.
type pause struct {
	cycle      int64
	start, end time.Time
}

// recentPauses returns those of the last 256 cycles. It does not stop the world itself.
func recentPauses() []pause {
	var stats debug.GCStats
	debug.ReadGCStats(&stats)
	pauses := make([]pause, len(stats.Pause))
	for i, end := range stats.PauseEnd {
		pauses[i] = pause{stats.NumGC - int64(i), end.Add(-stats.Pause[i]), end}
	}
	return pauses
}

// pauseSpans returns a span under the root for each pause that the request overlapped.
func (r *request) pauseSpans(pauses func() []pause) (spans []keptSpan) {
	if r.isBatch {
		return nil // its members have them
	}
	r.mu.Lock()
	root := r.root
	root.detail = &r.rootDetail
	start, end := root.times(clock.Present(), root.end)
	r.mu.Unlock()
	for _, p := range pauses() {
		if p.end.After(start) && p.start.Before(end) {
			spans = append(spans, keptSpan{
				detail: detail{name: pauseName, scope: &ownScope, start: p.start, end: p.end, attributes: []attribute.KeyValue{cycleKey.Int64(p.cycle)}},
				id:     r.madeID(1<<42 + uint64(p.cycle)), above: r.spanContext(r.ids.Span),
			})
		}
	}
	return spans
}
