//go:build !(cgo && linux && (amd64 || arm64))

package cuda

import (
	"time"

	"github.com/rangebridge/rangebridge/internal/native/libc"
)

// ContextOf always fails in this build, so nothing below is ever reached.
func ContextOf(uintptr) (Context, error) { return 0, libc.ErrNotBuilt }

// Profile always fails in this build.
func (Context) Profile(bool) error { return libc.ErrNotBuilt }

func (Context) record(uintptr) (event, error)               { return 0, libc.ErrNotBuilt }
func (Context) recordAlone() (event, error)                 { return 0, libc.ErrNotBuilt }
func (Context) query(event) error                           { return libc.ErrNotBuilt }
func (Context) elapsed(event, event) (time.Duration, error) { return 0, libc.ErrNotBuilt }
func (Context) destroy(event)                               {}
