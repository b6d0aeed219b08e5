// Package atomicfile replaces files only with complete ones, and safely in a shared folder.
//
// Missing folders are made. A symbolic link is written through, even if its target is
// missing. A file that is replaced passes on its permissions and, where that is allowed, its owner.
//
// None of that holds for what another user put in a folder that several can write to. Such a
// link is never followed, and such a file passes nothing on: it is replaced, or in a sticky
// folder refused with [ErrForeign]. Where anyone can write, new files and folders are private.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a path, and what writes its contents.
type File struct {
	Path string
	Fill func(io.Writer) error
	// Public is for a file with no secret in it, which other users may need. It is never made private.
	Public bool
}

// Write is [WriteAll] for one file.
func Write(path string, fill func(io.Writer) error) error {
	return WriteAll(File{Path: path, Fill: fill})
}

// WriteAll fills a temporary file beside each path, and then renames them all. If anything
// fails, every earlier file stays as it was. It removes what this user's killed writes left in those folders.
func WriteAll(files ...File) error {
	filled := make([]*temporary, len(files))
	var cleaned []string
	for i, file := range files {
		f, err := walk{public: file.Public}.create(file.Path)
		if err != nil {
			return cannotWrite(file.Path, err)
		}
		defer f.discard()
		filled[i] = f
		if dir, _ := filepath.Split(f.target); !slices.Contains(cleaned, dir) {
			cleaned = append(cleaned, dir)
			removeStale(dir)
		}
	}
	for i, f := range filled {
		w := bufio.NewWriterSize(f, 1<<16)
		for _, step := range []func() error{func() error { return files[i].Fill(w) }, w.Flush, f.Sync, f.Close} {
			if err := step(); err != nil {
				return cannotWrite(files[i].Path, err)
			}
		}
	}
	return commit(filled)
}

// Check reports whether [Write] could begin on path.
func Check(path string) error {
	f, err := walk{}.create(path)
	if err != nil {
		return cannotWrite(path, err)
	}
	f.discard()
	return nil
}

// OpenInPlace opens an empty file for output that is read while it grows. It is not atomic,
// and also takes a pipe or a device.
func OpenInPlace(path string) (*os.File, error) {
	var w walk
	p, err := w.findFile(path)
	if err == nil && p.isForeign() {
		p.info, err = nil, os.Remove(p.path)
	}
	if err != nil {
		return nil, cannotWrite(path, err)
	}
	name, flags := path, os.O_TRUNC // only the system can follow a link such as /dev/fd/3
	if p.info == nil && p.in.sharing != 0 {
		name, flags = p.path, os.O_EXCL
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flags, w.newMode(p, 0o666))
	if err != nil {
		return nil, cannotWrite(path, err)
	}
	return file, nil
}

var errNotRegular = errors.New("it is not a regular file")

// create makes the temporary file that is to replace path.
func (w walk) create(path string) (*temporary, error) {
	p, err := w.findFile(path)
	if err != nil {
		return nil, err
	}
	earlier := p.info
	if earlier == nil && p.in.sharing == 0 {
		earlier, _ = os.Stat(path) // /dev/stdout may lead to a pipe, which has no path
	}
	if earlier == nil || p.isForeign() {
		return newTemporary(p.path, w.newMode(p, 0o666))
	}
	if !earlier.Mode().IsRegular() {
		return nil, errNotRegular
	}
	f, err := newTemporary(p.path, 0o600)
	if err != nil {
		return nil, err
	}
	copyOwner(f.File, earlier)
	_ = f.Chmod(earlier.Mode().Perm()) // some file systems have no modes
	return f, nil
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
