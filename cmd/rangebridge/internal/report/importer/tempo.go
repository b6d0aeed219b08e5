package importer

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
)

// Tempo's default limits. The rate and the burst are those of Tempo 2, which are the lower.
// Past some limits it drops spans that it has accepted, so only a warning beforehand can tell the user.
const (
	tempoBytesPerSecond = 15e6
	tempoBurstBytes     = 20e6
	tempoTraceBytes     = 5e6
	tempoLiveTraces     = 10_000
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

// tempoMeter warns before a request passes a limit on bytes, once for each limit.
// Sizes are known only as the spans are read.
type tempoMeter struct {
	warn func(string)
	// traceBytes is what has been sent of the traces in each bucket.
	traceBytes []int
	// backlog is the part of the burst that was in use at the time of the last request.
	backlog                    float64
	last                       time.Time
	warnedOfSize, warnedOfRate bool
}

func newTempoMeter(warn func(string)) *tempoMeter {
	return &tempoMeter{warn: warn, traceBytes: make([]int, traceBuckets)}
}

// add counts a request that is about to be sent.
func (m *tempoMeter) add(spans []outbox.Span, now time.Time) {
	bytes := 0
	for i := range spans {
		size, total := spans[i].Size(), &m.traceBytes[bucketOf(spans[i].Trace)]
		bytes += size
		*total += size
		if *total > tempoTraceBytes && !m.warnedOfSize {
			m.warnedOfSize = true
			m.warn(fmt.Sprintf("trace %x is about to pass 5 MB, where by default Tempo drops the rest of a trace; "+
				"for Tempo lower --max-spans, or use --min-duration", spans[i].Trace))
		}
	}
	m.backlog = max(0, m.backlog-now.Sub(m.last).Seconds()*tempoBytesPerSecond) + float64(bytes)
	m.last = now
	if m.backlog > tempoBurstBytes && !m.warnedOfRate {
		m.warnedOfRate = true
		m.warn(fmt.Sprintf("this is about to pass 15 MB a second, where by default Tempo 2 refuses spans, other senders' too; "+
			"for Tempo use --rate %d", int(tempoBytesPerSecond/2*float64(len(spans))/float64(bytes))))
	}
}

// before returns a outbox.Sender that counts each request, and then gives it to send.
func (m *tempoMeter) before(send outbox.Sender) outbox.Sender {
	return func(ctx context.Context, spans []outbox.Span) (int, error) {
		m.add(spans, time.Now())
		return send(ctx, spans)
	}
}
