package linefile

import (
	"os"
	"sync"
)

// Stream writes lines where nothing can be taken back, as to standard output. A closed pipe is
// an error, and does not end the process.
type Stream struct {
	file *os.File

	mu sync.Mutex
	// torn says that only part of the last line was written.
	torn bool
}

// NewStream returns a Stream on a file that stays the caller's.
func NewStream(file *os.File) *Stream { return &Stream{file: file} }

// Write writes line, which ends in a newline. The program's other writes to the same
// os.File come before or after it.
func (s *Stream) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.torn {
		if _, err := writeWithoutSignal(s.file, []byte("\n")); err != nil {
			return 0, cause(err)
		}
	}
	n, err := writeWithoutSignal(s.file, line)
	s.torn = n > 0 && n < len(line)
	return n, cause(err)
}

// Close leaves the file open.
func (*Stream) Close() error { return nil }
