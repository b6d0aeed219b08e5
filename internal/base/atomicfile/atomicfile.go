// Package atomicfile replaces a file only with a complete one.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write fills a temporary file beside path and renames it. If anything fails, an
// earlier file at path stays as it was. If not, the new file has its permissions and,
// where that is allowed, its owner. A symbolic link is written through, even if its
// target is missing. Missing folders are made.
func Write(path string, fill func(io.Writer) error) error {
	f, err := create(path)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer f.discard()
	w := bufio.NewWriterSize(f, 1<<16)
	for _, step := range []func() error{func() error { return fill(w) }, w.Flush, f.Sync, f.Close, f.commit} {
		if err := step(); err != nil {
			return cannotWrite(path, err)
		}
	}
	return nil
}

// Check reports whether [Write] could begin on path.
func Check(path string) error {
	f, err := create(path)
	if err != nil {
		return cannotWrite(path, err)
	}
	f.discard()
	return nil
}

// create makes the temporary file that is to replace path.
func create(path string) (*temporary, error) {
	// Stat follows links as open does, so it fails where the system forbids that.
	earlier, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && !earlier.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	target, err := followLinks(path)
	if err != nil {
		return nil, err
	}
	if !exists {
		return newTemporary(target, 0o666)
	}
	f, err := newTemporary(target, 0o600)
	if err != nil {
		return nil, err
	}
	copyOwner(f.File, earlier)
	_ = f.Chmod(earlier.Mode().Perm()) // some file systems have no modes
	return f, nil
}

// followLinks returns the path that a chain of symbolic links ends at, which need not
// exist. It cleans no path, since ".." after a link to a folder is not that link's folder.
func followLinks(path string) (string, error) {
	const maxLinks = 255
	for range maxLinks {
		if info, _ := os.Lstat(path); info == nil || info.Mode().Type() != fs.ModeSymlink {
			return path, nil
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target
		}
		path = target
	}
	return "", errors.New("too many levels of symbolic links")
}

func cannotWrite(path string, err error) error {
	// The temporary name would only confuse.
	switch onPath := err.(type) { //nolint:errorlint // a wrapped one is about another file
	case *fs.PathError:
		err = onPath.Err
	case *os.LinkError:
		err = onPath.Err
	}
	return fmt.Errorf("cannot write %q: %w", path, err)
}
