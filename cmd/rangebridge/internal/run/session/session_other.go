//go:build !linux

package session

import (
	"context"
	"errors"
)

// Run needs Linux.
func Run(context.Context, *Options, *Console, []string) (int, error) { return 0, errors.ErrUnsupported }
