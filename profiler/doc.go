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
// # Steps of a training loop
//
// Call [AddStep] at the top of each step. It takes a string in the form of PaddlePaddle's
// --profiler_options, and does nothing if that is empty. This records steps 10 to 19:
//
//	err := profiler.AddStep("batch_range=[10,20];profile_path=out/model")
//
// As in PaddlePaddle, AddStep ends the process after the last window. To go on, add
// exit_on_finished=false, or use a [Stepper], which never exits. [Options] lists the keys.
//
// # A live server
//
// [Handler] records a window for each HTTP request, as net/http/pprof does. It has no
// authentication, so serve it only where you would serve pprof.
//
//	mux.Handle("/debug/profile", profiler.Handler())
//
//	curl 'localhost:8080/debug/profile?seconds=2&level=3&format=summary.txt'
//
// The ranges that level turns on are in the profile alone. To export them as spans too,
// add span_level=3. [WithSpanLevel] does the same for any window.
//
// # Reading a profile
//
// [Profile.Write] and [Profile.Dump] write a [Format]: a table of calls and times, a
// timeline for Perfetto or speedscope, a picture of memory, or a file for "go tool pprof".
// [Profile.Rows] gives the table to your own code. The commands "rangebridge summary"
// and "rangebridge diff" read a timeline later.
//
// # Memory and GPU time
//
// Call [Alloc] and [Free] from your allocator to see which ranges held memory. Put
// [TimeDevice] around kernel launches to see how long the GPU took. All three do nothing
// outside a window, so they can stay in production code.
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
// # When something is missing
//
// An ordinary span that began before the window is not in it. Raising the level does not
// bring back a function that [bridge.Wrap] was given while its level was off.
//
// A provider's Shutdown leaves a window open. If the program may end inside a window that
// has files to write, leave through [bridge.Exit], which writes them.
package profiler
