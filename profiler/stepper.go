package profiler

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/native/cuda"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// Stepper opens and closes windows as a loop goes by. It is safe for concurrent use,
// and [Options.Output] and the error handler may call it.
type Stepper struct {
	opts    Options
	printer printer
	// succeeded says that Step closed the last window, and wrote its files.
	succeeded atomic.Bool
	// waiting lets bridge.Exit say that the first window never opened.
	waiting *shutdown.Window

	mu                 sync.Mutex
	calls              int
	windows            int // opened or tried
	open               *stepWindow
	done               bool
	unusable           error
	noDevice, tooShort diag.Once
}

// NewStepper returns a Stepper. If opts are bad, [Stepper.Step] says so.
func NewStepper(opts Options) *Stepper {
	s := &Stepper{}
	var err error
	s.opts, err = opts.withDefaults()
	if err != nil {
		s.unusable = fmt.Errorf("rangebridge: profiler options: %w", err)
	}
	s.printer.to = s.opts.Output
	if s.printer.to == nil {
		s.printer.to = os.Stderr
	}
	return s
}

// Step is called at the top of each step, outside that step's ranges. It opens
// the window on call BatchRange[0], and closes it and writes its files on call
// BatchRange[1]. done is true once the last window has closed. Step never exits.
//
// Bad options, or a path that cannot be written, give their error from the first
// call on. A window that fails later gives its error once, and counts as closed.
func (s *Stepper) Step() (done bool, err error) {
	s.change(func() {
		wasDone := s.done
		err = s.step()
		done = s.done
		if done && !wasDone {
			s.succeeded.Store(err == nil)
		}
	})
	return done, err
}

// Close writes a window that the loop left open, and makes later steps do
// nothing. If the loop ended before any window opened, it warns of that, as bridge.Exit does.
func (s *Stepper) Close() (err error) {
	s.change(func() {
		s.stopWaiting()
		s.done = true
		if s.open != nil {
			err = s.closeWindow()
		}
	})
	return err
}

// stopWaiting is for a loop that has ended. It warns if no window opened.
func (s *Stepper) stopWaiting() {
	shutdown.RemoveWindow(s.waiting)
	if !s.done && s.windows == 0 && s.unusable == nil {
		s.tooShort.Warnf("nothing was profiled: the loop ended after %d steps, and batch_range begins at step %d, counting from 0",
			s.calls, s.opts.BatchRange[0])
	}
}

// change runs do under the lock. Only then does it wait for the user's code, which
// may call back: for Output to take a summary, and for the error handler.
func (s *Stepper) change(do func()) {
	var closed *stepWindow
	var mayHaveWarned bool
	func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		open, windows, done := s.open, s.windows, s.done
		do()
		if s.open != open {
			closed = open
		}
		mayHaveWarned = closed != nil || s.windows != windows || s.done != done
	}()
	if closed != nil && !shutdown.Within(shutdown.Timeout(), closed.printing.Wait) {
		s.printer.stuck.Warnf("the profiler's Output has not taken the summary within %s, so the loop goes on", shutdown.TimeoutEnvVar)
	}
	// An ordinary step never waits for the handler.
	if mayHaveWarned {
		diag.Flush()
	}
}

func (s *Stepper) step() error {
	if s.calls == 0 && s.unusable == nil && !s.done {
		s.unusable = s.opts.checkPath(s.opts.basename(1))
		if s.unusable == nil {
			s.waiting = &shutdown.Window{Finish: func() { s.change(s.stopWaiting) }}
			shutdown.AddWindow(s.waiting)
		}
	}
	call := s.calls
	s.calls++
	if s.unusable != nil || s.done {
		return s.unusable
	}

	var err error
	first, length := s.opts.BatchRange[0], s.opts.BatchRange[1]-s.opts.BatchRange[0]
	if s.open != nil {
		if call-s.open.first < length {
			s.open.beginStep()
			return nil
		}
		err = s.closeWindow()
		s.done = s.windows == s.opts.Repeat
	}
	if !s.done && call >= first && (call-first)%s.opts.Every == 0 {
		if openErr := s.openWindow(call); openErr != nil {
			s.done, err = s.windows == s.opts.Repeat, errors.Join(err, openErr)
		}
	}
	return err
}

func (s *Stepper) closeWindow() error {
	defer func() { s.open = nil }()
	return s.open.stop()
}

func (s *Stepper) openWindow(call int) error {
	shutdown.RemoveWindow(s.waiting)
	s.windows++
	w := &stepWindow{opts: &s.opts, printer: &s.printer, basename: s.opts.basename(s.windows), first: call}
	if s.opts.TimerOnly {
		w.startTimer()
	} else if err := w.startRecording(); err != nil {
		return err
	}
	w.beginStep()
	s.open = w
	if s.opts.TimerOnly || s.opts.State == CPU {
		return nil
	}
	if _, err := cuda.ContextOf(0); err != nil {
		s.noDevice.Warnf("state=%s, but there is no device to time, so only the host is profiled: %w", s.opts.State, err)
	}
	return nil
}
