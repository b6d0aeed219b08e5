// Package observe hands ranges to the tools that Go programs already use.
//
//   - [Metrics] keeps a histogram for each range name, for Prometheus or any other
//     OpenTelemetry exporter.
//   - [ProfileLabels] labels CPU profiles, to tell which functions ran in a range.
//   - [GoTrace] puts ranges in an execution trace, beside the scheduler and the collector.
//
// Each starts an observer, and returns the function that stops it:
//
//	defer observe.ProfileLabels()()
//
// # What they see
//
// An observer gets every guarded range and region whose level is on, and every span of a
// bridge provider, sampled or not. Guards are off until SOT_EVENT_LEVEL or sampler.SetLevel
// says otherwise. It does not get ranges that began before it started, spans that a scope
// filter refused, or spans that were given a start time.
//
// # Cost
//
// An observer that has not been started costs nothing. None pins a goroutine, and any of them
// can run beside the others, a profiler window, the flight recorder and a native tool. While one
// runs, an unsampled span reports IsRecording until it ends.
package observe

import (
	"sync"

	"github.com/rangebridge/rangebridge/internal/engine"
)

// rangeKey is the metric attribute, and the profile label, that holds a range's name.
const rangeKey = "range"

// shownRanges gives an observer the ranges that a window would show.
type shownRanges struct{}

// Enabled implements [engine.Observer].
func (shownRanges) Enabled(site *engine.Site) bool { return !site.SpanOnly }

// singleton runs an observer of which a process can have only one, for as long as any caller wants it.
type singleton struct {
	mu      sync.Mutex
	callers int
	remove  func()
}

func (s *singleton) start(o engine.Observer) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callers == 0 {
		s.remove = engine.Default.Observe(o)
	}
	s.callers++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.callers--
		if s.callers == 0 {
			s.remove()
		}
	})
}
