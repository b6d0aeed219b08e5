//go:build ask

package main

import (
	"fmt"

	"github.com/rangebridge/rangebridge/internal/native/coro"
)

func init() {
	ask = func() { fmt.Printf("%v: %s\n", coro.Linked(), coro.Why()) }
}
