package profiler_test

import (
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// callback is a writer that calls back into the library.
type callback func()

func (c callback) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}

// runWithBase runs body in a process of its own, and returns the base name that it was given.
func runWithBase(t *testing.T, body func(base string), opts ...testtool.Option) (string, *testtool.Result) {
	t.Helper()
	base := filepath.Join(t.TempDir(), "p")
	opts = append(opts, testtool.Env("SOT_EVENT_LEVEL=1", "BASE="+base))
	return base, testtool.Run(t, func() { body(os.Getenv("BASE")) }, opts...)
}

func steps(s *profiler.Stepper, n int) {
	for range n {
		testtool.Must(s.Step())
		tick("work")
	}
}

func TestExitWritesAnUnfinishedTimerOnlyWindow(t *testing.T) {
	base, res := runWithBase(t, func(base string) {
		testtool.Must(profiler.Start(profiler.WithFiles(base + "-beside")))
		steps(profiler.NewStepper(profiler.Options{BatchRange: [2]int{1, 99}, TimerOnly: true, ProfilePath: base}), 4)
		bridge.Exit(5)
	}, testtool.ExitCode(5))
	res.WantWarnings(t)
	res.WantOutput(t, "Steps 1 to 3")
	testtool.WantIn(t, string(testtool.Must(os.ReadFile(base+".summary.txt"))), "Steps 1 to 3")
	readFiles(t, base+"-beside").wantSlices(t, "work, work, work, work")
}

func TestExitPastItsDeadlineSaysSoAndLeavesNoTemporaryFile(t *testing.T) {
	base, res := runWithBase(t, func(base string) {
		testtool.Must(profiler.Start(profiler.WithFiles(base)))
		// Ranges take far longer to write than the deadline allows.
		g := guard("work", bridge.WithLevel(1))
		for range 100_000 {
			_, span := g.Start(background)
			span.End()
		}
		bridge.Exit(5)
	}, testtool.ExitCode(5), testtool.Env("SOT_SHUTDOWN_TIMEOUT=5ms"))
	testtool.WantIn(t, res.Output, "SOT_SHUTDOWN_TIMEOUT=5ms", "the profiler window")
	testtool.Want(t, "hidden files", testtool.Must(filepath.Glob(filepath.Dir(base)+"/.*")), nil)
}

func TestExitNamesAFileThatItDrops(t *testing.T) {
	for name, logTo := range map[string]io.Writer{"log": os.Stderr, "stuck log": callback(func() { select {} })} {
		t.Run(name, func(t *testing.T) {
			base, res := runWithBase(t, func(base string) {
				log.SetOutput(logTo)
				_ = atomicfile.Write(base, func(io.Writer) error {
					bridge.Exit(5)
					return nil
				})
			}, testtool.ExitCode(5))
			res.WantWarnings(t, base)
			testtool.Want(t, "files", len(testtool.Must(os.ReadDir(filepath.Dir(base)))), 0)
		})
	}
}

func TestOutputMayCallBack(t *testing.T) {
	for name, call := range map[string]func(*profiler.Stepper){
		"Close": func(s *profiler.Stepper) { _ = s.Close() },
		"Step":  func(s *profiler.Stepper) { _, _ = s.Step() },
		"Exit":  func(*profiler.Stepper) { bridge.Exit(5) },
	} {
		t.Run(name, func(t *testing.T) {
			base, res := runWithBase(t, func(base string) {
				var s *profiler.Stepper
				called := false
				s = profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 1}, State: profiler.CPU, ProfilePath: base, Output: callback(func() {
					call(s)
					called = true
				})})
				steps(s, 2)
				testtool.Want(t, "Output had returned", called, true)
				bridge.Exit(5)
			}, testtool.ExitCode(5))
			res.WantWarnings(t)
			readFiles(t, base).wantSlices(t, "work, ProfileStep#0")
		})
	}
}

func TestErrorHandlerMayCallBack(t *testing.T) {
	for name, call := range map[string]func(*profiler.Stepper){
		"Close": func(s *profiler.Stepper) {
			if s.Close() == nil {
				os.Exit(5)
			}
		},
		"Exit": func(*profiler.Stepper) { bridge.Exit(5) },
	} {
		t.Run(name, func(t *testing.T) {
			base, res := runWithBase(t, func(base string) {
				s := profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 9}, State: profiler.GPU, ProfilePath: base})
				otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { call(s) }))
				testtool.Must(s.Step()) // warns that there is no device
				time.Sleep(time.Hour)
			}, testtool.ExitCode(5))
			if name == "Exit" {
				res.WantWarnings(t, "no device") // the handler never returned, so it may not have shown it
			} else {
				res.WantWarnings(t)
			}
			readFiles(t, base).wantSlices(t, "ProfileStep#0")
		})
	}
}

func TestWarningsAreOutWhenTheCallReturns(t *testing.T) {
	for name, call := range map[string]func(base string) error{
		"ParseOptions": func(string) error { _, err := profiler.ParseOptions("unknown=1"); return err },
		"AddStep":      func(base string) error { return profiler.AddStep("unknown=1;profile_path=" + base) },
		"Close":        func(string) error { return profiler.NewStepper(profiler.Options{}).Close() },
		"Step": func(base string) error {
			_, err := profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 9}, ProfilePath: base}).Step()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithBase(t, func(base string) {
				warnings := make(chan error, 9)
				otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
					if name == "AddStep" {
						err = profiler.AddStep("state=CPU") // must not find the lock held
					}
					warnings <- err
				}))
				testtool.Want(t, "error", call(base), nil)
				testtool.Want(t, "warnings", len(warnings), 1)
			})
		})
	}
}
