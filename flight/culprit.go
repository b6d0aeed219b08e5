package flight

import (
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/clock"
)

// noMember stands for the member of a batch that served the request through another batch.
const noMember = -1

// selfTimes adds up, by name, the time in which a range was open and nothing under it was.
// A batch counts as being under the range that waited for it.
func (r *request) selfTimes(batches []served, scale clock.Scale) map[string]time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, ticks := r.root.end, map[string]clock.Tick{}
	r.addSelfTimes(ticks, now)
	for _, b := range batches {
		b.batch.mu.Lock()
		b.batch.addSelfTimes(ticks, now)
		from, to := b.batch.root.start, b.batch.root.endOr(now)
		b.batch.mu.Unlock()
		if b.member.index == noMember {
			continue
		}
		if member := r.find(b.member); member != nil {
			ticks[member.name()] -= max(0, min(to, member.endOr(now))-max(from, member.start))
		}
	}
	times := make(map[string]time.Duration, len(ticks))
	for name, self := range ticks {
		times[name] = scale.Duration(max(0, self))
	}
	return times
}

func (t *entries) addSelfTimes(ticks map[string]clock.Tick, now clock.Tick) {
	// Neighbours often share a name, so a run of them takes one look-up.
	name, run := t.root.name(), clock.Tick(0)
	for _, e := range t.all {
		if next := e.name(); next != name {
			ticks[name] += run
			name, run = next, 0
		}
		run += e.self(now)
	}
	ticks[name] += run
	for _, d := range t.droppedSelf {
		ticks[d.label.Text] += d.self
	}
}

// maxSuspects bounds the pairs that are compared. With more, none stands out.
const maxSuspects = 16

// bystanders returns the suspects that were merely open around another, as a range is that waits
// for other goroutines, which are not its children. It never returns them all.
func (r *request) bystanders(suspects []string, batches []served) (found []string) {
	if len(suspects) < 2 || len(suspects) > maxSuspects {
		return nil
	}
	// Each suspect stands for its range with the most self time.
	type stretch struct{ start, end, self clock.Tick }
	longest, now := make([]stretch, len(suspects)), r.root.end
	for _, part := range append(slices.Clip(batches), served{batch: r}) {
		part.batch.mu.Lock()
		for _, e := range part.batch.all {
			if i := slices.Index(suspects, e.name()); i >= 0 && e.self(now) > longest[i].self {
				longest[i] = stretch{e.start, e.endOr(now), e.self(now)}
			}
		}
		part.batch.mu.Unlock()
	}
	for i, outer := range longest {
		// If the two self times do not fit side by side, they ran at once.
		if slices.ContainsFunc(longest, func(inner stretch) bool {
			return outer.start < inner.start && inner.end <= outer.end && outer.self+inner.self > outer.end-outer.start
		}) {
			found = append(found, suspects[i])
		}
	}
	return found
}

func (e *entry) endOr(now clock.Tick) clock.Tick {
	if e.ended {
		return e.end
	}
	return now
}
