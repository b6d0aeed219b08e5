package child

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sweep is how long a sender may take from one process of a unit to another.
	sweep = 100 * time.Millisecond
	// patience is the longest wait for a witness, and how long its word holds until it is used.
	patience = time.Second
)

// witness is an idle shell beside the command, which says what signals it gets. Nobody has a
// reason to pick it out. So a signal that it gets too was sent to a whole group or unit, and the
// command has it already.
//
// It is not this executable, which "kill $(pidof rangebridge)" would pick out. It has the command's
// arguments, so "pkill -f" takes both or neither.
type witness struct {
	shell     *exec.Cmd
	questions io.Writer
	// answers is closed when the shell has ended.
	answers chan struct{}

	mutex sync.Mutex
	// until holds the time up to which a signal to this process is one that the witness got too.
	until [lastSignal + 1]time.Time
	// at holds when it last got each.
	at [lastSignal + 1]time.Time
}

// startWitness returns nil if there is no shell. It is outside this process's group if apart is set.
func startWitness(args []string, apart bool) *witness {
	var script strings.Builder
	for s := range catchable {
		fmt.Fprintf(&script, "trap 'echo %d; trapped=1' %[1]d; ", s)
	}
	script.WriteString(`while trapped=; read -r line || [ "$trapped" ]; do echo "$line"; done`)
	shell := &exec.Cmd{
		Path: "/bin/sh", Args: slices.Concat([]string{"sh", "-c", `eval "$witness"`, "signal-witness-for"}, args),
		Env: []string{"witness=" + script.String()}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setpgid: apart},
	}
	questions, _ := shell.StdinPipe() // if either fails, no question is answered
	said, _ := shell.StdoutPipe()
	if questions == nil || said == nil || shell.Start() != nil {
		return nil
	}
	w := &witness{shell: shell, questions: questions, answers: make(chan struct{}, 1)}
	go w.listen(said)
	w.catchUp()
	return w
}

func (w *witness) listen(said io.Reader) {
	defer close(w.answers)
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if s, err := strconv.Atoi(lines.Text()); err == nil && s > 0 && s <= lastSignal {
			w.mutex.Lock()
			w.at[s], w.until[s] = time.Now(), time.Now().Add(patience)
			w.mutex.Unlock()
		} else if lines.Text() == "?" && len(w.answers) == 0 {
			w.answers <- struct{}{}
		}
	}
}

// catchUp returns once the witness has told of every signal so far.
func (w *witness) catchUp() {
	select {
	case <-w.answers: // one that came too late
	default:
	}
	_, _ = io.WriteString(w.questions, "?\n")
	select {
	case <-w.answers:
	case <-time.After(patience):
	}
}

// gotToo reports whether the witness, which may be nil, got a signal that this process got then.
func (w *witness) gotToo(s unix.Signal, then time.Time) bool {
	if w == nil {
		return false
	}
	holds := func() bool {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if then.After(w.until[s]) {
			return false
		}
		// A sender may signal this process first and then its group, as timeout does.
		w.until[s] = w.at[s].Add(sweep / 5)
		return true
	}
	for time.Since(then) < sweep {
		if holds() {
			return true
		}
		time.Sleep(sweep / 20)
	}
	w.resume()
	w.catchUp()
	return holds()
}

// resume continues a witness that was stopped with its group, when only this process was continued.
func (w *witness) resume() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.shell.Process.Pid))
	if !strings.Contains(string(status), "(stopped)") {
		return
	}
	_ = w.shell.Process.Signal(unix.SIGCONT)
	w.catchUp()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.until[unix.SIGCONT] = time.Time{} // the command did not get that one
}

func (w *witness) dismiss() {
	if w != nil {
		_ = w.shell.Process.Kill()
		_ = w.shell.Wait()
	}
}
