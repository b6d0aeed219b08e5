// Package session is one "rangebridge run": it starts the command with the shim attached, reads
// the rings until the command ends, and says what became of every range.
package session

import (
	"io"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Options are the flags of "rangebridge run".
type Options struct {
	Output, Profile, Shim string
	MinDuration           time.Duration
	MaxSpans              int
	Domains, Excluded     []string
	Geometry              ring.Geometry
	// NameSpans gives the Go spans of a profile their last names, as the readers of its files do.
	NameSpans func(*profile.Profile)
}

// Console is where a run writes.
type Console struct {
	Stdout, Stderr io.Writer
	Warn           func(line string)
}
