// Package atomicfile replaces a file only with a complete one.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Write fills a temporary file beside path and renames it. If anything fails,
// an earlier file at path stays as it was. Missing folders are made.
func Write(path string, fill func(io.Writer) error) error {
	f, err := create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 1<<16)
	for _, step := range []func() error{
		func() error { return fill(w) }, w.Flush, f.Sync, f.Close, func() error { return os.Rename(f.Name(), path) },
	} {
		if err := step(); err != nil {
			discard(f)
			return cannotWrite(path, err)
		}
	}
	return nil
}

// Check reports whether [Write] could begin on path.
func Check(path string) error {
	f, err := create(path)
	if err == nil {
		discard(f)
	}
	return err
}

func create(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, cannotWrite(path, errors.New("it is not a regular file"))
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cannotWrite(path, err)
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, cannotWrite(path, err)
	}
	// Not os.CreateTemp, whose files only their owner can read.
	temp := filepath.Join(dir, fmt.Sprintf(".rangebridge-%016x.tmp", rand.Uint64()))
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, cannotWrite(path, err)
	}
	return f, nil
}

// discard has nothing to add to the error that led to it.
func discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

func cannotWrite(path string, err error) error {
	// The temporary name would only confuse.
	if onPath, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one is about another file
		err = onPath.Err
	}
	return fmt.Errorf("cannot write %q: %w", path, err)
}
