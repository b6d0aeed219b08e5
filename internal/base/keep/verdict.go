package keep

import (
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The attributes of a kept request's root.
const (
	keptKey              = attribute.Key("rangebridge.kept")
	snapshotKey          = attribute.Key("rangebridge.snapshot")
	skippedKey           = attribute.Key("rangebridge.skipped_requests")
	culpritKey           = attribute.Key("rangebridge.culprit")
	culpritSelfKey       = attribute.Key("rangebridge.culprit_self_ms")
	culpritUsualKey      = attribute.Key("rangebridge.culprit_usual_ms")
	culpritSpanKey       = attribute.Key("rangebridge.culprit_span_id")
	culpritCallsKey      = attribute.Key("rangebridge.culprit_calls")
	culpritUsualCallsKey = attribute.Key("rangebridge.culprit_usual_calls")
	culpritPeerKey       = attribute.Key("rangebridge.culprit_peer")
	whyForKey            = attribute.Key("rangebridge.why_ms")
)

// The marks of other spans.
var (
	// Unfinished marks a span that was still open when it was sent.
	Unfinished = attribute.Bool("rangebridge.unfinished", true)
	// Unsampled marks a span that is sent only because it was kept.
	Unsampled = attribute.Bool("rangebridge.unsampled", true)
)

// RuleCrash is the reason on the outermost Go span that a dead process left open. Only "rangebridge run" gives it.
const RuleCrash = "crash"

// SnapshotOf marks a span of a snapshot with the id of the span that it copies, which callees know it by.
func SnapshotOf(original trace.SpanID) attribute.KeyValue {
	return attribute.String("rangebridge.snapshot_of", original.String())
}

// Verdict says whether a request is sent, and why.
type Verdict struct {
	// Rule is empty if it is not sent.
	Rule string
	// Snapshot is the number of the snapshot to send, from 1, or 0 for the request itself.
	Snapshot int
	// Culprit is nil if there is none. Its index is into the last copy that [Request.Ranges] made.
	Culprit *culprit.Finding
	// Lost is how much longer than usual it took, somewhere in Window. It is 0 unless it is slow or has stalled.
	Lost   time.Duration
	Window why.Stretch
	why    why.Answer
	// skipped counts the requests that the rate refused since the last one that was sent.
	skipped int
}

// SetWhy adds an answer. One that blames the whole process takes the place of the culprit.
func (v *Verdict) SetWhy(a why.Answer) {
	if v.why = a; a.Cause.IsProcessWide() || a.Doubtful {
		v.Culprit = nil
	}
}

// Reasons returns the attributes of the root, apart from the line and those of [Verdict.Blame].
func (v *Verdict) Reasons() []attribute.KeyValue {
	reasons := []attribute.KeyValue{keptKey.String(v.Rule)}
	if v.Snapshot > 0 {
		reasons = append(reasons, snapshotKey.Int(v.Snapshot))
	}
	if v.why.Cause != "" {
		reasons = append(reasons, why.CauseKey.String(string(v.why.Cause)), whyForKey.Float64(ms(v.why.For)))
	}
	if v.skipped > 0 {
		reasons = append(reasons, skippedKey.Int(v.skipped))
	}
	return reasons
}

// Blame returns the attributes that describe the culprit, which is sent with that key and id.
func (v *Verdict) Blame(key tree.Key, id trace.SpanID) []attribute.KeyValue {
	c := v.Culprit
	list := []attribute.KeyValue{
		culpritKey.String(names.Clean(key.Name)), culpritSelfKey.Float64(ms(c.Self)), culpritUsualKey.Float64(ms(c.UsualSelf)),
		culpritSpanKey.String(id.String()), culpritCallsKey.Int(c.Calls),
	}
	if c.UsualCalls > 0 {
		list = append(list, culpritUsualCallsKey.Float64(math.Round(c.UsualCalls*100)/100))
	}
	if key.Peer != "" {
		list = append(list, culpritPeerKey.String(names.Clean(key.Peer)))
	}
	return list
}

func ms(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond)) / float64(time.Millisecond)
}
