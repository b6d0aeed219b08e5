// Program prints what package coro says of it. Build tags add to what it links.
package main

import (
	"fmt"

	"github.com/rangebridge/rangebridge/internal/native/coro"
)

func report() { fmt.Printf("%v: %s\n", coro.Linked(), coro.Why()) }

func main() { report() }
