package holdup

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/why"
)

// collector follows the processor time that the garbage collector takes from the program. The runtime
// gives that at the end of each cycle.
type collector struct {
	samples [2]metrics.Sample
	total   time.Duration
	// cycles has the latest ones, each as if it had taken all the processors until it was noticed.
	cycles [256]why.Stretch
	next   int
}

func (c *collector) read(now time.Duration) {
	c.samples[0].Name, c.samples[1].Name = "/cpu/classes/gc/total:cpu-seconds", "/cpu/classes/gc/mark/idle:cpu-seconds"
	metrics.Read(c.samples[:])
	total := time.Duration((c.samples[0].Value.Float64() - c.samples[1].Value.Float64()) * float64(time.Second))
	if took := total - c.total; took > 0 {
		c.cycles[c.next] = why.Stretch{From: now - took/time.Duration(runtime.GOMAXPROCS(0)), To: now}
		c.total, c.next = total, (c.next+1)%len(c.cycles)
	}
}

// Collecting returns for how long the collector's work in a window would have taken all the processors.
// The window counts from origin.
func (m *Monitor) Collecting(origin time.Time, window why.Stretch) (took time.Duration) {
	window = window.Shift(origin.Sub(m.began))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.collector.read(time.Since(m.began))
	for _, cycle := range m.collector.cycles {
		took += max(0, min(cycle.To, window.To)-max(cycle.From, window.From))
	}
	return took
}
