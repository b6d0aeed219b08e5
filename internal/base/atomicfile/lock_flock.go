//go:build linux || darwin

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

const hasLocks = true

// lock opens path, since the lock must outlast the writer's own descriptor. It never waits.
func lock(path string, access, how int) (*os.File, error) {
	f, err := os.OpenFile(path, access|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// lockNew locks a file that was just made. It fails only if [removeUnlocked] got there first.
func lockNew(path string) (unlock func(), ok bool) {
	f, err := lock(path, os.O_WRONLY, syscall.LOCK_EX)
	if err != nil { // where the file system has no locks, removeUnlocked gets none either
		return func() {}, !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, fs.ErrNotExist)
	}
	if _, err := os.Lstat(path); err != nil {
		_ = f.Close()
		return nil, false
	}
	return func() { _ = f.Close() }, true
}

func removeUnlocked(path string) {
	if f, err := lock(path, os.O_RDONLY, syscall.LOCK_SH); err == nil {
		_ = os.Remove(path)
		_ = f.Close()
	}
}
