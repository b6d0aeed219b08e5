package testtool

import (
	"errors"
	"io"
	"testing"
)

// ErrFull is the error of a [FailingWriter].
var ErrFull = errors.New("the writer is full")

// FailingWriter takes Room bytes, and fails on the next.
type FailingWriter struct {
	Room int
	// Silent makes it fail with a short write and no error, against io.Writer's rule.
	Silent bool
}

func (w *FailingWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.Room)
	w.Room -= n
	if n == len(p) || w.Silent {
		return n, nil
	}
	return n, ErrFull
}

// WantWriteErrors checks that write returns its writer's failure, and notices a short
// write, at every stride bytes of its output and at the last byte.
func WantWriteErrors(t testing.TB, stride int, write func(io.Writer) error) {
	t.Helper()
	const plenty = 1 << 30
	whole := &FailingWriter{Room: plenty}
	if err := write(whole); err != nil || whole.Room == plenty {
		t.Fatalf("with room to spare, %d bytes were written and the error is %v", plenty-whole.Room, err)
	}
	size := plenty - whole.Room
	for at := 0; at < size+stride-1; at += stride {
		room := min(at, size-1)
		for silent, want := range map[bool]error{false: ErrFull, true: io.ErrShortWrite} {
			if err := write(&FailingWriter{Room: room, Silent: silent}); !errors.Is(err, want) {
				t.Fatalf("with room for %d bytes of %d, the error is %v, want %v", room, size, err, want)
			}
		}
	}
}
