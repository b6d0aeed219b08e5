package profiler

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/profiler/internal/recorder"
)

// maxSteps caps the step times that one window keeps.
const maxSteps = 1_000_000

// stepWindow is one window of a Stepper.
type stepWindow struct {
	opts     *Options
	printer  *printer
	basename string
	first    int
	stop     func() error
	// printing is done when Output has taken the summary.
	printing sync.WaitGroup

	mu     sync.Mutex // bridge.Exit may close the window from another goroutine
	starts []time.Time
	// untimed counts the steps past maxSteps.
	untimed int64
}

func (w *stepWindow) startRecording() error {
	o := w.opts
	if err := o.checkPath(w.basename); err != nil {
		return err
	}
	window, err := start(windowConfig{
		limit: recorder.DefaultLimit, attributes: o.RecordShapes, hostOnly: o.State == CPU,
		sortKey: o.SortedKey, detail: o.TracerOption, deliver: w.deliver,
	})
	if err != nil {
		return err
	}
	w.stop = func() error {
		_, err := window.Stop()
		return err
	}
	return nil
}

// startTimer begins a timer_only window, which records nothing but steps.
func (w *stepWindow) startTimer() {
	began := time.Now()
	atExit := &shutdown.Window{Finish: func() {
		if err := w.stop(); err != nil {
			diag.Report(err)
		}
	}}
	w.stop = sync.OnceValue(func() error {
		defer shutdown.RemoveWindow(atExit)
		return w.deliver(&Profile{capture: &profile.Profile{Began: began, Length: time.Since(began)}})
	})
	shutdown.AddWindow(atExit)
}

func (w *stepWindow) beginStep() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// One more is kept, as the end of the last.
	if len(w.starts) <= maxSteps {
		w.starts = append(w.starts, time.Now())
	}
	if len(w.starts) > maxSteps {
		w.untimed++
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
	c.Note(w.untimed, fmt.Sprintf("Steps not timed, past the first %d", maxSteps))
}

// deliver prints the summary even if the files cannot be written.
func (w *stepWindow) deliver(p *Profile) error {
	w.addSteps(p.capture)
	err := w.writeFiles(p)
	w.printer.print(w.report(p, err == nil), &w.printing)
	return err
}

// writeFiles picks a name that nobody can foresee if another user has taken the default path.
func (w *stepWindow) writeFiles(p *Profile) error {
	wanted := formats
	if w.opts.TimerOnly {
		wanted = formats[:1]
	}
	err := p.dump(w.basename, wanted)
	// A name that is taken during the writing fails only at the rename.
	taken := errors.Is(err, atomicfile.ErrForeign) || errors.Is(err, fs.ErrPermission)
	if !taken || w.opts.ProfilePath != defaultPath() {
		return err
	}
	w.basename += "-" + rand.Text()[:8]
	return p.dump(w.basename, wanted)
}

// report returns the summary, and the paths of the files if they were written.
func (w *stepWindow) report(p *Profile, written bool) *bytes.Buffer {
	report := &bytes.Buffer{}
	_ = p.Write(report, Summary) // a Buffer cannot fail
	if !written {
		return report
	}
	path := func(f Format) string { return names.Printable(fileName(w.basename, f)) }
	fmt.Fprintf(report, "\nSummary:  %s\n", path(Summary))
	if !w.opts.TimerOnly {
		fmt.Fprintf(report, "Timeline: %s (open it at https://ui.perfetto.dev)\n", path(ChromeTimeline))
		fmt.Fprintf(report, "Memory:   %s (open it in a browser)\n", path(MemoryFlow))
	}
	return report
}
