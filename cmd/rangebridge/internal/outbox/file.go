package outbox

import (
	"io"
	"os"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
)

// LineFile is a file that grows by whole lines, so that it can be read at any time and
// after a full disk.
type LineFile struct {
	file *os.File
	size int64
}

// CreateLineFile makes the file and its folder. It empties a file that is there already.
func CreateLineFile(path string) (*LineFile, error) {
	file, err := atomicfile.OpenInPlace(path)
	if err != nil {
		return nil, err
	}
	return &LineFile{file: file}, nil
}

// Write adds a line, or if that fails takes back the part that was written.
func (f *LineFile) Write(line []byte) (int, error) {
	n, err := f.file.Write(line)
	if err != nil {
		// Neither works on a pipe, where nothing can be taken back.
		_ = f.file.Truncate(f.size)
		_, _ = f.file.Seek(f.size, io.SeekStart)
		return 0, err
	}
	f.size += int64(n)
	return n, nil
}

// Close closes the file.
func (f *LineFile) Close() error { return f.file.Close() }
