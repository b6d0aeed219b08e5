package profiler

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"

	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// State says whether device work is timed.
type State string

// The states. The zero value means [All]. Host ranges are recorded in each.
const (
	CPU State = "CPU"
	GPU State = "GPU"
	All State = "All"
)

var states = []State{CPU, GPU, All}

// Forever is the [Options.Repeat] that never ends.
const Forever = -1

// Options says which steps a [Stepper] records, and what it writes. A zero field
// means its default, except for ExitOnFinished. The keys are those of [ParseOptions].
type Options struct {
	// BatchRange (batch_range) holds the calls of Step that open and close the
	// window, counting from 0. The default is [10,20], which records steps 10 to 19.
	BatchRange [2]int
	// State (state) turns [TimeDevice] off if it is [CPU].
	State State
	// SortedKey (sorted_key) orders the summary.
	SortedKey SortKey
	// TracerOption (tracer_option) picks the summary's rows.
	TracerOption Detail
	// ProfilePath (profile_path) is the base name of the files, in which %p is the
	// process id, %h the host, %n the window's number from 1, and %% a percent sign.
	// The default is "profile" in the temporary folder, with a random suffix
	// if another user has that name. A path that ends in a separator gets the name "profile"
	// too. Repeated windows get ".%n" if there is no %n.
	ProfilePath string
	// ExitOnFinished (exit_on_finished) makes [AddStep] end the process after the
	// last window. [ParseOptions] defaults it to true. A Stepper never exits.
	ExitOnFinished bool
	// TimerOnly (timer_only) records step times and nothing else, writes only the
	// summary, and leaves the native tools alone.
	TimerOnly bool
	// RecordShapes (record_shapes) keeps span attributes in the timeline.
	RecordShapes bool
	// Repeat (repeat) is the number of windows, or [Forever]. The default is one.
	Repeat int
	// Every (every) is the number of steps from one window's opening to the next.
	// The default is BatchRange[1], so that each window has the same wait before it.
	Every int
	// Output is given each summary and the paths of the files. The default is os.Stderr.
	// It is called on another goroutine, and its failure is a warning.
	Output io.Writer
}

// withDefaults fills the zero fields, and checks the rest.
func (o Options) withDefaults() (Options, error) {
	o.BatchRange = cmp.Or(o.BatchRange, [2]int{10, 20})
	o.State, o.SortedKey = cmp.Or(o.State, All), cmp.Or(o.SortedKey, ByTotal)
	o.TracerOption = cmp.Or(o.TracerOption, DefaultDetail)
	o.ProfilePath = cmp.Or(o.ProfilePath, defaultPath())
	o.Repeat, o.Every = cmp.Or(o.Repeat, 1), cmp.Or(o.Every, o.BatchRange[1])

	if err := checkRange(o.BatchRange); err != nil {
		return o, err
	}
	var errs []error
	if length := o.BatchRange[1] - o.BatchRange[0]; o.Every < length {
		errs = append(errs, fmt.Errorf("every is %d, but a window lasts %d steps", o.Every, length))
	}
	if o.Repeat < Forever {
		errs = append(errs, fmt.Errorf("repeat is %d; use a number of windows", o.Repeat))
	}
	if strings.ContainsRune(o.ProfilePath, 0) {
		errs = append(errs, errors.New("profile_path holds a NUL"))
	}
	return o, errors.Join(append(errs, oneOf("state", o.State, states),
		oneOf("sorted_key", o.SortedKey, sortKeys), oneOf("tracer_option", o.TracerOption, details))...)
}

func checkRange(r [2]int) error {
	if r[0] < 0 || r[1] <= r[0] {
		return fmt.Errorf("batch_range is [%d,%d]; use [a,b] with 0 <= a < b", r[0], r[1])
	}
	return nil
}

func defaultPath() string { return filepath.Join(os.TempDir(), "profile") }

// checkPath reports whether a window of that base name will have a place for its files.
func (o Options) checkPath(basename string) error {
	err := checkWritable(basename)
	if errors.Is(err, atomicfile.ErrForeign) && o.ProfilePath == defaultPath() {
		return nil
	}
	return err
}

// basename expands ProfilePath for the nth window.
func (o Options) basename(n int) string {
	path := o.ProfilePath
	if os.IsPathSeparator(path[len(path)-1]) {
		path += "profile"
	}
	if o.Repeat != 1 && !strings.Contains(strings.ReplaceAll(path, "%%", ""), "%n") {
		path += ".%n"
	}
	return setting.Path(path, "%n", strconv.Itoa(n))
}
