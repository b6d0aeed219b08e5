//go:build cgo && linux && (amd64 || arm64)

package nvtxspan

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// statFile writes a thread's stat file, with 3 ticks of user time and 4 of system time.
func statFile(t *testing.T, name, state string) string {
	path := filepath.Join(t.TempDir(), "stat")
	if err := os.WriteFile(path, []byte("9 ("+name+") "+state+" 1 1 1 0 -1 0 0 0 0 0 3 4 0 0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyNsightsThreadsCount(t *testing.T) {
	files := []string{statFile(t, "[NSys]", "S"), statFile(t, "[NSys) Comms]", "S"), statFile(t, "worker", "R"), "/gone"}
	if theirs, ticks, running := nsightActivity(files); len(theirs) != 2 || ticks != 14 || running {
		t.Errorf("%d threads, %d ticks, running %v", len(theirs), ticks, running)
	}
}

func TestSettleEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if settle(ctx, nil, time.Hour) {
		t.Error("it settled with no time to look")
	}
	ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if settle(ctx, []string{statFile(t, "[NSys]", "R")}, time.Millisecond) {
		t.Error("it settled while a thread was running")
	}
	if !settle(t.Context(), []string{statFile(t, "[NSys]", "S")}, time.Millisecond) {
		t.Error("it did not settle with every thread idle")
	}
}
