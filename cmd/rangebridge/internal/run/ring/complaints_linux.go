package ring

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Complaint is a process's word that it has loaded the shim, but is losing ranges.
type Complaint struct {
	Process int
	Name    string
	// Opened says that it could open the memory, but not map it.
	Opened bool
	Err    unix.Errno
}

// Complaints is the socket to which the shim sends them.
type Complaints struct {
	fd     int
	secret string
}

// Listen opens the socket. Its name, which anyone can list, is only the start of the memory's.
func (m *Memory) Listen() (*Complaints, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + m.name[:socketName]}); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &Complaints{fd, m.name + " "}, nil
}

// Waiting yields the complaints that have come since the last call, and never blocks.
func (c *Complaints) Waiting(yield func(Complaint) bool) {
	const atOnce = 1000
	var buffer [256]byte
	for range atOnce {
		n, err := unix.Read(c.fd, buffer[:])
		if err != nil {
			return
		}
		text, genuine := strings.CutPrefix(string(buffer[:n]), c.secret)
		fields := strings.SplitN(text, " ", 4)
		if !genuine || len(fields) < 4 {
			continue
		}
		number := func(i int) int {
			n, _ := strconv.Atoi(fields[i]) // 0 will do
			return n
		}
		if !yield(Complaint{number(2), fields[3], number(0) == cannotMap, unix.Errno(number(1))}) {
			return
		}
	}
}

// Close closes the socket.
func (c *Complaints) Close() { _ = unix.Close(c.fd) }
