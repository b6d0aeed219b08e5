package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// redraw is the pause before progress first shows, and between its updates.
const redraw = 200 * time.Millisecond

// console is where a command writes. Progress shows only on a terminal.
type console struct {
	stdout, stderr io.Writer
	terminal       bool
	drawn          time.Time
	showing        bool
}

func newConsole(stdout, stderr io.Writer) *console {
	f, ok := stderr.(*os.File)
	terminal := ok && isatty.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb"
	return &console{stdout: stdout, stderr: stderr, terminal: terminal, drawn: time.Now()}
}

func (c *console) progress(stage string, done, total int) {
	// A stage with no total says nothing more until it ends.
	if !c.terminal || total > 0 && time.Since(c.drawn) < redraw {
		return
	}
	c.drawn, c.showing = time.Now(), true
	if total > 0 {
		stage = fmt.Sprintf("%s: %d of %d (%d%%)", stage, done, total, 100*int64(done)/int64(total))
	}
	fmt.Fprintf(c.stderr, "\r\x1b[K%s", stage)
}

// warn writes one line to standard error, in place of any progress.
func (c *console) warn(line string) {
	c.clearProgress()
	fmt.Fprintln(c.stderr, "rangebridge:", names.Printable(line))
}

func (c *console) clearProgress() {
	if c.showing {
		fmt.Fprint(c.stderr, "\r\x1b[K")
		c.showing = false
	}
}
