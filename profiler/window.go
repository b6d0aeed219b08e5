package profiler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/windowlevel"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/cuda"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/profiler/internal/recorder"
	"github.com/rangebridge/rangebridge/sampler"
)

// ErrBusy says that another window is open.
var ErrBusy = errors.New("rangebridge: a profiler window is already open")

var (
	// busy covers a window's opening and closing, which can block in a tool.
	busy atomic.Bool
	// recording is the window that Alloc, Free and TimeDevice write to.
	recording atomic.Pointer[Window]
)

// Window is a stretch of time that is being recorded.
type Window struct {
	config   windowConfig
	recorder *recorder.Recorder
	device   cuda.Timer
	pauses   *pauseLog

	// These undo what Start did.
	stopObserving, stopSampling, restoreLevels, closeTriggers func()

	stop   func() (*Profile, error)
	atExit shutdown.Window
}

// Start opens a window. Only one can be open at a time; a second gets [ErrBusy].
// Under "nsys -c nvtx", Start takes about 100 ms.
func Start(opts ...WindowOption) (*Window, error) {
	config := windowConfig{limit: recorder.DefaultLimit}
	for _, opt := range opts {
		if opt != nil {
			opt.applyWindow(&config)
		}
	}
	return start(config)
}

func start(config windowConfig) (*Window, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if !busy.CompareAndSwap(false, true) {
		return nil, ErrBusy
	}
	w := &Window{config: config, closeTriggers: openTriggers()}
	w.stop = sync.OnceValues(w.finish)
	w.recorder = recorder.New(config.limit, config.attributes)
	w.pauses = newPauseLog(w.recorder.Opened())
	w.stopObserving = engine.Default.Observe(w.recorder)
	diag.WindowOpen.Store(true)
	w.restoreLevels = setLevels(&config)
	w.stopSampling = sampleRuntime(w.pauses)
	recording.Store(w)
	w.atExit.Finish = func() {
		if _, err := w.Stop(); err != nil {
			diag.Report(err)
		}
	}
	shutdown.AddWindow(&w.atExit)
	return w, nil
}

// Stop closes the window and returns what it recorded. Ranges that are still open
// are clipped, and flagged. Later calls return the same.
//
// By default "nsys -c" ends the process inside Stop, so code after it may never
// run. Stop first writes the files of [WithFiles] and exports the spans that have
// ended. If a file cannot be written, it returns the profile with the error.
//
// With a tool attached, a dead collector can hold Stop up for SOT_SHUTDOWN_TIMEOUT.
func (w *Window) Stop() (*Profile, error) {
	defer diag.Flush()
	return w.stop()
}

func (w *Window) finish() (*Profile, error) {
	defer busy.Store(false)
	defer shutdown.RemoveWindow(&w.atExit)
	defer w.closeTriggers()

	recording.Store(nil)
	w.stopSampling()
	w.stopObserving()
	diag.WindowOpen.Store(false)
	capture, find := w.recorder.Stop()
	if len(capture.Ranges) == 0 {
		capture.Notes = append(capture.Notes, whyNoRanges(capture))
	}
	w.restoreLevels()
	w.pauses.addTo(capture)
	w.addDeviceWork(capture, find)

	p := &Profile{capture: capture, table: w.config.table()}
	if w.config.deliver == nil {
		return p, nil
	}
	return p, w.config.deliver(p)
}

// isEmpty reports whether c has nothing but the counters that every window keeps.
func isEmpty(c *profile.Profile) bool {
	isPrograms := func(s profile.Sample) bool { return s.Name != heapCounter && s.Name != gcCounter }
	return len(c.Ranges)+len(c.Blocks)+len(c.Marks) == 0 && !slices.ContainsFunc(c.Samples, isPrograms)
}

func whyNoRanges(c *profile.Profile) string {
	lack := "The window has no ranges"
	if isEmpty(c) {
		lack = "The window is empty"
	}
	if level := sampler.Level(); level < 1 {
		return lack + fmt.Sprintf(": %s is %d, so guards are off. Start the program with %[1]s=1 or more.",
			sampler.EnvVar, level)
	}
	return lack + fmt.Sprintf(": no guard of level %d or less, and no span of a bridge provider, began in it. "+
		"Functions wrapped while off stay unwrapped.", sampler.Level())
}

// setLevels applies a window's levels, in the order that lets no fine range make a span in between.
func setLevels(config *windowConfig) (restore func()) {
	spanLevel := config.spanLevel
	if usual := sampler.Level(); spanLevel == nil && config.level != nil && min(*config.level, sampler.SpanLevel()) > usual {
		spanLevel = &usual // the ranges that the window turns on are for the window
	}
	forget := func() {}
	if config.level != nil {
		forget = windowlevel.Note(sampler.Level(), *config.level)
	}
	restoreSpanLevel := setLevel(spanLevel, sampler.SpanLevel, sampler.SetSpanLevel)
	restoreLevel := setLevel(config.level, sampler.Level, sampler.SetLevel)
	return func() {
		restoreLevel()
		restoreSpanLevel()
		forget()
	}
}

// setLevel leaves alone a level that somebody else sets in the meantime.
func setLevel(level *int, get func() int, set func(int)) (restore func()) {
	if level == nil {
		return func() {}
	}
	before := get()
	set(*level)
	return func() {
		if get() == *level {
			set(before)
		}
	}
}

// openTriggers starts the tools that wait for a window.
func openTriggers() (closeTriggers func()) {
	// The device comes first, so that under "nsys -c cudaProfilerApi" the capture has
	// begun when OpenWindow marks the ranges that are open.
	device, err := cuda.ContextOf(0)
	profiling := err == nil && device.Profile(true) == nil
	closeNative := engine.Default.OpenWindow()
	return func() {
		if !profiling && !engine.Default.Attached() {
			return
		}
		// Either trigger may be the end of the process.
		ctx, cancel := shutdown.Limit(context.Background())
		defer cancel()
		if err := shutdown.FlushSpans(ctx); err != nil {
			diag.Warnf("flushing spans at the end of a window: %w", err)
		}
		diag.FlushLast()
		closeNative()
		if profiling {
			_ = device.Profile(false) // the context may be gone, and the profiler with it
		}
	}
}
