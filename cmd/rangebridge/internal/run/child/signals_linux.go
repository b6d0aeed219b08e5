package child

import (
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A signal to the whole group may end the command before this process hears of it, by up to echo.
	echo = 250 * time.Millisecond
	// A command that stops within stopsWithin of a signal that asks it to has heeded that.
	stopsWithin = 2 * time.Second
)

func asksToStop(s unix.Signal) bool {
	return s == unix.SIGTSTP || s == unix.SIGTTIN || s == unix.SIGTTOU
}

// follow passes signals on, and stops this process when its caller has stopped the command.
// A shell watches this process alone, and would otherwise not take the terminal back.
func (p *Process) follow(signals <-chan caught, interrupt func()) {
	var stoppedBy unix.Signal
	var asked time.Time
	for {
		select {
		case stoppedBy = <-p.stops:
			if group := p.group(); group != unix.Getpgrp() && group == foregroundGroup() {
				p.tookTerminal = true
			}
			if p.tookTerminal && stoppedBy == unix.SIGSTOP {
				stoppedBy = unix.SIGTSTP // which does nothing if no shell is there to continue this process
			}
		case c := <-signals:
			p.take(&c, interrupt)
			if asksToStop(c.signal()) {
				asked = c.at
			}
		}
		wanted := time.Since(asked) < stopsWithin || p.tookTerminal || stoppedBy == unix.SIGTSTP && inForeground()
		if stoppedBy != 0 && wanted && !p.hasGoneOn() {
			raise(stoppedBy)
			stoppedBy, asked = 0, time.Time{}
		}
	}
}

func (p *Process) take(c *caught, interrupt func()) {
	s, fromKernel := c.signal(), c.code > 0
	switch {
	case fromKernel && s == unix.SIGXCPU, !fromKernel && int(c.sender) == os.Getpid():
		// It is about this process's own limits or writes.
	case fromKernel && (s == unix.SIGTTIN || s == unix.SIGTTOU):
		if !inForeground() {
			raise(s)
		}
	case !p.hasEnded():
		if s == unix.SIGCONT && p.tookTerminal && inForeground() {
			setForegroundGroup(p.group())
		}
		if !p.hasToo(c) {
			p.send(c)
		}
	case asksToStop(s):
		raise(s)
	case (s == unix.SIGINT || s == unix.SIGTERM || s == unix.SIGQUIT) && c.at.Sub(p.endedAt) > echo:
		interrupt()
	}
}

// hasToo reports whether the command got a signal from the same sender. Many servers take a
// second one as "stop now".
func (p *Process) hasToo(c *caught) bool {
	inOurGroup, s := p.group() == unix.Getpgrp(), c.signal()
	switch {
	case c.code > 0:
		// A terminal signals its foreground group, but tells only the session's leader of a hang-up.
		session, _ := unix.Getsid(0)
		toGroup := slices.Contains([]unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGWINCH, unix.SIGTSTP}, s) ||
			(s == unix.SIGHUP || s == unix.SIGCONT) && session != os.Getpid()
		return inOurGroup && toGroup
	case c.code == sentByQueue: // which has one receiver
		return false
	case inOurGroup:
		return p.inGroup.gotToo(s, c.at)
	default:
		return p.apart.gotToo(s, c.at)
	}
}

func (p *Process) send(c *caught) {
	if c.code == sentByQueue {
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(p.ID), uintptr(c.number), uintptr(unsafe.Pointer(&c.siginfo)))
	} else {
		_ = p.process.Signal(c.signal()) // it may have just ended
	}
}

// hasGoneOn reports whether the command has been continued since it last stopped, or has ended.
func (p *Process) hasGoneOn() bool {
	var change unix.Siginfo
	err := unix.Waitid(unix.P_PID, p.ID, &change, unix.WCONTINUED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err != nil || change.Signo != 0
}

// group returns the command's process group, or -1.
func (p *Process) group() int {
	group, _ := unix.Getpgid(p.ID)
	return group
}
