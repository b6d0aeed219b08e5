// Package abi states the NVTX and ITT interfaces as C headers, for our clients and for
// the shim of "rangebridge run".
//
// A package whose C includes a header must also import this one. Otherwise "go mod vendor"
// leaves the header out, and the build cache misses a change to it.
package abi

import "embed"

// Headers holds nvtx.h and itt.h.
//
//go:embed *.h
var Headers embed.FS
