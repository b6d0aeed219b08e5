// Package libc holds the C library calls that the native packages share.
package libc

import "errors"

// The two ordinary reasons for a tool's absence.
var (
	ErrNotBuilt    = errors.New("native ranges need cgo, on linux/amd64 or linux/arm64")
	ErrNotAttached = errors.New("no tool is attached")
)
