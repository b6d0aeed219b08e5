package importer

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
)

// Tempo's default limits. Past them it drops spans that it has accepted, so only a warning
// beforehand can tell the user.
const (
	tempoTraceBytes = 5e6
	tempoLiveTraces = 10_000
	// tempoIdleSeconds is how long a trace stays live after its last span arrives.
	tempoIdleSeconds = 10
	tempoSearchSlack = 2 * time.Minute
)

// TempoWarnings returns a line for each of Tempo's limits that the plan can be seen to
// pass before anything is sent. rate is that of [Plan.Run].
func (p *Plan) TempoWarnings(rate int, now time.Time) (warnings []string) {
	if safe := p.rateForLiveTraces(); safe > 0 && (rate == 0 || rate > safe) {
		warnings = append(warnings, fmt.Sprintf("this sends over %d traces, and by default Tempo silently drops spans past that many "+
			"live ones; for Tempo use --rate %d, or send less with --trace or --min-duration", tempoLiveTraces, safe))
	}
	oldest := time.Duration(math.MaxInt64)
	for i, fate := range p.fates {
		if fate == Sent {
			oldest = min(oldest, p.report.Events[i].Start)
		}
	}
	if oldest != math.MaxInt64 && now.Sub(time.Unix(0, p.unix(oldest))) > tempoSearchSlack {
		warnings = append(warnings, "the spans are over 2 minutes old, so Tempo's search may miss them; look them up by trace id")
	}
	return warnings
}

// traces yields the trace of each event that is sent, in the order of sending.
func (p *Plan) traces() iter.Seq[[16]byte] {
	return func(yield func([16]byte) bool) {
		for i := range int32(len(p.fates)) {
			if p.fates[i] == Sent && !yield(p.traceOf(p.report.Anchor(i))) {
				return
			}
		}
	}
}

// rateForLiveTraces returns a rate that keeps the live traces within Tempo's limit,
// or 0 if any rate does.
//
// It cuts the spans into runs that each reach half the limit. A stretch no longer than
// the shortest run overlaps two runs at most, so that many spans can be live at once.
func (p *Plan) rateForLiveTraces() int {
	all, inRun := map[[16]byte]bool{}, map[[16]byte]bool{}
	shortest, length := math.MaxInt, 0
	for trace := range p.traces() {
		if len(all) <= tempoLiveTraces {
			all[trace] = true
		}
		inRun[trace] = true
		length++
		if len(inRun) == tempoLiveTraces/2 {
			shortest, length = min(shortest, length), 0
			clear(inRun)
		}
	}
	if len(all) <= tempoLiveTraces {
		return 0
	}
	return shortest / tempoIdleSeconds
}

// warnOfLargeTrace returns send, which now warns once before a trace passes Tempo's limit.
// Sizes are known only as the spans are read.
func warnOfLargeTrace(send outbox.Sender, warn func(string)) outbox.Sender {
	sent, warned := make([]int, traceBuckets), false
	return func(ctx context.Context, spans []outbox.Span) (int, error) {
		for i := 0; i < len(spans) && !warned; i++ {
			bytes := &sent[bucketOf(spans[i].Trace)]
			*bytes += spans[i].Size()
			if warned = *bytes > tempoTraceBytes; warned {
				warn(fmt.Sprintf("trace %x is about to pass 5 MB, where by default Tempo drops the rest of a trace; "+
					"for Tempo lower --max-spans, or use --min-duration", spans[i].Trace))
			}
		}
		return send(ctx, spans)
	}
}
