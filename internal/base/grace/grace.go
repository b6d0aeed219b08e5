// Package grace waits for work that is quick unless a tool is stuck.
package grace

import (
	"context"
	"time"
)

// Period is how long [Wait] goes on after its context is done. A slow exporter can
// use up a shutdown's whole deadline, and that must not cost a healthy tool its data.
const Period = 50 * time.Millisecond

// Wait reports whether done was closed before ctx had been done for [Period].
func Wait(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-time.After(Period):
		return false
	}
}
