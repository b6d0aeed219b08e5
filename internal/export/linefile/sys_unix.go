//go:build unix && !aix && !solaris

package linefile

import (
	"cmp"
	"errors"
	"os"
	"syscall"
)

// lock waits until no other writer has file. locked is false if the file system has no locks.
func lock(file *os.File) (unlock func(), locked bool) {
	fd := int(file.Fd())
	err := syscall.Flock(fd, syscall.LOCK_EX)
	for errors.Is(err, syscall.EINTR) {
		err = syscall.Flock(fd, syscall.LOCK_EX)
	}
	if err != nil {
		return func() {}, false
	}
	return func() { _ = syscall.Flock(fd, syscall.LOCK_UN) }, true
}

// writeWithoutSignal is file.Write, but that raises SIGPIPE if standard output is a closed pipe.
func writeWithoutSignal(file *os.File, data []byte) (written int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	unusable := raw.Write(func(fd uintptr) (done bool) {
		for written < len(data) && err == nil {
			switch n, failed := syscall.Write(int(fd), data[written:]); {
			case failed == nil:
				written += n
			case errors.Is(failed, syscall.EAGAIN):
				return false
			case !errors.Is(failed, syscall.EINTR):
				err = failed
			}
		}
		return true
	})
	return written, cmp.Or(err, unusable)
}
