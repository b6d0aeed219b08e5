package view

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/history"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// The attributes of a kept request's root. Each of the culprit's and the why's begins with their own.
const (
	keptKey     = spans.KeptKey
	snapshotKey = "rangebridge.snapshot"
	culpritKey  = "rangebridge.culprit"
	whyKey      = "rangebridge.why"
)

// outcome sorts the requests.
type outcome string

const (
	slow   outcome = "slow"
	failed outcome = "failed"
	// alone is a request with no verdict, and no other to compare it with.
	alone    outcome = "alone"
	ordinary outcome = "ordinary"
)

// tiers ranks the outcomes, the worst first.
var tiers = map[outcome]int{slow: 0, failed: 0, alone: 1, ordinary: 1}

// blame is what one process's verdict says, or what was worked out in its place.
type blame struct {
	// Part is the node whose verdict it is, and Node the culprit's, or None if that is not there.
	Part int32 `json:"part"`
	Node int32 `json:"row"`
	// Culprit is "" if there is only a why.
	Culprit    string        `json:"culprit"`
	Service    string        `json:"service"`
	Peer       string        `json:"peer"`
	Self       time.Duration `json:"self"`
	UsualSelf  time.Duration `json:"usualSelf"`
	Calls      int           `json:"calls"`
	UsualCalls float64       `json:"usualCalls"`
	Why        string        `json:"why"`
	WhyAt      string        `json:"whyAt"`
	WhyFor     time.Duration `json:"whyFor"`
	WorkedOut  bool          `json:"workedOut"`
}

func (b *blame) lost() time.Duration {
	if b.Culprit == "" {
		return b.WhyFor
	}
	return max(0, b.Self-b.UsualSelf)
}

// verdict is what the page says of a request.
type verdict struct {
	outcome outcome
	// chain leads from the top's culprit, through those of the parts under it, to the last.
	chain []blame
	// lost is the time beyond what is usual. If that is not known it is the whole length, and atMost is set.
	lost   time.Duration
	atMost bool
	// failure is the innermost node that failed, or None. contained says that the top itself did not.
	failure   int32
	contained bool
	// crashed says that the failure is a node whose process died.
	crashed bool
}

// failureCosts is the lost time that a failure is ranked as.
const failureCosts = time.Second

// harm ranks the requests of one tier.
func (v *verdict) harm() time.Duration {
	if v.failure != profile.None {
		return v.lost + failureCosts
	}
	return v.lost
}

// hearing is one request while its verdict is found.
type hearing struct {
	nodes []node
	usual *usual
	// analysis is nil until it is needed.
	analysis *culprit.Analysis
}

func (h *hearing) analyze() *culprit.Analysis {
	if h.analysis == nil {
		h.analysis = h.usual.analyze(h.nodes)
	}
	return h.analysis
}

func (h *hearing) onPath(node int) bool { return !h.nodes[node].stray && h.analyze().OnPath(node) }

// judge takes the recorder's word where there is one.
func (h *hearing) judge() verdict {
	top := h.nodes[0]
	rule, length := top.Detail.Get(keptKey), top.Length()
	if rule == keep.RuleCrash {
		return verdict{outcome: failed, failure: h.diedIn(), crashed: true}
	}
	keptForTime := !slices.Contains([]string{"", keep.RuleAll, keep.RuleManual, keep.RuleError}, rule)
	v := verdict{outcome: ordinary, chain: h.statedChain(), failure: h.diedIn()}
	if v.crashed = v.failure != profile.None; !v.crashed {
		v.failure = h.failure()
	}
	v.contained = v.failure != profile.None && !top.Is(profile.Failed)
	if len(v.chain) == 0 && !keptForTime && (h.usual.count > 0 || v.failure == profile.None) {
		v.chain = h.workOut()
	} else if len(v.chain) > 0 {
		v.chain = append(v.chain, h.workOutCallee(v.chain[len(v.chain)-1])...)
	}
	switch unknown := h.usual.count == 0; {
	case len(v.chain) > 0 && (!unknown || !v.chain[0].WorkedOut) && v.chain[0].lost() > 0:
		v.outcome, v.lost = slow, min(length, v.chain[0].lost())
	case keptForTime && unknown:
		v.outcome, v.lost, v.atMost = slow, length, true
	case keptForTime || h.usual.isSlow(length):
		v.outcome, v.lost = slow, max(0, length-h.usual.median)
	case v.failure != profile.None:
		v.outcome = failed
	case unknown:
		v.outcome = alone
	}
	// A slight delay must not take a failure away from the others like it.
	if v.failure != profile.None && v.lost < history.ShortestStall && !top.Clipped {
		v.outcome = failed
	}
	return v
}

