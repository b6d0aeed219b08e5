package profiler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/cuda"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// TimeDevice times what is put on a CUDA stream between this call and the call of
// end. It records an event at each, and never waits for the device. stream is a
// CUstream or cudaStream_t, and 0 is the default stream of the thread's context,
// or else of the first active device.
//
// The timeline gets a range for the launch and an arrow to the work, on a track
// for that stream; the summary gets a GPU column. Outside a window it does
// nothing, and with no CUDA driver in the process it times only the launch.
//
// The stream's context must still exist at [Window.Stop], which waits up to 2 s
// for unfinished work. A window holds 100,000 timings.
//
// With several devices, or per-thread default streams, pass a real stream or lock the goroutine
// to its thread. A stream that is capturing a graph gets no GPU time, and another thread's
// capture should stay intact, because the driver is called in its relaxed capture mode. CUDA
// gives times as 32-bit floats, so work a minute before Stop is placed to about 4 µs; lengths are
// not affected. None of this has been run on a GPU.
func TimeDevice(ctx context.Context, name string, stream uintptr) (end func()) {
	w := recording.Load()
	if w == nil || w.config.hostOnly {
		return func() {}
	}
	e := engine.Default
	launch, endLaunch := w.recorder.BeginOwn(orBackground(ctx), e.Label(e.Domain(""), name))
	endPair := w.device.Begin(stream, launch)
	return sync.OnceFunc(func() {
		endPair()
		endLaunch()
	})
}

func (w *Window) addDeviceWork(c *profile.Profile, find func(int32) int32) {
	timings, failures := w.device.Resolve(w.recorder.Now)
	contexts := map[cuda.Context]int{}
	for _, t := range timings {
		launch := find(t.Launch)
		if launch == profile.None {
			continue
		}
		if contexts[t.Context] == 0 {
			contexts[t.Context] = len(contexts) + 1
		}
		// The clocks are matched to some microseconds, and no work precedes its launch.
		early := max(0, c.Ranges[launch].Start-t.Start)
		c.Device = append(c.Device, profile.DeviceWork{
			Stream: fmt.Sprintf("context %d, stream %#x", contexts[t.Context], t.Stream),
			Start:  t.Start + early, End: t.End + early, Launch: launch,
		})
	}
	for _, why := range slices.Sorted(maps.Keys(failures)) {
		c.Note(failures[why], "TimeDevice calls with no GPU time, because "+why)
	}
}
