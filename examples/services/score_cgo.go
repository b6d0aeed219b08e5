//go:build cgo

package main

// #cgo nvtx CFLAGS: -DWITH_NVTX
// #cgo linux LDFLAGS: -ldl
// double score(long stall_ms);
import "C"

import "time"

func score(stall time.Duration) { C.score(C.long(stall.Milliseconds())) }
