// Package linefile appends lines of OTLP JSON to a file or a stream. A write may block for as
// long as the disk or the reader does, so call it from a goroutine that nobody waits for.
package linefile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
)

const (
	// MaxSize is the size at which a file is rotated.
	MaxSize = 100 << 20
	// OldSuffix ends the name of the one earlier file. It is not logrotate's, whose files must not be replaced.
	OldSuffix = ".old"
	// maxReopens caps the times that one write may find that the path leads to another file.
	maxReopens = 100
)

var (
	errFolder   = errors.New("it is a folder; name a file in it")
	errNoReader = errors.New("nothing is reading the pipe")
	errMoved    = errors.New("the file keeps being replaced")
)

// File appends to whatever its path leads to at the time, so the file may be moved, emptied or
// deleted. A regular file holds only whole lines, and several processes can share it.
type File struct {
	path    string
	maxSize int64

	mu sync.Mutex
	// At most one of these is set. pipe is for all that is not a regular file.
	regular *os.File
	pipe    *Stream
}

// New returns a File that is opened at its first use. A missing file is made private, with its folders.
func New(path string) *File { return &File{path: path, maxSize: MaxSize} }

// Open opens the file now, to learn whether that works.
func (f *File) Open() error { return f.onCurrentFile(func() error { return nil }) }

// Write appends line, which ends in a newline. After an error, the next call tries afresh.
func (f *File) Write(line []byte) (int, error) {
	if err := f.onCurrentFile(func() error { return f.write(line) }); err != nil {
		return 0, err
	}
	return len(line), nil
}

// onCurrentFile calls do with the file open, and opens it again while either finds that it has moved.
func (f *File) onCurrentFile(do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := errMoved
	for i := 0; i < maxReopens && errors.Is(err, errMoved); i++ {
		if err = f.open(); err == nil {
			err = do()
		}
		if err != nil {
			f.close()
		}
	}
	return cause(err)
}

// Close releases the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.close()
	return nil
}

func (f *File) close() {
	if f.regular != nil {
		_ = f.regular.Close()
	}
	if f.pipe != nil && f.pipe.file != os.Stdout && f.pipe.file != os.Stderr {
		_ = f.pipe.file.Close()
	}
	f.regular, f.pipe = nil, nil
}

func (f *File) open() error {
	if f.regular != nil || f.pipe != nil {
		return nil
	}
	info, _ := os.Stat(f.path) // if it is nil, making the file gives the cause
	if standard := standardStream(info); standard != nil {
		f.pipe = NewStream(standard)
		return nil
	}
	_, err := os.Lstat(f.path)
	flags := os.O_RDWR | os.O_APPEND | os.O_CREATE
	if err != nil {
		flags |= os.O_EXCL // what appears there from now on has not been checked
	}
	if err := checkPlace(f.path, info); err != nil {
		return err
	}
	if info == nil || info.Mode().IsRegular() {
		f.regular, err = os.OpenFile(f.path, flags, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return errMoved
		}
		return err
	}
	pipe, err := os.OpenFile(f.path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) && info.Mode().Type() == fs.ModeNamedPipe {
		return errNoReader
	}
	if err == nil {
		f.pipe = NewStream(pipe)
	}
	return err
}

// standardStream returns standard output or error if info, which may be nil, describes it.
// The program writes there too, so even a regular file must not be cut or renamed.
func standardStream(info fs.FileInfo) *os.File {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, err := stream.Stat(); err == nil && os.SameFile(info, own) {
			return stream
		}
	}
	return nil
}

// checkPlace makes path's folders. It refuses a folder, and what another user put in a place
// such as /tmp. info describes path, or is nil.
func checkPlace(path string, info fs.FileInfo) error {
	if _, name := filepath.Split(path); name == "" || info != nil && info.IsDir() {
		return errFolder
	}
	// A file that is there may take lines although it could not be replaced.
	if err := atomicfile.Check(path); info == nil || errors.Is(err, atomicfile.ErrForeign) {
		return errors.Unwrap(err)
	}
	return nil
}

// Check reports what would keep a [File] from writing to path. It makes nothing, and opens no pipe.
func Check(path string) error {
	info, err := os.Stat(path)
	if _, name := filepath.Split(path); errors.Is(err, fs.ErrNotExist) && name != "" {
		if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
			return Check(filepath.Dir(path))
		}
	}
	if err := checkPlace(path, info); err != nil || info == nil || !info.Mode().IsRegular() {
		return cause(err)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return cause(err)
	}
	return file.Close()
}

func (f *File) write(line []byte) error {
	if f.pipe != nil {
		_, err := f.pipe.Write(line)
		return err
	}
	unlock, locked := lock(f.regular)
	defer unlock()
	info, err := f.regular.Stat()
	if err != nil {
		return err
	}
	if !f.leadsTo(info) {
		return errMoved
	}
	size, err := endLastLine(f.regular, info.Size(), locked)
	if err != nil {
		return err
	}
	if size > 0 && size+int64(len(line)) > f.maxSize {
		if !locked {
			f.close() // Windows renames no open file
		}
		return f.rotate(info)
	}
	n, err := f.regular.Write(line)
	if err != nil && n > 0 && locked {
		_ = f.regular.Truncate(size) // if this fails, the next write does it
	}
	return err
}

func (f *File) leadsTo(file fs.FileInfo) bool {
	now, err := os.Stat(f.path)
	return err == nil && os.SameFile(file, now)
}

// rotate renames the file, and not a link to it. It returns errMoved if that worked.
func (f *File) rotate(file fs.FileInfo) error {
	target, err := filepath.EvalSymlinks(f.path)
	if err == nil {
		err = os.Rename(target, target+OldSuffix)
	}
	if err == nil && f.leadsTo(file) { // as /dev/fd/3 does, whatever the file's name
		err = cmp.Or(os.Rename(target+OldSuffix, target), errors.New("the path is not its name"))
	}
	if err != nil {
		return fmt.Errorf("it has reached %d MiB, and cannot be renamed: %w", f.maxSize>>20, cause(err))
	}
	return errMoved
}

// cause leaves out the path, which the caller's message has.
func cause(err error) error {
	switch err.(type) { //nolint:errorlint // a wrapped one has a message of ours around it
	case *fs.PathError, *os.LinkError:
		return errors.Unwrap(err)
	default:
		return err
	}
}
