package keep

import (
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/keep/culprit"
	"github.com/rangebridge/rangebridge/internal/base/keep/history"
	"github.com/rangebridge/rangebridge/internal/base/keep/rate"
	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// Judge decides which requests are kept. Any goroutine may use it. It reads no clock: now is an
// offset from a moment that the caller chooses.
type Judge struct {
	rules     Rules
	histories histories

	granting sync.Mutex
	// What callers ask for comes from outside, so it has a limiter to itself.
	limiter, forCallers rate.Limiter
	skipped             int
}

// NewJudge returns a Judge that knows of no request yet.
func NewJudge(rules Rules) *Judge {
	return &Judge{rules: rules, histories: histories{percentile: rules.percentile}}
}

// Rules returns what j was made with.
func (j *Judge) Rules() Rules { return j.rules }

// Request is a request as it stands. Its times are offsets from the start of its root.
type Request struct {
	// FirstName is what the root was called at its start.
	Name, FirstName string
	Length          time.Duration
	// MarkedAt is when it first failed or was asked for by hand.
	Failed, ByHand bool
	MarkedAt       time.Duration
	// ActiveAt is about when a range last began in it.
	ActiveAt time.Duration
	// Trace is its trace's id, and Caller what its caller allowed it. GaveUp says that the caller had
	// stopped waiting, after a long time, when it ended.
	Trace  [16]byte
	Caller Allowance
	GaveUp bool
	// Watch is what [Judge.Look] has made of it. It is zero if it was never looked at.
	Watch  Watch
	Ranges Ranges
}

// Ranges copies a request, which the judge asks for only when it has to.
type Ranges interface {
	// Flatten may leave out what is under a range shorter than that.
	Flatten(shortest time.Duration) *tree.Flat
}

// hearing is one request before the judge.
type hearing struct {
	*Judge
	*Request
	now     time.Duration
	history *namedHistory
	// threshold is the percentile of its name, or 0.
	threshold time.Duration
	analysis  *culprit.Analysis
	// abandoned is GaveUp, unless that is how requests of its name usually end, as streams do.
	abandoned bool
}

func (h *hearing) analyze() *culprit.Analysis {
	if h.analysis == nil {
		h.analysis = culprit.Analyze(h.Ranges.Flatten(0), h.history.usual)
	}
	return h.analysis
}

// slowRule returns the rule by which the request is slow as a whole, if any, and since when.
func (h *hearing) slowRule() (rule string, since time.Duration) {
	byPercentile := h.rules.percentile > 0 && h.threshold > 0 && h.Length > h.threshold
	switch limit := h.rules.slowerThan; {
	case limit > 0 && h.Length > limit && byPercentile:
		return limit.String(), min(limit, h.threshold)
	case limit > 0 && h.Length > limit:
		return limit.String(), limit
	case byPercentile:
		return h.rules.percentileRule(), h.threshold
	default:
		return "", 0
	}
}

// firstStall returns when the first stall after since became one.
func (h *hearing) firstStall(since time.Duration) (at time.Duration, found bool) {
	switch {
	case !h.rules.stall || h.Length <= history.ShortestStall:
		return 0, false
	case h.analysis != nil:
		return h.analysis.FirstStall(since)
	default:
		return culprit.Analyze(h.Ranges.Flatten(history.ShortestStall), h.history.usual).FirstStall(since)
	}
}

// ruleFor returns the first rule that applies, given those about time.
func (h *hearing) ruleFor(slow string, stalled bool) string {
	switch {
	case h.ByHand:
		return RuleManual
	case h.Failed && h.rules.failed:
		return RuleError
	case slow != "":
		return slow
	case stalled:
		return RuleStall
	case h.rules.all:
		return RuleAll
	case h.overshoot() > 0:
		return RuleCaller
	default:
		return ""
	}
}

// Decide judges a request whose root has just ended, and learns from it.
func (j *Judge) Decide(now time.Duration, r *Request) Verdict {
	h := hearing{Judge: j, Request: r, now: now, history: j.histories.of(now, r.Name)}
	h.history.Lock()
	h.threshold, h.history.usedAt = h.history.Threshold(), now
	learn := h.history.Add(now, r.Length) && j.rules.Timed()
	h.history.ended++
	if r.GaveUp {
		h.history.gaveUp++
		h.abandoned = 2*h.history.gaveUp < h.history.ended
	}
	h.history.Unlock()
	if learn {
		h.analyze()
	}

	slow, _ := h.slowRule()
	_, stalled := h.firstStall(culprit.Always)
	v := h.grant(Verdict{Rule: h.ruleFor(slow, stalled)}, stalled)
	h.blame(&v, slow != "", stalled, culprit.Always)

	if learn {
		h.learnInto(h.history, slow != "" || stalled)
	}
	// Middleware names a root only once it has the route, and a request that hangs is looked up before then.
	if r.FirstName != r.Name && j.rules.Timed() {
		first := j.histories.of(now, r.FirstName)
		first.Lock()
		first.usedAt, learn = now, first.Add(now, r.Length)
		first.Unlock()
		if learn {
			h.learnInto(first, slow != "" || stalled)
		}
	}
	return v
}

func (h *hearing) learnInto(into *namedHistory, slow bool) {
	totals := h.analyze().Totals
	into.Lock()
	defer into.Unlock()
	into.Learn(h.now, h.Length, slow, totals)
}

// blame adds the time lost, and the culprit, to a verdict that sends something. Only stalls after since count.
func (h *hearing) blame(v *Verdict, slow, stalled bool, since time.Duration) {
	if v.Rule == "" {
		return
	}
	var found culprit.Finding
	var ok bool
	switch {
	case slow:
		h.history.Lock()
		usual := h.history.Length()
		h.history.Unlock()
		found, ok = h.analyze().OfRequest(usual)
		v.Lost, v.Window.To = h.Length-usual, h.Length
	case stalled:
		found, ok = h.analyze().OfStalls(since)
		v.Lost, v.Window.From, v.Window.To = h.analyze().Stalled(since)
	case h.overshoot() > 0 && h.Length > -h.Caller.Left: // or more was lost before it began
		// Its name's usual length may be that of slower callers, so the culprit must explain half of it all.
		found, ok = h.analyze().OfRequest(0)
		v.Lost, v.Window.To = h.Length, h.Length
	}
	if ok {
		v.Culprit = &found
	}
}

// grant returns v if the rate allows it, and counts the request as kept or as skipped, once each at most.
func (h *hearing) grant(v Verdict, stalled bool) Verdict {
	if v.Rule == "" {
		return v
	}
	claim := rate.Claim{Kind: rate.Kind{Rule: v.Rule, Name: h.history.name}, Length: h.Length, Snapshot: v.Snapshot > 0, Trace: h.Trace}
	switch {
	case h.rules.percentile == 0 || v.Rule != h.rules.percentileRule():
	case stalled: // it is no routine case, however near the percentile has come
		claim.Rule = RuleStall
	default:
		claim.Threshold = h.threshold
	}
	// Names that are met once, as a scanner's are, have one share between them.
	h.history.Lock()
	if h.history.Seen <= 1 && !claim.Snapshot {
		claim.Name = 0
	}
	h.history.Unlock()

	h.granting.Lock()
	defer h.granting.Unlock()
	w := &h.Watch
	granted := h.rules.all && !claim.Snapshot || v.Rule != RuleCaller && h.limiter.Grant(h.now, claim)
	// This is asked even if the other has granted it, so that it sees what the caller does, and chooses alike.
	if over := h.overshoot(); over > 0 {
		claim = rate.Claim{Length: over, Snapshot: claim.Snapshot, Trace: h.Trace}
		if h.forCallers.Grant(h.now, claim) && !granted {
			granted, v.Rule = true, RuleCaller
		}
	}
	if !granted {
		if !w.countedSkipped {
			w.countedSkipped = true
			h.skipped++
			diag.Flight.SkippedRequests.Add(1)
		}
		return Verdict{}
	}
	if !claim.Snapshot {
		diag.Flight.KeptRequests.Add(1)
	}
	v.skipped, h.skipped = h.skipped, 0
	return v
}
