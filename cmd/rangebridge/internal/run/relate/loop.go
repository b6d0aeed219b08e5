package relate

import (
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
)

// One range may wrap a whole loop, such as an epoch. The ranges inside it are then the requests.
//
// "rangebridge diff" knows such a range by three things: it ran once, only others of the sort are
// above it, and it spent most of the time on ranges that repeat. Here the future is unknown, so any
// first request looks the same. A range is therefore unwrapped only when that gains something: when
// its trace is about to be full, or when the rules have a long loop to judge.

const (
	// fewRepeats make a loop in a trace that is full. Otherwise it takes manyRepeats, which are enough for a percentile.
	fewRepeats, manyRepeats = 5, 100
	// After a wrapper that took longWrapper, the next of its name may be one too.
	longWrapper = 30 * time.Second
	// wrapperRoom is left in a trace for the wrappers themselves.
	wrapperRoom = 16
	// maxStems caps the names that are counted inside one range.
	maxStems = 256
)

// loop is a range that may prove to wrap a loop.
type loop struct {
	key stemKey
	// outer is the loop that it is directly inside, or nil. top is the outermost, which may be itself.
	outer, top *loop
	start      time.Duration
	// follows says that the last range of its name was a long wrapper, and isListed that it is in its request's loops.
	follows, isListed, isWrapper bool

	// repeats counts the ranges directly inside it by stem, and commonest is the one with most calls.
	repeats   map[string]*repeat
	commonest *repeat
	// ranges counts, in top, all that may be sent. largest is the most that came with one range
	// directly inside, and before is top's count when the last of those began.
	ranges, largest, before int
}

type repeat struct {
	calls, open int
	first, last time.Duration
}

// stemKey is a name, on one thread.
type stemKey struct {
	process, thread int
	stem            string
}

// stemOf leaves the number off a name such as "step 17".
func stemOf(name []byte) []byte {
	for len(name) > 0 && name[len(name)-1]-'0' <= 9 {
		name = name[:len(name)-1]
	}
	return name
}

// wraps reports whether the range, whose loop may be nil, has proved a wrapper.
func (l *loop) wraps() bool { return l != nil && l.isWrapper }

func (l *loop) unwrap() {
	for ; l != nil; l = l.outer {
		l.isWrapper = true
	}
}

// count notes a range that begins directly inside. It returns nil if there are too many names.
func (l *loop) count(stem []byte, at time.Duration) *repeat {
	l.largest, l.before = max(l.largest, l.top.ranges-l.before), l.top.ranges
	same := l.repeats[string(stem)]
	if same == nil {
		if len(l.repeats) == maxStems {
			return nil
		}
		same = &repeat{first: at}
		l.repeats[string(stem)] = same
	}
	same.calls++
	same.open++
	if l.commonest == nil || same.calls > l.commonest.calls {
		l.commonest = same
	}
	return same
}

// fills reports whether a range, with the loop in it, had taken most of the time from since to until.
func (l *loop) fills(since, until time.Duration) bool {
	last := l.commonest.last
	if l.commonest.open > 0 {
		last = until
	}
	if l.follows && until-l.start >= keep.OverdueAfter {
		since = l.start
	}
	return last-l.commonest.first > (until-since)/2
}

// loops finds the wrappers among the ranges that run decides on.
type loops struct {
	// met holds the names that have run, and true for those that last were a long wrapper.
	met map[stemKey]bool
	// latest saves looking up a name that repeats.
	latest stemKey
}

// watchLoops is for a native range that begins. It makes it outermost if it is directly inside a wrapper.
func (r *Relater) watchLoops(n *node) {
	stem := stemOf(n.name)
	var outer *loop
	if above := n.at.above; above != nil {
		n.top, outer = above.top, above.loop
		if outer == nil {
			return
		}
		if !outer.wraps() {
			r.countIn(above, n, stem)
		}
		if outer.wraps() {
			n.at.above, n.top, outer = nil, nil, nil
		}
	}
	if !n.mark && !n.started {
		n.loop = r.loops.begin(n, stem, outer)
	}
	if n.loop != nil {
		n.top = n.loop.top
	}
}

// countIn counts n in the loop of the range above, and unwraps that if two more like it might not fit.
func (r *Relater) countIn(above, n *node, stem []byte) {
	l, q := above.loop, above.request
	n.repeat = l.count(stem, n.start)
	switch {
	case n.repeat == nil || n.repeat.calls <= fewRepeats:
	case l.top.ranges+2*l.largest+wrapperRoom >= max(minJudged, r.config.MaxSpans):
		l.unwrap()
		if q != nil {
			r.requests.unwrap(q)
		}
	case q != nil && !l.isListed && (l.follows || n.repeat.calls >= manyRepeats):
		q.loops, l.isListed = append(q.loops, l), true
	}
}

// begin returns nil unless the range is the first of its name, or follows a long wrapper.
func (ls *loops) begin(n *node, stem []byte, outer *loop) *loop {
	key := stemKey{n.thread.Process, n.thread.ID, ls.latest.stem}
	if key == ls.latest && key.stem == string(stem) && key.stem != "" {
		return nil
	}
	follows, met := ls.met[stemKey{key.process, key.thread, string(stem)}]
	if met && !follows {
		return nil
	}
	if len(ls.met) >= maxTexts {
		clear(ls.met)
	}
	key.stem = string(stem)
	ls.met[key], ls.latest = false, key
	l := &loop{key: key, outer: outer, start: n.start, follows: follows, repeats: map[string]*repeat{}}
	if l.top = l; outer != nil {
		l.top, l.before = outer.top, outer.top.ranges
	}
	return l
}

// end is for a native range that ends. mayBeSent says that it takes room in its trace or request.
func (ls *loops) end(n *node, at time.Duration, mayBeSent bool) {
	if n.top != nil && mayBeSent {
		n.top.ranges++
	}
	if n.repeat != nil {
		n.repeat.open, n.repeat.last = n.repeat.open-1, max(n.repeat.last, at)
	}
	if n.loop.wraps() && at-n.start >= longWrapper {
		ls.met[n.loop.key], ls.latest = true, stemKey{}
	}
}
