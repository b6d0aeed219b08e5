//go:build unix

package holdup

import (
	"syscall"
	"time"
)

// CPU returns the processor time that the process has used, or 0 if that is not known.
func CPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
