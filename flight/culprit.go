package flight

import (
	"hash/maphash"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/names"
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

const (
	// maxUsual caps the names of ranges whose usual time is known, for one name of request.
	maxUsual = 256
	// usualOver is about how many of the requests that were learnt from make up what is usual.
	usualOver = 32
)

// usualTimes is the mean self time of each name, in recent requests that were not slow.
type usualTimes struct {
	requests int
	// mean goes by a hash of the name, so that it keeps no text alive.
	mean map[uint64]time.Duration
}

var nameSeed = maphash.MakeSeed()

func (h *history) learn(times map[string]time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := &h.usual
	if u.mean == nil {
		u.mean = map[uint64]time.Duration{}
	}
	u.requests = min(u.requests+1, usualOver)
	weight := time.Duration(u.requests)
	// A name that this request lacks took no time in it, and is forgotten in the end.
	for key, mean := range u.mean {
		u.mean[key] = mean - (mean+weight-1)/weight
		if u.mean[key] == 0 {
			delete(u.mean, key)
		}
	}
	for name, self := range times {
		key := maphash.String(nameSeed, name)
		if _, known := u.mean[key]; known || len(u.mean) < maxUsual {
			u.mean[key] += self / weight
		}
	}
}

type culprit struct {
	name        string
	self, usual time.Duration
}

// culprit returns the name whose self time most exceeds what is usual. times must not be empty.
func (h *history) culprit(times map[string]time.Duration) culprit {
	h.mu.Lock()
	defer h.mu.Unlock()
	var worst culprit
	for name, self := range times {
		c := culprit{names.Clean(name), self, h.usual.mean[maphash.String(nameSeed, name)]}
		if worst.name == "" || c.self-c.usual > worst.self-worst.usual {
			worst = c
		}
	}
	return worst
}
