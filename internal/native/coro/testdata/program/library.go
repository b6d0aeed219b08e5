//go:build library

package main

import "C"

//export Report
func Report() { report() }
