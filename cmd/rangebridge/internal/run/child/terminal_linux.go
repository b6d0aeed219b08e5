package child

import "golang.org/x/sys/unix"

// withTerminal calls use with this process's terminal, if it has one.
func withTerminal(use func(fd int)) {
	if fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(fd)
		use(fd)
	}
}

// foregroundGroup returns the process group that has the terminal, or 0.
func foregroundGroup() int {
	var group uint32
	withTerminal(func(fd int) { group, _ = unix.IoctlGetUint32(fd, unix.TIOCGPGRP) })
	return int(group)
}

func setForegroundGroup(group int) {
	withTerminal(func(fd int) { _ = unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, group) }) // the group may have ended
}

// inForeground reports whether this process is in its terminal's foreground group.
func inForeground() bool {
	group := foregroundGroup()
	return group != 0 && group == unix.Getpgrp()
}
