package ring

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AddressVar names the variable by which the shim finds the memory.
const AddressVar = "RANGEBRIDGE_RINGS"

// Memory is the shared memory, with its reader. It has no name in any file system, and a
// page of it costs nothing until it is written.
type Memory struct {
	*Reader
	// Address is the value for AddressVar.
	Address string
	name    string
	// fd is inherited by child processes.
	fd memfd
}

// Create makes the memory, with fewer rings if ulimit -f demands it. Child processes inherit its descriptor.
func Create(g Geometry) (*Memory, error) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil {
		g = g.within(limit.Cur)
	}
	name := "rangebridge-" + rand.Text()
	fd, err := unix.MemfdCreate(name, unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("cannot make shared memory: %w", err)
	}
	fd = moveAside(fd)
	memory, err := mapSealed(fd, g)
	if err != nil {
		_ = unix.Close(fd)
		if errors.Is(err, unix.EFBIG) {
			err = fmt.Errorf("%w for ulimit -f", err)
		}
		return nil, fmt.Errorf("cannot make %d MiB of shared memory: %w", g.bytes()>>20, err)
	}
	exists := func(process int) bool { return !errors.Is(unix.Kill(process, 0), unix.ESRCH) }
	return &Memory{newReader(memory, memfd(fd), g, monotonic, exists), fmt.Sprintf("%d:%d:%s", os.Getpid(), fd, name), name, memfd(fd)}, nil
}

// moveAside gives a descriptor a high number, if the limit allows. A script may write to
// descriptor 3 if that is open, and a program may count on getting it.
func moveAside(fd int) int {
	const high = 500
	moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, high)
	if err != nil {
		return fd
	}
	_ = unix.Close(fd)
	return moved
}

// mapSealed fixes the file's size, since a read past a shortened end would be fatal.
func mapSealed(fd int, g Geometry) ([]byte, error) {
	if err := unix.Ftruncate(fd, g.bytes()); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL); err != nil {
		return nil, err
	}
	return unix.Mmap(fd, 0, g.mapped(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

type memfd int

func (fd memfd) ReadAt(b []byte, offset int64) (int, error) { return unix.Pread(int(fd), b, offset) }

func (fd memfd) discard(e extent) {
	_ = unix.Fallocate(int(fd), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, e.offset, int64(e.size)) // or the pages stay until the end
}

// Rings returns how many rings there are.
func (m *Memory) Rings() int { return m.geometry.Rings }

// Descriptor returns the descriptor that child processes inherit.
func (m *Memory) Descriptor() int { return int(m.fd) }

// IsOpenIn reports whether a process still has the descriptor that it inherited.
func (m *Memory) IsOpenIn(process int) bool {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", process, m.fd))
	return strings.Contains(target, m.name)
}

func monotonic() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has this clock
	return time.Duration(t.Nano())
}

const futexWait, futexWake = 0, 1

// Sleep waits for at most d. A writer whose ring is filling ends it early.
func (m *Memory) Sleep(d time.Duration) {
	asleep, timeout := m.memory.word(readerAsleepAt), unix.NsecToTimespec(int64(d))
	asleep.Store(1)
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(asleep)), futexWait, 1, uintptr(unsafe.Pointer(&timeout)), 0, 0)
	asleep.Store(0)
}

// Wake ends a Sleep that is in progress on another goroutine.
func (m *Memory) Wake() {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(m.memory.word(readerAsleepAt))), futexWake, 1)
}

// Close releases the memory. Writers that are left keep it alive, and are not disturbed.
func (m *Memory) Close() {
	_ = unix.Munmap(m.memory)
	_ = unix.Close(int(m.fd))
}
