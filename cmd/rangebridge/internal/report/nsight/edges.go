package nsight

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// A range may begin before a window opens, or be closed early by a shutdown. The
// program leaves a mark for each.

// markCut flags the ranges of the spans that a shutdown closed. They keep that end,
// which is the last that is known of them.
func (r *Report) markCut(spans map[spanInProcess]bool) {
	if len(spans) == 0 {
		return
	}
	for i := range r.first[Range+1] {
		if e := &r.Events[i]; r.IsGoSpan(i) && !e.Untimed && spans[r.spanOf(i)] {
			e.Unclosed, e.traits = true, e.traits|cut
		}
	}
}

// openSpan is what the mark says of a span that was open at a window's start.
type openSpan struct {
	ids    payload.IDs
	name   string
	domain domainKey
	at     time.Duration
}

func (r *Report) parentsOfOpened() map[spanInProcess][8]byte {
	parents := make(map[spanInProcess][8]byte, len(r.opened))
	for span, open := range r.opened {
		parents[span] = open.ids.Parent
	}
	return parents
}

// beforeCapture is the Start and End of an unrecorded range, which put it before all others.
const beforeCapture time.Duration = -1

// AddUnrecorded adds a range for each span that a window found open and that has none.
// They come after all other events, whose ids thus stay as they are.
func (r *Report) AddUnrecorded() {
	if len(r.opened) == 0 || r.SpanIDsOnly {
		return
	}
	for i := range r.first[Range+1] {
		if r.IsGoSpan(i) && !r.Events[i].Untimed {
			delete(r.opened, r.spanOf(i))
		}
	}
	for _, span := range slices.SortedFunc(maps.Keys(r.opened), func(a, b spanInProcess) int {
		return cmp.Or(cmp.Compare(r.opened[a].at, r.opened[b].at), bytes.Compare(a.span[:], b.span[:]))
	}) {
		r.addUnrecorded(span)
	}
}

// addUnrecorded moves a span from opened to the events, after its ancestors.
func (r *Report) addUnrecorded(span spanInProcess) {
	open, ok := r.opened[span]
	if !ok {
		return
	}
	delete(r.opened, span)
	r.addUnrecorded(spanInProcess{spanKey{span.trace, open.ids.Parent}, span.process})
	e := Event{
		Start: beforeCapture, End: beforeCapture, Parent: None, thread: int32(len(r.threads)), ref: int32(len(r.ids)),
		traits: ours | loose | beganEarlier | unrecorded,
	}
	if process, ok := r.keptIn[span.spanKey]; ok && process == span.process {
		e.traits |= kept
	}
	r.Events, r.ids, r.threads, r.added = append(r.Events, e), append(r.ids, open.ids), append(r.threads, span.process), append(r.added, open)
}

// SeenOpen returns when a window found an unrecorded range open.
func (r *Report) SeenOpen(i int32) time.Duration { return max(0, r.added[i-r.first[kinds]].at) }

func (r *Report) describeUnrecorded(want func(int32) bool, yield func(int32, *Detail) error) error {
	for n, open := range r.added {
		if i := r.first[kinds] + int32(n); want(i) {
			if err := yield(i, &Detail{Name: clean(open.name), Domain: r.domains[open.domain]}); err != nil {
				return err
			}
		}
	}
	return nil
}
