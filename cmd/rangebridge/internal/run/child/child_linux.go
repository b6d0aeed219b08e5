package child

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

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
	ID int
	// Ended is closed when the command has ended. Status is then set.
	Ended  chan struct{}
	Status Status
	// Interrupted is done once a signal asks this process to stop after the command has ended.
	Interrupted context.Context

	process *os.Process
	endedAt time.Time
	// stops gets each signal that stops the command.
	stops chan unix.Signal
	// tookTerminal is set once the command has stopped with the terminal in a group of its own, as a shell does.
	tookTerminal bool
	// One witness is in this process's group. The other is for a command that has left that.
	inGroup, apart *witness
}

// Start runs a command with this process's descriptors, terminal, process group and ignored
// signals, and passes signals on to it. It closes the descriptors here, apart from standard
// output, standard error and kept. A process can start one command. If the command is at fault, the error is a [*StartError].
func Start(path string, args, env []string, kept int) (*Process, error) {
	ignored := ignoredAtStart()
	signals, err := catchAll()
	if err != nil {
		return nil, err
	}
	process, link, err := launch(path, args, env, ignored)
	if err != nil {
		return nil, fmt.Errorf("cannot start a process, which needs /proc: %w", err)
	}
	defer link.Close()
	closeInherited(kept)
	Release(unix.Stdin)
	interrupted, interrupt := context.WithCancel(context.Background())
	p := &Process{
		ID: process.Pid, Ended: make(chan struct{}), Interrupted: interrupted, process: process, stops: make(chan unix.Signal),
		inGroup: startWitness(args, false), apart: startWitness(args, true),
	}
	go p.wait()
	go p.follow(signals, interrupt)
	// Only now, since a signal that the witnesses missed would reach the command twice.
	if err := proceed(link); err != nil {
		<-p.Ended
		return nil, startError(args[0], err)
	}
	return p, nil
}

func (p *Process) wait() {
	p.Status, p.endedAt = p.reap(), time.Now()
	p.inGroup.dismiss()
	p.apart.dismiss()
	close(p.Ended)
}

// reap reaps every child until the command ends, since orphans become the children of a container's process 1.
func (p *Process) reap() Status {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return Status{Code: 1}
		case pid != p.ID:
		case status.Stopped():
			p.stops <- status.StopSignal()
		case status.Signaled():
			return Status{Code: 128 + int(status.Signal()), signal: status.Signal()}
		default:
			return Status{Code: status.ExitStatus()}
		}
	}
}

func (p *Process) hasEnded() bool {
	select {
	case <-p.Ended:
		return true
	default:
		return false
	}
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
	// Other signals may dump core, and process 1 cannot end by its own signal.
	if slices.Contains([]syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM, unix.SIGKILL}, s.signal) && os.Getpid() != 1 {
		raise(s.signal)
	}
}
