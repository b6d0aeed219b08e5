// Package holdup finds the times at which the whole process was held up. Its evidence is the
// lateness of a goroutine that should have woken, and how long one waits for a processor.
package holdup

import (
	"runtime"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/gcpause"
)

const (
	// Noticeable is above the usual error of a timer.
	Noticeable = 5 * time.Millisecond
	remembered = 1024
)

// Monitor remembers recent hold-ups. Any goroutine may use it.
type Monitor struct {
	began time.Time
	quota quota

	mu sync.Mutex
	// due is when the sleeper should wake, and cpu the process's processor time when it last woke.
	due, cpu time.Duration
	timed    bool
	// stopped says that a total hold-up was found since the sleeper last woke.
	stopped bool
	// queuedAt is when the goroutine that times the run queue joined it.
	queuedAt time.Duration
	queued   bool
	recent   []why.Holdup
	next     int

	collector collector
}

// NewMonitor returns a Monitor whose times count from began.
func NewMonitor(began time.Time) *Monitor { return &Monitor{began: began} }

// Sleep says that a goroutine is to be woken after that long.
func (m *Monitor) Sleep(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteLateness() // it may have been stopped while it was awake
	if !m.timed {
		m.cpu = CPU()
	}
	m.due, m.timed = time.Since(m.began)+d, true
}

// Rest says that it is not to be woken at any time.
func (m *Monitor) Rest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timed = false
}

// Wake says that it has been. stopped says that nothing in the process ran for a while before now.
func (m *Monitor) Wake() (round why.Round, stopped bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The clock is read first, as the kernel often enforces a quota just when it is asked for the processor time.
	now := time.Since(m.began)
	round = Round(m.noteLateness())
	m.due = max(m.due, now)
	m.collector.read(now)
	stopped, m.stopped, m.cpu = m.stopped, false, round.CPU
	return round, stopped
}

func (m *Monitor) noteLateness() time.Duration {
	h := why.Holdup{Stretch: why.Stretch{From: m.due, To: time.Since(m.began)}, Cause: why.Starved}
	late := h.Length()
	if !m.timed || late < Noticeable {
		return late
	}
	cpu := CPU()
	h.Idle = cpu > 0 && cpu-m.cpu < late/2
	h.Total = h.Idle || late > 2*why.LongestTurn
	if m.quota.throttled() >= late/2 {
		h.Cause, h.Total = why.Throttled, true
	}
	// One that is too short to count may go on. Requests that end meanwhile must not cut it into pieces.
	if counts(h) {
		m.due, m.cpu, m.stopped = h.To, cpu, m.stopped || h.Total
		m.add(h)
	}
	return late
}

// counts leaves out a wait for one goroutine's turn, which may be the request's own.
func counts(h why.Holdup) bool { return h.Total || h.Length() > why.LongestTurn }

func (m *Monitor) add(h why.Holdup) {
	switch {
	case !counts(h):
	case len(m.recent) < remembered:
		m.recent = append(m.recent, h)
	default:
		m.recent[m.next], m.next = h, (m.next+1)%remembered
	}
}

// TimeQueue measures one wait for a processor, unless it is doing so. A sleeper's lateness does not
// show that, as it is woken at the head of the queue.
func (m *Monitor) TimeQueue() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queued {
		return
	}
	m.queuedAt, m.queued = time.Since(m.began), true
	background.Go(func() {
		runtime.Gosched()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.add(m.queueing())
		m.queued = false
	})
}

func (m *Monitor) queueing() why.Holdup {
	return why.Holdup{Stretch: why.Stretch{From: m.queuedAt, To: time.Since(m.began)}, Cause: why.Starved}
}

// Forget makes throttling and collections before now no evidence of anything after. Call it every so often.
func (m *Monitor) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteLateness()
	m.quota.throttled()
	m.collector.read(time.Since(m.began))
}

// During returns the hold-ups that overlap a window, those that are not over and the collector's
// pauses among them. Its times, and theirs, count from origin.
func (m *Monitor) During(origin time.Time, window why.Stretch) (found []why.Holdup) {
	offer := func(h why.Holdup, from time.Time) {
		if h.Stretch = h.Shift(from.Sub(origin)); h.From < window.To && h.To > window.From {
			found = append(found, h)
		}
	}
	for _, p := range gcpause.Since(origin.Add(window.From)) {
		offer(why.Holdup{Stretch: why.Stretch{To: p.End.Sub(p.Start)}, Cause: why.GC, Total: true}, p.Start)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteLateness() // a request may end before the sleeper runs again
	if m.queued && counts(m.queueing()) {
		offer(m.queueing(), m.began)
	}
	for _, h := range m.recent {
		offer(h, m.began)
	}
	return found
}

// Round describes the present, for looks that were meant to be taken that much earlier. It leaves At to the caller.
func Round(late time.Duration) why.Round {
	return why.Round{Late: late, CPU: CPU(), Processors: runtime.GOMAXPROCS(0)}
}
