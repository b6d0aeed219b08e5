package profiler

import (
	"fmt"
	"os"
	"sync"

	"github.com/rangebridge/rangebridge/bridge"
	"github.com/rangebridge/rangebridge/internal/base/diag"
)

// process is the state behind AddStep.
var process struct {
	sync.Mutex
	stepper *Stepper
	bad     error
}

// AddStep is [Stepper.Step] on one Stepper for the whole process, as
// add_profiler_step is in PaddlePaddle's model zoos. The first options that are
// not empty or None set it up, through [ParseOptions]; empty ones do nothing.
//
// After the last window, AddStep ends the process with status 0 through
// bridge.Exit, unless exit_on_finished is false or the files could not be written.
// If the loop may end sooner, leave through bridge.Exit, which writes an open window, or
// says that none opened. Nothing runs when main returns, so the first call prints to
// standard error how many steps the profile needs.
func AddStep(options string) error {
	if options == "" || len(entries(options)) == 0 {
		return nil
	}
	s, first, err := processStepper(options)
	if err == nil {
		_, err = s.Step()
	}
	if first && err == nil {
		steps := s.opts.BatchRange
		fmt.Fprintf(os.Stderr, "Profiling steps %d to %d (batch_range). The profile is written when step %d begins.\n", steps[0], steps[1]-1, steps[1])
	}
	if first {
		diag.Flush()
	}
	if err == nil && s.opts.ExitOnFinished && s.succeeded.Load() {
		bridge.Exit(0)
	}
	return err
}

// processStepper returns the Stepper of the process, and whether this call read its options.
func processStepper(options string) (s *Stepper, first bool, err error) {
	process.Lock()
	defer process.Unlock()
	first = process.stepper == nil && process.bad == nil
	if first {
		var opts Options
		opts, process.bad = parseOptions(options)
		if process.bad == nil {
			process.stepper = NewStepper(opts)
		}
	}
	return process.stepper, first, process.bad
}
