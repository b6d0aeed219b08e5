//go:build cgo && linux && (amd64 || arm64)

package nvtxspan

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Nsight takes events in on a thread of its own, and Go's exit does not wait for
// that. It has no call that flushes, and after a burst it can be seconds behind.
const (
	nsightThread = "([NSys"
	pollInterval = 50 * time.Millisecond
	idlePolls    = 3
	// busyTicks is the CPU time between two polls, in the kernel's 10 ms, that counts as work.
	busyTicks = 2
)

// ownThreads returns the stat file of each thread of this process, or none without /proc.
func ownThreads() []string {
	files, _ := filepath.Glob("/proc/self/task/*/stat")
	return files
}

// settle waits until Nsight's threads, among those given, have been idle for a few
// polls in a row. It returns false at once if ctx is done first.
func settle(ctx context.Context, threads []string, interval time.Duration) bool {
	threads, ticks, _ := nsightActivity(threads)
	for idle := 0; idle < idlePolls; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
		_, now, running := nsightActivity(threads)
		if running || now-ticks >= busyTicks {
			idle = 0
		} else {
			idle++
		}
		ticks = now
	}
	return true
}

// nsightActivity picks Nsight's threads out of the stat files given, and returns
// their CPU time and whether any has work now.
func nsightActivity(files []string) (theirs []string, ticks int, running bool) {
	const state, userTime, systemTime = 0, 11, 12 // counted from the end of the name
	for _, file := range files {
		text, _ := os.ReadFile(file) // a thread that has gone is idle
		_, rest, found := strings.Cut(string(text), nsightThread)
		fields := strings.Fields(rest[strings.LastIndexByte(rest, ')')+1:])
		if !found || len(fields) <= systemTime {
			continue
		}
		user, _ := strconv.Atoi(fields[userTime])
		system, _ := strconv.Atoi(fields[systemTime])
		theirs, ticks = append(theirs, file), ticks+user+system
		running = running || fields[state] == "R" || fields[state] == "D"
	}
	return theirs, ticks, running
}
