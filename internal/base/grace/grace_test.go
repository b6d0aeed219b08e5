package grace

import (
	"context"
	"testing"
	"time"
)

func TestWait(t *testing.T) {
	over, cancel := context.WithCancel(t.Context())
	cancel()
	done := make(chan struct{})
	began := time.Now()
	if Wait(over, done) || time.Since(began) < Period {
		t.Error("unfinished work counted as done, or got no grace")
	}
	close(done)
	for range 20 {
		if !Wait(over, done) || !Wait(t.Context(), done) {
			t.Fatal("finished work counted as stuck")
		}
	}
}
