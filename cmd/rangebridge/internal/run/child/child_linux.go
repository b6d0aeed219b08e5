package child

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// passedOn lists the signals that are the command's to handle.
var passedOn = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH, unix.SIGABRT, unix.SIGPWR,
}

// ignoredAtStart is read before main can handle a signal, which would undo nohup's work.
var ignoredAtStart = slices.DeleteFunc(slices.Clone(passedOn), func(s os.Signal) bool { return !signal.Ignored(s) })

// StartError says why a command could not be run.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.Name, e.Err) }

// Status is what a shell would give: 127 if there is no such command, and otherwise 126.
func (e *StartError) Status() Status {
	if errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist) {
		return Status{Code: 127}
	}
	return Status{Code: 126}
}

func startError(name string, err error) *StartError {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // the outer ones repeat the name
	}
	return &StartError{name, err}
}

// Find returns the path of a command, as a shell finds it. The error is a [*StartError].
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", startError(name, err)
	}
	return path, nil
}

// Process is a command that has been started.
type Process struct {
	// Ended is closed when the command has ended. Status is then set.
	Ended  chan struct{}
	Status Status
	// Interrupted is done once a signal asks this process to stop after the command has ended.
	Interrupted context.Context

	process *os.Process
}

// Start runs a command with this process's standard streams, terminal and process group,
// and passes signals on to it. The error is a [*StartError].
func Start(path string, args, env []string) (*Process, error) {
	signals := make(chan os.Signal, 64)
	for _, s := range passedOn {
		if slices.Contains(ignoredAtStart, s) {
			signal.Ignore(s)
		} else {
			signal.Notify(signals, s)
		}
	}
	// A closed standard stream must fail a write of ours, and not end this process.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)

	attributes := &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}
	process, err := os.StartProcess(path, args, attributes)
	if errors.Is(err, unix.ENOEXEC) { // a script with no #! line
		process, err = os.StartProcess("/bin/sh", slices.Concat([]string{"sh", path}, args[1:]), attributes)
	}
	if err != nil {
		signal.Stop(signals)
		return nil, startError(args[0], err)
	}
	interrupted, interrupt := context.WithCancel(context.Background())
	p := &Process{Ended: make(chan struct{}), Interrupted: interrupted, process: process}
	go p.wait()
	go p.passOn(signals, interrupt)
	return p, nil
}

// wait reaps every child, since orphans become the children of a container's process 1.
func (p *Process) wait() {
	defer close(p.Ended)
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			p.Status = Status{Code: 1}
			return
		case status.Stopped():
			if pid == p.process.Pid && status.StopSignal() == unix.SIGTSTP {
				p.suspendToo()
			}
		case pid == p.process.Pid && status.Signaled():
			p.Status = Status{Code: 128 + int(status.Signal()), signal: status.Signal()}
			return
		case pid == p.process.Pid:
			p.Status = Status{Code: status.ExitStatus()}
			return
		}
	}
}

// suspendToo stops this process after a command that has suspended itself in a terminal's
// foreground. The shell watches this process alone, and would not take the terminal back.
func (p *Process) suspendToo() {
	// A Ctrl-Z stops both processes. If it was that, the command is going again after this sleep.
	time.Sleep(50 * time.Millisecond)
	var change unix.Siginfo
	err := unix.Waitid(unix.P_PID, p.process.Pid, &change, unix.WCONTINUED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	if err == nil && change.Signo == 0 && p.inForeground() {
		_ = unix.Kill(os.Getpid(), unix.SIGTSTP)
	}
}

func (p *Process) passOn(signals <-chan os.Signal, interrupt func()) {
	for running := true; running; {
		select {
		case s := <-signals:
			if !p.gotFromTerminal(s) {
				_ = p.process.Signal(s) // it may have just ended
			}
		case <-p.Ended:
			running = false
		}
	}
	// A signal to the whole group may end the command before this process hears of it.
	const echo = 250 * time.Millisecond
	ended := time.Now()
	for s := range signals {
		if (s == unix.SIGINT || s == unix.SIGTERM || s == unix.SIGQUIT) && time.Since(ended) > echo {
			interrupt()
		}
	}
}

// gotFromTerminal reports whether s is a signal that a terminal sends to its foreground
// group, and the command is in that group. A second Ctrl-C would make many programs abort.
func (p *Process) gotFromTerminal(s os.Signal) bool {
	return (s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGWINCH) && p.inForeground()
}

// inForeground reports whether the command and this process are in the terminal's foreground group.
func (p *Process) inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(p.process.Pid)
	return err == nil && int(foreground) == group && group == unix.Getpgrp()
}

// Status is how a command ended.
type Status struct {
	// Code is its exit status, or 128 and the number of the signal that ended it.
	Code   int
	signal syscall.Signal
}

// Raise ends this process by the signal that ended the command, so that a shell's loop
// stops at Ctrl-C. It returns if there was none, or if it cannot.
func (s Status) Raise() {
	// Go answers other signals with a stack dump, and process 1 cannot end by its own signal.
	if !slices.Contains([]syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGKILL}, s.signal) || os.Getpid() == 1 {
		return
	}
	signal.Reset(s.signal)
	_ = unix.Kill(os.Getpid(), s.signal)
	time.Sleep(time.Second) // for another thread to take it
}
