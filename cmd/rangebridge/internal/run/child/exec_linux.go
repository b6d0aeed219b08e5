package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go can run no code between fork and exec. So the command's process begins as this executable,
// with launchVar set, and then becomes the command.
const launchVar = "RANGEBRIDGE_LAUNCH"

// processVars name the process that systemd started. A server heeds them only if that is itself.
var processVars = []string{"LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"}

// launch starts the command's process, which then waits for [proceed] on link.
func launch(path string, args, env []string, ignored signalSet) (process *os.Process, link *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	link, theirs := os.NewFile(uintptr(ends[0]), "link"), os.NewFile(uintptr(ends[1]), "link")
	defer theirs.Close()
	_, _ = unix.FcntlInt(theirs.Fd(), unix.F_SETFD, 0) // to be inherited
	order := fmt.Sprintf("%s=%d %d %d %q", launchVar, theirs.Fd(), os.Getpid(), ignored, path)
	process, err = os.StartProcess("/proc/self/exe", args, &os.ProcAttr{Env: append(env, order), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		_ = link.Close()
	}
	return process, link, err
}

// proceed lets the process become the command, and returns why it could not.
func proceed(link *os.File) error {
	_ = unix.Shutdown(int(link.Fd()), unix.SHUT_WR) // the process may have ended
	if errno, _ := io.ReadAll(link); len(errno) > 0 {
		return unix.Errno(errno[0])
	}
	return nil
}

func init() {
	var link, parent int
	var ignored signalSet
	var path string
	if _, err := fmt.Sscanf(os.Getenv(launchVar), "%d %d %d %q", &link, &parent, &ignored, &path); err != nil {
		return
	}
	unix.CloseOnExec(link)
	for s := range catchable {
		if ignored.has(s) {
			swapAction(s, &action{handler: ignore})
		}
	}
	toParent := os.NewFile(uintptr(link), "link")
	_, _ = io.ReadAll(toParent) // until proceed
	errno := unix.EINVAL
	errors.As(become(path, parent), &errno)
	_, _ = toParent.Write([]byte{byte(errno)})
	os.Exit(1)
}

// become returns only if it fails.
func become(path string, parent int) error {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, launchVar+"=") })
	for _, name := range processVars {
		if i := slices.Index(env, name+"="+strconv.Itoa(parent)); i >= 0 {
			env[i] = name + "=" + strconv.Itoa(os.Getpid())
			// This one names the same process by an inode, and need not be there.
			env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"FDID=") })
		}
	}
	err := syscall.Exec(path, os.Args, env)
	if errors.Is(err, unix.ENOEXEC) { // a script with no #! line
		err = syscall.Exec("/bin/sh", slices.Concat([]string{"sh", path}, os.Args[1:]), env)
	}
	return err
}

// Release puts /dev/null in place of a standard stream of this process, if that is a pipe or a socket.
// Its other end then sees the command close it.
func Release(stream int) {
	var file unix.Stat_t
	if unix.Fstat(stream, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO && file.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return
	}
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Dup3(null, stream, 0)
		_ = unix.Close(null)
	}
}

// closeInherited closes the descriptors that this process only held for the command, so that
// a pipe or a socket ends when the command closes it. kept stays open, for this process alone.
func closeInherited(kept int) {
	unix.CloseOnExec(kept)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > unix.Stderr && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
