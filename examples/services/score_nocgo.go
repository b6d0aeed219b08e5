//go:build !cgo

package main

import "time"

// score stands in for score.c.
func score(stall time.Duration) { time.Sleep(stall) }
