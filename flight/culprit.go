package flight

import (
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

func (e *entry) endOr(now clock.Tick) clock.Tick {
	if e.ended {
		return e.end
	}
	return now
}
