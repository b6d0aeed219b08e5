//go:build unix

package profiler_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

func TestSignalInsideAWindow(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			base := filepath.Join(t.TempDir(), "p")
			testtool.Run(t, func() {
				signals := make(chan os.Signal, 1)
				signal.Notify(signals, sig)
				go func() { <-signals; bridge.Exit(9) }()
				for n := range 3 {
					if err := profiler.AddStep("state=CPU;batch_range=[1,99];profile_path=" + os.Getenv("BASE")); err != nil {
						t.Fatal(err)
					}
					tick(fmt.Sprint("step ", n))
				}
				guard("interrupted").Start(background)
				_ = syscall.Kill(os.Getpid(), sig)
				select {}
			}, testtool.Env("SOT_EVENT_LEVEL=1", "BASE="+base), testtool.ExitCode(9))
			readFiles(t, base).wantSlices(t, "step 1, step 2, interrupted, ProfileStep#1, ProfileStep#2")
		})
	}
}

func TestFullDiskLeavesTheEarlierFileWhole(t *testing.T) {
	testtool.Run(t, func() {
		dir := t.TempDir()
		base := filepath.Join(dir, "p")
		record(t, func() { tick("earlier") }, profiler.WithFiles(base))

		w := testtool.Must(profiler.Start(profiler.WithLevel(1)))
		for range 5000 {
			tick("later")
		}
		// To a program, this limit is a disk that fills during the write.
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100_000, Max: 100_000}); err != nil {
			t.Fatal(err)
		}
		err := testtool.Must(w.Stop()).Dump(base, profiler.ChromeTimeline)
		if !errors.Is(err, syscall.EFBIG) || len(testtool.Must(os.ReadDir(dir))) != len(formats) {
			t.Errorf("Dump returned %v, and left %v", err, testtool.Must(os.ReadDir(dir)))
		}
		testtool.WantIn(t, fmt.Sprint(err), base)
		readFiles(t, base).wantSlices(t, "earlier")
	})
}

func TestAProfilesFilesChangeTogether(t *testing.T) {
	testtool.Run(t, func() {
		base := filepath.Join(t.TempDir(), "p")
		record(t, func() { tick("earlier") }, profiler.WithFiles(base))
		earlier := readFiles(t, base).text

		w := testtool.Must(profiler.Start(profiler.WithLevel(1), profiler.WithFiles(base)))
		markedRanges()
		// Only the timeline is larger.
		testtool.Want(t, "limiting files", syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100_000, Max: 100_000}), nil)
		_, err := w.Stop()
		testtool.WantIn(t, fmt.Sprint(err), base+".chrome_timeline.json")
		testtool.Want(t, "the files", readFiles(t, base).text, earlier)
	})
}
