// Package profiler records a program's ranges for a while, and writes them out as a
// summary table, a timeline and a picture of memory. It needs no collector and no vendor
// tool. The stretch of time is a [Window], and what it recorded is a [Profile].
//
//	window, err := profiler.Start(profiler.WithLevel(2))
//	if err != nil {
//		return err
//	}
//	work(ctx)
//	profile, err := window.Stop()
//	if err != nil {
//		return err
//	}
//	return profile.Write(os.Stdout, profiler.Summary)
//
// A window records every guard and region whose level is on, every mark, and every span
// that begins on a provider from package [bridge], sampled or not. Guards are off by
// default, so give [WithLevel] or set SOT_EVENT_LEVEL. Only one window can be open at a time.
//
// [AddStep] and [Stepper] open windows by the steps of a loop, and [Handler] opens one for each
// HTTP request. [Alloc], [Free] and [TimeDevice] add memory and GPU time. They do nothing outside
// a window, so they can stay in production code. The module's docs/profiler.md shows each at
// work.
//
// # With Nsight and VTune
//
// A window also tells an attached tool when to collect. It is the NVTX range "window" in
// the domain "rangebridge", which Nsight Systems can wait for:
//
//	nsys profile -t nvtx,cuda -c nvtx -p window@rangebridge ./app
//
// It calls cuProfilerStart and cuProfilerStop if the program has a CUDA context. It
// resumes ITT collection when it opens, and pauses that when it closes.
//
// By default "nsys -c" ends the process inside [Window.Stop]. Give [Start] the option
// [WithFiles], so that the files are written before that.
//
// # Costs
//
// With no window open, the package costs next to nothing. An open window adds a record
// in memory to each range, and pins no goroutine. It keeps 5,000,000 ranges unless
// [WithMaxRanges] says otherwise, and each output says what was dropped.
//
// A window also keeps a fifth as many marks, counter values and allocations, a million steps and
// GC pauses, and 256 MiB of attributes and names. It measures real time, even inside
// testing/synctest.
//
// # When something is missing
//
// An ordinary span that began before the window is not in it. Raising the level does not
// bring back a function that [bridge.Wrap] was given while its level was off.
//
// A provider's Shutdown leaves a window open. If the program may end inside a window that
// has files to write, leave through [bridge.Exit], which writes them.
package profiler
