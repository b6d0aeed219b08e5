//go:build cgo && linux && (amd64 || arm64)

package libc

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// LoadTool opens the library that an environment variable names and runs
// handshake on it, which returns "" or what is wrong with the library. If the
// variable is not set, the error wraps absent.
func LoadTool(envVar string, absent error, handshake func(library unsafe.Pointer) string) error {
	path := os.Getenv(envVar)
	if path == "" {
		return fmt.Errorf("%w: %s is not set", absent, envVar)
	}
	lib, err := Open(path)
	if err != nil {
		return fmt.Errorf("cannot load %s=%q: %s", envVar, path, names.Printable(err.Error()))
	}
	if problem := handshake(lib.Handle()); problem != "" {
		return fmt.Errorf("cannot use %s=%q: %s", envVar, path, problem)
	}
	return nil
}
