package profiler

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/native/cuda"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/profiler/internal/recorder"
)

// maxSteps caps the step times that one window keeps.
const maxSteps = 1_000_000

// Stepper opens and closes windows as a loop goes by. It is safe for concurrent use.
type Stepper struct {
	opts Options

	mu       sync.Mutex
	calls    int
	windows  int // opened or tried
	open     *stepWindow
	done     bool
	unusable error
	noDevice diag.Once
}

// NewStepper returns a Stepper. If opts are bad, [Stepper.Step] says so.
func NewStepper(opts Options) *Stepper {
	s := &Stepper{}
	var err error
	if s.opts, err = opts.withDefaults(); err != nil {
		s.unusable = fmt.Errorf("rangebridge: profiler options: %w", err)
	}
	if s.opts.Output == nil {
		s.opts.Output = os.Stderr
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == 0 && s.unusable == nil && !s.done {
		s.unusable = checkWritable(s.opts.basename(1))
	}
	call := s.calls
	s.calls++
	if s.unusable != nil || s.done {
		return s.done, s.unusable
	}

	first, length := s.opts.BatchRange[0], s.opts.BatchRange[1]-s.opts.BatchRange[0]
	if s.open != nil {
		if call-s.open.first < length {
			s.open.beginStep()
			return false, nil
		}
		err = s.closeWindow()
		s.done = s.windows == s.opts.Repeat
	}
	if !s.done && call >= first && (call-first)%s.opts.Every == 0 {
		if openErr := s.openWindow(call); openErr != nil {
			s.done, err = s.windows == s.opts.Repeat, errors.Join(err, openErr)
		}
	}
	return s.done, err
}

// Close writes a window that the loop left open, and makes later steps do
// nothing. If the loop ended before any window opened, it warns of that.
func (s *Stepper) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.done && s.windows == 0 && s.unusable == nil {
		diag.Warnf("nothing was profiled: the loop ended after %d steps, and batch_range begins at %d",
			s.calls, s.opts.BatchRange[0])
	}
	s.done = true
	if s.open == nil {
		return nil
	}
	return s.closeWindow()
}

func (s *Stepper) closeWindow() error {
	defer func() { s.open = nil }()
	return s.open.stop()
}

func (s *Stepper) openWindow(call int) error {
	s.windows++
	o := &s.opts
	w := &stepWindow{opts: o, basename: o.basename(s.windows), first: call}
	if o.TimerOnly {
		began := time.Now()
		w.stop = func() error {
			return w.deliver(&Profile{capture: &profile.Profile{Began: began, Length: time.Since(began)}})
		}
	} else {
		if _, err := cuda.ContextOf(0); err != nil && o.State != CPU {
			s.noDevice.Warnf("state=%s, but there is no device to time, so only the host is profiled: %w", o.State, err)
		}
		window, err := start(windowConfig{
			limit: recorder.DefaultLimit, attributes: o.RecordShapes, hostOnly: o.State == CPU,
			sortKey: o.SortedKey, detail: o.TracerOption, basename: &w.basename, deliver: w.deliver,
		})
		if err != nil {
			return err
		}
		w.stop = func() error { _, err := window.Stop(); return err }
	}
	w.beginStep()
	s.open = w
	return nil
}

// stepWindow is one window of a Stepper.
type stepWindow struct {
	opts     *Options
	basename string
	first    int
	stop     func() error

	mu     sync.Mutex // bridge.Exit may close the window from another goroutine
	starts []time.Time
	extra  int64
}

func (w *stepWindow) beginStep() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// One more is kept, as the end of the last.
	if len(w.starts) <= maxSteps {
		w.starts = append(w.starts, time.Now())
	}
	if len(w.starts) > maxSteps {
		w.extra++
	}
}

func (w *stepWindow) addSteps(c *profile.Profile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, at := range w.starts[:min(len(w.starts), maxSteps)] {
		step := profile.Step{Number: w.first + i, Start: min(at.Sub(c.Began), c.Length), End: c.Length}
		if i+1 < len(w.starts) {
			step.End = min(w.starts[i+1].Sub(c.Began), c.Length)
		}
		c.Steps = append(c.Steps, step)
	}
	c.Note(w.extra, fmt.Sprintf("Steps not timed, past the first %d", maxSteps))
}

// deliver prints the summary even if the files cannot be written.
func (w *stepWindow) deliver(p *Profile) error {
	w.addSteps(p.capture)
	var err error
	if w.opts.TimerOnly {
		err = p.Dump(w.basename, Summary)
	} else {
		err = p.dumpAll(w.basename)
	}
	var report bytes.Buffer
	_ = p.Write(&report, Summary) // a Buffer cannot fail
	if path := func(f Format) string { return names.Printable(fileName(w.basename, f)) }; err == nil {
		fmt.Fprintf(&report, "\nSummary:  %s\n", path(Summary))
		if !w.opts.TimerOnly {
			fmt.Fprintf(&report, "Timeline: %s (open it at https://ui.perfetto.dev)\n", path(ChromeTimeline))
			fmt.Fprintf(&report, "Memory:   %s (open it in a browser)\n", path(MemoryFlow))
		}
	}
	_, _ = report.WriteTo(w.opts.Output) // the files are what counts
	return err
}
