package child

import (
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Package os/signal cannot stand in front of a command. It cannot catch SIGRTMIN or SIGPROF, it
// merges real-time signals and drops their values, and it does not say who sent a signal. So this
// file has a handler of its own.

const lastSignal = 64

var signalPipe, goHandler uintptr //nolint:unused // the handlers read them

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uintptr }

// The two handlers that are no function.
const byDefault, ignore = 0, 1

// swapAction returns what a signal did so far. With nil it changes nothing.
func swapAction(s unix.Signal, to *action) (old action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(&old)), lastSignal/8, 0, 0)
	return old
}

// siginfo is the kernel's.
type siginfo struct {
	number, _, code, _, sender int32
	_                          [108]byte
}

// sentByQueue is the code of a signal that has a value. The kernel's own codes are above 0.
const sentByQueue = -1

// caught is a signal that this process got.
type caught struct {
	siginfo
	at time.Time
}

func (c *caught) signal() unix.Signal { return unix.Signal(c.number) }

// catchable yields every signal that a program can handle, and that the C library does not keep for itself.
func catchable(yield func(unix.Signal) bool) {
	for s := unix.Signal(1); s <= lastSignal; s++ {
		if s != unix.SIGKILL && s != unix.SIGSTOP && s != 32 && s != 33 && !yield(s) {
			return
		}
	}
}

// neededByGo lists the signals that are the runtime's unless a process sent them.
var neededByGo = []unix.Signal{
	unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, unix.SIGCHLD, unix.SIGURG,
}

// catchAll takes over every signal, for the rest of this process's life.
func catchAll() (<-chan caught, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	// A closed standard stream must fail a write of ours, and not end this process.
	signal.Ignore(unix.SIGPIPE)
	ours := swapAction(unix.SIGURG, nil) // for the runtime's flags and mask
	signalPipe, goHandler = uintptr(ends[1]), ours.handler
	always, ifSent := handlers()
	for s := range catchable {
		ours.handler = always
		if slices.Contains(neededByGo, s) {
			ours.handler = ifSent
		}
		swapAction(s, &ours)
	}

	const mostWaiting = 4096
	signals, pipe := make(chan caught, mostWaiting), os.NewFile(uintptr(ends[0]), "signals")
	go func() {
		// This thread takes the signals that were blocked when this process began.
		runtime.LockOSThread()
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
		for {
			var info siginfo
			if _, err := io.ReadFull(pipe, (*[unsafe.Sizeof(info)]byte)(unsafe.Pointer(&info))[:]); err != nil {
				return
			}
			signals <- caught{info, time.Now()}
		}
	}()
	return signals, nil
}

// raise does to this process what a signal does by default.
func raise(s unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	old := swapAction(s, &action{handler: byDefault})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s)
	swapAction(s, &old)
}