// workOut finds the culprit of a request that has no verdict, as the recorder would have.
func (h *hearing) workOut() []blame {
	var found culprit.Finding
	var ok bool
	switch length := h.nodes[0].Length(); {
	case h.usual.count == 0 && len(h.nodes) > 1 || h.usual.isSlow(length):
		found, ok = h.analyze().OfRequest(h.usual.history.Length())
	case length > history.ShortestStall && h.usual.count > 0:
		found, ok = h.analyze().OfStalls(culprit.Always)
	}
	if !ok {
		return nil
	}
	n := h.nodes[found.Range]
	return []blame{{
		Node: int32(found.Range), Culprit: n.Guard, Service: n.Service, Peer: peerOf(n.Range), WorkedOut: true,
		Self: found.Self, UsualSelf: found.UsualSelf, Calls: found.Calls, UsualCalls: found.UsualCalls,
	}}
}

// workOutCallee goes on from a stated culprit that waited for another service, which named none.
func (h *hearing) workOutCallee(last blame) []blame {
	if last.Node == profile.None || !h.nodes[last.Node].Is(profile.Client) || h.usual.count == 0 {
		return nil
	}
	return slices.DeleteFunc(h.workOut(), func(b blame) bool {
		return b.Service == last.Service || !h.inside(last.Node)[b.Node] || 2*b.lost() < last.lost()
	})
}

// statedChain follows the verdicts down. Each must lie on the critical path, under the culprit
// before it, and explain half of what that lost.
func (h *hearing) statedChain() (chain []blame) {
	var parts []blame
	for i, n := range h.nodes {
		// The native part of a Go request has a culprit, though it is the Go program that kept it.
		if n.Detail.Get(culpritKey) != "" || n.Is(profile.Kept) && n.Detail.Get(whyKey) != "" {
			parts = append(parts, stated(n, int32(i)))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	under, lost := int32(0), h.nodes[0].Length()-h.usual.median
	if parts[0].Part == 0 {
		chain = append(chain, h.locate(parts[0]))
		under, lost = chain[0].Node, h.delay(&chain[0])
	} else if h.usual.count > 0 && !h.usual.isSlow(h.nodes[0].Length()) {
		lost = 0 // the callee had a stall, which need not have made the whole request slow
	}
	const longestChain = 32
	for under != profile.None && len(parts) > len(chain) && len(chain) < longestChain {
		inside := h.inside(under)
		next := slices.IndexFunc(parts, func(b blame) bool {
			// A part that is still open has gone on losing time since its snapshot.
			since := h.nodes[b.Part].until - h.nodes[b.Part].End
			return b.Part != under && inside[b.Part] && h.onPath(int(b.Part)) && 2*(b.lost()+since) >= lost
		})
		if next < 0 {
			break
		}
		b := h.locate(parts[next])
		chain, under, lost = append(chain, b), b.Node, h.delay(&b)
	}
	return chain
}

// delay returns the most that a culprit can have delayed its part by. Its figures add up calls that ran side by side.
func (h *hearing) delay(b *blame) time.Duration { return min(b.lost(), h.nodes[b.Part].Length()) }

// stated reads the verdict in a node's attributes.
func stated(n node, part int32) blame {
	number := func(key string) float64 {
		const largest = 1e12 // of milliseconds, over thirty years
		value, _ := strconv.ParseFloat(n.Detail.Get(key), 64)
		if value > 0 && value < largest {
			return value
		}
		return 0
	}
	ms := func(key string) time.Duration { return time.Duration(number(key) * float64(time.Millisecond)) }
	return blame{
		Part: part, Node: profile.None, Culprit: n.Detail.Get(culpritKey), Service: n.Service, Peer: n.Detail.Get(culpritKey + "_peer"),
		Self: ms(culpritKey + "_self_ms"), UsualSelf: ms(culpritKey + "_usual_ms"),
		Calls: max(1, int(number(culpritKey+"_calls"))), UsualCalls: number(culpritKey + "_usual_calls"),
		Why: n.Detail.Get(whyKey), WhyAt: n.Detail.Get(whyKey + "_at"), WhyFor: ms(whyKey + "_ms"),
	}
}

// locate finds a stated culprit among the nodes.
func (h *hearing) locate(b blame) blame {
	var id [8]byte
	if b.Culprit != "" && payload.DecodeID(id[:], h.nodes[b.Part].Detail.Get(culpritKey+"_span_id")) {
		b.Node = int32(slices.IndexFunc(h.nodes, func(n node) bool { return n.IDs.Span == id && !n.IDs.Borrowed }))
	}
	if b.Node != profile.None {
		b.Service = cmp.Or(h.nodes[b.Node].Service, b.Service)
	}
	return b
}

// inside reports, for each node, whether it is that one or lies under it.
func (h *hearing) inside(outer int32) []bool {
	inside := make([]bool, len(h.nodes))
	inside[outer] = true
	for i := outer + 1; int(i) < len(inside); i++ {
		inside[i] = inside[h.nodes[i].above]
	}
	return inside
}
