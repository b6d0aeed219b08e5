package flight

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/native/clock"
)

// The attributes of a kept request's root.
const (
	keptKey          = attribute.Key("rangebridge.kept")
	culpritKey       = attribute.Key("rangebridge.culprit")
	culpritSelfKey   = attribute.Key("rangebridge.culprit_self_ms")
	culpritUsualKey  = attribute.Key("rangebridge.culprit_usual_ms")
	droppedRangesKey = attribute.Key("rangebridge.dropped_ranges")
	droppedMemoryKey = attribute.Key("rangebridge.dropped_for_memory")
	skippedKey       = attribute.Key("rangebridge.skipped_requests")
)

const (
	keptPerSecond = 10
	keptBurst     = 100
	// maxHistories caps the names of requests that are told apart. Later ones share a history.
	maxHistories = 1000
)

// judge decides which requests are kept.
type judge struct {
	rules     Rules
	histories names.Table[string, *history]
	others    history
	allowance allowance
}

func newJudge(rules Rules) *judge {
	j := &judge{rules: rules, allowance: allowance{left: keptBurst}}
	j.histories.Cap = maxHistories
	return j
}

func (j *judge) historyOf(name string) *history {
	name = names.Prefix(name, names.MaxBytes)
	h, ok := j.histories.Get(name)
	if !ok && !j.histories.Full() {
		h, ok = j.histories.Add(strings.Clone(name), func() *history { return &history{} })
	}
	if !ok {
		return &j.others
	}
	return h
}

// decide returns nil, or the attributes that say why a request is kept. Its root has just ended.
func (j *judge) decide(r *request) []attribute.KeyValue {
	name, length, scale, batches := r.summary()
	failed, byHand := r.failed.Load(), r.byHand.Load()
	for _, b := range batches {
		failed, byHand = failed || b.batch.failed.Load(), byHand || b.batch.byHand.Load()
	}

	h, slow, reserve := (*history)(nil), "", 0.0
	if j.rules.percentile > 0 || j.rules.slowerThan > 0 {
		h = j.historyOf(name)
		threshold, learn := h.add(length, j.rules.percentile)
		switch {
		case j.rules.slowerThan > 0 && length > j.rules.slowerThan:
			slow = j.rules.slowerThan.String()
		case threshold > 0 && length > threshold:
			slow, reserve = j.rules.percentileRule(), reserveFor(length, threshold)
		case learn:
			h.learn(r.selfTimes(batches, scale))
		}
	}

	rule := slow
	switch {
	case byHand:
		rule, reserve = ruleManual, 0
	case failed && j.rules.failed:
		rule, reserve = ruleError, 0
	case j.rules.all:
		rule = cmp.Or(slow, ruleAll)
	}
	if rule == "" {
		return nil
	}
	reasons := []attribute.KeyValue{keptKey.String(rule)}
	if !j.rules.all {
		allowed, skipped := j.allowance.take(time.Now(), reserve)
		if !allowed {
			return nil
		}
		reasons = appendCount(reasons, skippedKey, skipped)
	}
	diag.Flight.KeptRequests.Add(1)
	if slow != "" && !r.wasLetGo() {
		c := h.culprit(r.selfTimes(batches, scale))
		reasons = append(reasons, culpritKey.String(c.name), culpritSelfKey.Float64(ms(c.self)), culpritUsualKey.Float64(ms(c.usual)))
	}
	return reasons
}

// reserveFor returns how much of the allowance a request past a percentile must leave. On a busy
// server such requests alone would use it all, and crowd out the ones that are far slower.
func reserveFor(length, threshold time.Duration) float64 {
	switch {
	case length < 2*threshold:
		return keptBurst / 2
	case length < 4*threshold:
		return keptBurst / 4
	default:
		return 0
	}
}

func ms(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond)) / float64(time.Millisecond)
}

func appendCount(list []attribute.KeyValue, key attribute.Key, n int) []attribute.KeyValue {
	if n == 0 {
		return list
	}
	return append(list, key.Int(n))
}

// summary returns the root's name and length, and the batches that served the request, directly or not.
func (r *request) summary() (name string, length time.Duration, scale clock.Scale, batches []served) {
	r.mu.Lock()
	scale = clock.Recent(r.root.end)
	name, length, batches = r.rootDetail.name, scale.Duration(r.root.end-r.root.start), slices.Clip(r.batches)
	if !r.rootDetail.start.IsZero() || !r.rootDetail.end.IsZero() {
		start, end := r.root.times(clock.Present(), r.root.end)
		length = end.Sub(start)
	}
	r.mu.Unlock()

	for i := 0; i < len(batches) && len(batches) < maxBatches; i++ { //nolint:intrange // the list grows in the loop
		b := batches[i].batch
		b.mu.Lock()
		for _, further := range b.batches {
			batches = append(batches, served{batch: further.batch, member: ref{index: noMember}})
		}
		b.mu.Unlock()
	}
	return name, length, scale, batches
}

func (r *request) wasLetGo() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dropped.wasLetGo
}

// explain puts the reasons for keeping a request on its root, with what the caps dropped.
func (r *request) explain(reasons []attribute.KeyValue) {
	_, _, _, batches := r.summary()
	var pastCap, forMemory int
	for _, part := range append(batches, served{batch: r}) {
		part.batch.mu.Lock()
		d := &part.batch.dropped
		pastCap, forMemory = pastCap+d.pastCapRanges, forMemory+d.memoryRanges+d.calls
		d.publish()
		part.batch.mu.Unlock()
	}
	reasons = appendCount(appendCount(reasons, droppedRangesKey, pastCap), droppedMemoryKey, forMemory)
	if r.ids.Sampled {
		r.rootSpan.SetAttributes(reasons...) // the SDK's span ends after the range
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// They go first, where the SDK's limit on attributes spares them.
	r.rootDetail.attributes = append(reasons, r.rootDetail.attributes...)
}

// allowance caps the rate of kept requests.
type allowance struct {
	mu      sync.Mutex
	left    float64
	asOf    time.Time
	skipped int
}

// take reports whether a request can be kept with reserve left over, and if so how many
// were refused since the last one.
func (a *allowance) take(now time.Time, reserve float64) (allowed bool, skipped int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.After(a.asOf) {
		a.left, a.asOf = min(keptBurst, a.left+now.Sub(a.asOf).Seconds()*keptPerSecond), now
	}
	if a.left-1 < reserve {
		a.skipped++
		diag.Flight.SkippedRequests.Add(1)
		return false, 0
	}
	a.left--
	skipped, a.skipped = a.skipped, 0
	return true, skipped
}
