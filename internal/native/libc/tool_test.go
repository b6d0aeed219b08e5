//go:build cgo && linux && (amd64 || arm64)

package libc_test

import (
	"errors"
	"fmt"
	"testing"
	"unsafe"

	"github.com/rangebridge/rangebridge/internal/native/libc"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestLoadTool(t *testing.T) {
	load := func(path, problem string) error {
		t.Setenv("A_TOOL", path)
		return libc.LoadTool("A_TOOL", libc.ErrNotAttached, func(library unsafe.Pointer) string {
			if library == nil {
				t.Error("the handshake got no library")
			}
			return problem
		})
	}
	testtool.Want(t, "a good library", load("libm.so.6", ""), nil)
	testtool.Want(t, "no variable is ErrNotAttached", errors.Is(load("", ""), libc.ErrNotAttached), true)
	testtool.WantIn(t, fmt.Sprint(load("libm.so.6", "it declined")), `A_TOOL="libm.so.6": it declined`)
	testtool.WantIn(t, fmt.Sprint(load("/no/\x1b.so", "")), `"/no/\x1b.so": /no/\x1b.so`, "No such file")
}

func TestLoadedLoadsNothing(t *testing.T) {
	path := testtool.Library(t, "nvtx")
	if _, err := libc.Loaded(path); err == nil {
		t.Error("the library counts as loaded before Open")
	}
	opened := testtool.Must(libc.Open(path))
	testtool.Want(t, "the library", testtool.Must(libc.Loaded(path)), opened)
}
