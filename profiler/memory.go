package profiler

import (
	"context"
	"runtime/metrics"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/background"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// The counters of a window, which also go to NVTX and ITT.
const (
	trackedCounter = "Tracked memory (bytes)"
	heapCounter    = "Go heap (bytes)"
	gcCounter      = "GC cycles"

	samplePeriod = 10 * time.Millisecond
)

// Alloc records a block of any kind of memory, host or device, as belonging to the
// range in ctx. Outside a window it does nothing, so a window shows only the
// blocks allocated in it.
func Alloc(ctx context.Context, name string, addr uintptr, size int64) {
	if w := recording.Load(); w != nil {
		engine.Default.Count(trackedCounter, w.recorder.Alloc(orBackground(ctx), name, addr, size))
	}
}

// Free records the end of the block at addr. Call it before the memory is really
// freed, as another goroutine may then be given the same address. A Free with no
// block is counted and ignored.
func Free(addr uintptr) {
	if w := recording.Load(); w != nil {
		engine.Default.Count(trackedCounter, w.recorder.Free(addr))
	}
}

// sampleRuntime feeds the heap and GC counters and the log of pauses, without stopping the world.
func sampleRuntime(pauses *pauseLog) (stop func()) {
	counters := []string{heapCounter, gcCounter}
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}
	last := []int64{-1, -1}
	read := func(always bool) {
		metrics.Read(samples)
		for i, s := range samples {
			if value := int64(s.Value.Uint64()); always || value != last[i] {
				engine.Default.Count(counters[i], value)
				last[i] = value
			}
		}
		pauses.keepUp(last[1])
	}
	read(true)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	background.Go(func() {
		defer close(stopped)
		for ticks := time.Tick(samplePeriod); ; {
			select {
			case <-ticks:
				read(false)
			case <-stopping:
				return
			}
		}
	})
	return func() {
		close(stopping)
		<-stopped
		read(true)
		pauses.read()
	}
}
