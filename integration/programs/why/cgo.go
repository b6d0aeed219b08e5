//go:build linux && cgo

package main

/*
#include <time.h>

static void slow_kernel(struct timespec *left) {
	while (nanosleep(left, left) != 0) {
	}
}
*/
import "C"

import "time"

func inC(d time.Duration) string {
	left := &C.struct_timespec{tv_sec: C.long(d / time.Second), tv_nsec: C.long(d % time.Second)}
	at := nextLine()
	C.slow_kernel(left)
	return at
}
