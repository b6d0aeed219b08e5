package profiler_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

// loop runs steps, and returns the first at which the Stepper was done, or -1.
func loop(t *testing.T, options string, steps int, output io.Writer) (doneAt int) {
	t.Helper()
	testtool.SetLevel(t, 1)
	opts := testtool.Must(profiler.ParseOptions("state=CPU;" + options))
	opts.Output = output
	s := profiler.NewStepper(opts)
	doneAt = -1
	for n := range steps {
		if testtool.Must(s.Step()) && doneAt < 0 {
			doneAt = n
		}
		tick(fmt.Sprint(n))
	}
	if err := errors.Join(s.Close(), s.Close()); err != nil {
		t.Fatal(err)
	}
	return doneAt
}

func TestStepperRecordsItsRange(t *testing.T) {
	base := filepath.Join(t.TempDir(), "new folder", "p")
	var report strings.Builder
	if doneAt := loop(t, "batch_range=[2,4];profile_path="+base, 9, &report); doneAt != 4 {
		t.Errorf("done at call %d", doneAt)
	}
	o := readFiles(t, base)
	o.wantSlices(t, "2, 3, ProfileStep#2, ProfileStep#3")
	testtool.WantIn(t, o.svgText, "steps 2 to 3")
	testtool.WantIn(t, report.String(), o.text[profiler.Summary], "Steps 2 to 3", base+".chrome_timeline.json", base+".memory_flow.svg")
}

func TestRepeatedWindows(t *testing.T) {
	host := testtool.Must(os.Hostname())
	for _, c := range []struct {
		options, path string
		want          map[string]string
		doneAt        int
	}{
		{"batch_range=[1,2];repeat=2", "p", map[string]string{"p.1": "1", "p.2": "3"}, 4},
		{"batch_range=[0,2];repeat=2;every=2", "%n-%%n", map[string]string{"1-%n": "0, 1", "2-%n": "2, 3"}, 4},
		{"batch_range=[1,3];every=4", "", map[string]string{"profile.1": "1, 2", "profile.2": "5"}, -1},
		{"batch_range=[5,6]", "%h-%p", map[string]string{fmt.Sprint(host, "-", os.Getpid()): "5"}, -1},
	} {
		dir := t.TempDir()
		doneAt := loop(t, c.options+";profile_path="+dir+"/"+c.path, 6, io.Discard)
		if files := testtool.Must(os.ReadDir(dir)); doneAt != c.doneAt || len(files) != len(formats)*len(c.want) {
			t.Errorf("%s: done at %d, with %v", c.options, doneAt, files)
		}
		for base, steps := range c.want {
			if got := readFiles(t, filepath.Join(dir, base)).slices(); !strings.HasPrefix(got, steps+", ProfileStep") {
				t.Errorf("%s: %s has %s", c.options, base, got)
			}
		}
	}
}

func TestTimerOnly(t *testing.T) {
	dir := t.TempDir()
	loop(t, "batch_range=[1,4];timer_only=1;profile_path="+dir+"/p", 6, io.Discard)
	text := string(testtool.Must(os.ReadFile(dir + "/p.summary.txt")))
	testtool.WantIn(t, text, "Steps 1 to 3", "steps/s")
	if strings.Contains(text, "Event") || len(testtool.Must(os.ReadDir(dir))) != 1 {
		t.Errorf("more than step times were written:\n%s", text)
	}
}

func TestStepperFailsBeforeTheWindow(t *testing.T) {
	for want, opts := range map[string]profiler.Options{
		"cannot write": {ProfilePath: "stepper_test.go/p"}, "batch_range is [3,1]": {BatchRange: [2]int{3, 1}},
	} {
		s := profiler.NewStepper(opts)
		for range 2 {
			done, err := s.Step()
			testtool.WantIn(t, fmt.Sprint(done, err), "false", want)
		}
	}
}

func TestShortLoopSaysSo(t *testing.T) {
	testtool.Run(t, func() { loop(t, "profile_path="+t.TempDir()+"/", 3, io.Discard) }).WantWarnings(t, "ended after 3 steps")
}

func TestShortLoopSaysSoAtExit(t *testing.T) {
	_, res := runWithBase(t, func(base string) {
		for range 3 {
			testtool.Want(t, "error", profiler.AddStep("profile_path="+base), nil)
		}
		bridge.Exit(5)
	}, testtool.ExitCode(5))
	res.WantWarnings(t, "the loop ended after 3 steps, and batch_range begins at step 10")
}

func TestShortLoopThatJustReturnsWasToldWhatItNeeds(t *testing.T) {
	_, res := runWithBase(t, func(base string) {
		for range 3 {
			testtool.Want(t, "error", profiler.AddStep("profile_path="+base), nil)
		}
	})
	const notice = "Profiling steps 10 to 19 (batch_range). The profile is written when step 20 begins.\n"
	testtool.Want(t, "notices", strings.Count(res.Output, notice), 1)
}

func TestAddStep(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		last    int
	}{
		"exits": {commonest, 19}, "goes on": {commonest + ";exit_on_finished=no;repeat=2;every=10;profile_path=model.profil%n", 39},
	} {
		t.Run(name, func(t *testing.T) {
			dir, ending := t.TempDir(), testtool.Env()
			if name == "exits" {
				ending = testtool.ExitCode(0)
			}
			res := testtool.Run(t, func() {
				t.Chdir(os.Getenv("DIR"))
				for n := range 40 {
					if err := errors.Join(profiler.AddStep(""), profiler.AddStep("None"), profiler.AddStep(c.options)); err != nil {
						t.Fatal(err)
					}
					tick(fmt.Sprint(n))
					fmt.Printf("ran %d.\n", n)
				}
			}, testtool.Env("SOT_EVENT_LEVEL=1", "DIR="+dir), ending)
			res.WantWarnings(t, "no device")
			if !strings.Contains(res.Output, fmt.Sprintf("ran %d.", c.last)) || strings.Contains(res.Output, fmt.Sprintf("ran %d.", c.last+1)) {
				t.Errorf("the loop did not end at step %d:\n%s", c.last, res.Output)
			}
			base, _ := strings.CutSuffix(testtool.Must(filepath.Glob(dir + "/*.summary.txt"))[0], ".summary.txt")
			if got := readFiles(t, base).slices(); !strings.HasPrefix(got, "10, 11, 12, 13, 14, 15, 16, 17, 18, 19, ProfileStep#10") {
				t.Errorf("slices are %s", got)
			}
		})
	}
}

func TestBusyLastWindowEndsTheStepper(t *testing.T) {
	other := testtool.Must(profiler.Start())
	defer other.Stop() //nolint:errcheck // it has no files
	s := profiler.NewStepper(profiler.Options{BatchRange: [2]int{0, 1}, State: profiler.CPU, ProfilePath: t.TempDir() + "/"})
	if done, err := s.Step(); !done || !errors.Is(err, profiler.ErrBusy) {
		t.Errorf("Step returned %v, %v", done, err)
	}
}
