package keep

import (
	"cmp"
	"hash/maphash"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	// RuleCaller is the reason for keeping a request that made its caller's slow.
	RuleCaller = "caller"

	stateKey     = "rb"
	stateVersion = "1:"
	// longestAllowance bounds a value either way.
	longestAllowance = 24 * time.Hour
	// A trace state may be cut past these sizes, and others' entries must not pay for ours.
	maxStateEntries = 32
	maxStateBytes   = 512
)

// Allowance is how long a call may take before its caller's request is slow. It is negative if that
// is slow already. The zero Allowance sets no limit.
type Allowance struct {
	Left  time.Duration
	Given bool
}

// AllowanceIn returns the one in a caller's trace state. A value that it cannot read is none.
func AllowanceIn(state trace.TraceState) Allowance {
	digits, known := strings.CutPrefix(state.Get(stateKey), stateVersion)
	if !known {
		return Allowance{}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if limit := longestAllowance.Microseconds(); err != nil || n > limit || n < -limit {
		return Allowance{}
	}
	return Allowance{time.Duration(n) * time.Microsecond, true}
}

// AtMost returns the lower of a and left.
func (a Allowance) AtMost(left time.Duration) Allowance {
	if a.Given && a.Left < left {
		return a
	}
	return Allowance{left, true}
}

// WithDeadline returns a for a call that is given up after that long. The callee then stops a
// little short of it, and must still find that it was too slow.
func (a Allowance) WithDeadline(in time.Duration) Allowance { return a.AtMost(max(0, in/4*3)) }

// Into returns state with a in place of any earlier one.
func (a Allowance) Into(state trace.TraceState) trace.TraceState {
	if !a.Given || a.Left > longestAllowance {
		return withoutAllowance(state)
	}
	alone := stateWithOnly(twoDigits(max(a.Left, -longestAllowance).Microseconds()))
	if state.Len() == 0 || state.Len() == 1 && state.Get(stateKey) != "" {
		return alone
	}
	value := alone.Get(stateKey)
	entries, bytes := 1, len(stateKey)+1+len(value)
	state.Walk(func(key, value string) bool {
		if key != stateKey {
			entries, bytes = entries+1, bytes+len(key)+len(value)+2
		}
		return true
	})
	if entries > maxStateEntries || bytes > maxStateBytes {
		return withoutAllowance(state)
	}
	state, _ = state.Insert(stateKey, value)
	return state
}

// madeStates saves most calls from making a state. A value may take the place of another.
var madeStates [1 << 9]atomic.Pointer[madeState]

type madeState struct {
	micros int64
	state  trace.TraceState
}

func stateWithOnly(micros int64) trace.TraceState {
	slot := &madeStates[uint64(micros)*0x9e3779b97f4a7c15>>(64-9)]
	made := slot.Load()
	if made == nil || made.micros != micros {
		made = &madeState{micros: micros}
		made.state, _ = made.state.Insert(stateKey, stateVersion+strconv.FormatInt(micros, 10)) // both are valid
		slot.Store(made)
	}
	return made.state
}

func withoutAllowance(state trace.TraceState) trace.TraceState {
	if state.Get(stateKey) == "" {
		return state
	}
	return state.Delete(stateKey)
}

// twoDigits rounds towards zero.
func twoDigits(n int64) int64 {
	unit := int64(1)
	for max(n, -n) >= 100*unit {
		unit *= 10
	}
	return n / unit * unit
}

// Limits are the lengths past which a request is slow, and one of its calls is a stall. 0 is no limit.
type Limits struct{ request, call time.Duration }

// LimitsOf returns those for requests of that name.
func (j *Judge) LimitsOf(name string) Limits {
	l := Limits{request: j.rules.slowerThan}
	h := j.histories.find(maphash.String(nameSeed, name))
	if h == nil {
		return l
	}
	h.Lock()
	defer h.Unlock()
	if threshold := h.Threshold(); j.rules.percentile > 0 && threshold > 0 {
		l.request = min(cmp.Or(l.request, threshold), threshold)
	}
	if j.rules.stall {
		l.call = h.StallOfAnyPeer()
	}
	return l
}

// AllowanceAt returns the one for a call that a request makes at that age. own is the request's.
func (l Limits) AllowanceAt(age time.Duration, own Allowance) Allowance {
	a := Allowance{own.Left - age, own.Given}
	if l.request > 0 {
		a = a.AtMost(l.request - age)
	}
	if l.call > 0 {
		a = a.AtMost(l.call)
	}
	return a
}

// overshoot returns by how much the request has made its caller's slow, or 0.
func (h *hearing) overshoot() time.Duration {
	switch {
	case !h.Caller.Given || h.rules.local:
		return 0
	case h.Length > h.Caller.Left:
		return h.Length - h.Caller.Left
	case h.abandoned:
		return h.Length
	default:
		return 0
	}
}
