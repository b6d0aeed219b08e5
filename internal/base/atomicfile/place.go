package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrForeign says that a path leads to something that another user put in a shared folder.
var ErrForeign = errors.New("belongs to another user, in a shared folder; choose another path")

// maxLinks caps a chain of symbolic links.
const maxLinks = 40

// The permissions by which a folder is shared.
const (
	groupWrites  fs.FileMode = 0o020
	anyoneWrites fs.FileMode = 0o002
)

// folder says who else can put things in a folder.
type folder struct {
	info fs.FileInfo
	// sharing holds groupWrites and anyoneWrites.
	sharing fs.FileMode
	// planted says that another user put it, or a folder above it, in a shared folder.
	// It is then as shared as that one, and its owner is not trusted.
	planted bool
}

// walk follows a path.
type walk struct {
	// links counts those that led here.
	links int
	// public is [File.Public].
	public bool
}

// place is where a path leads.
type place struct {
	path string
	in   folder
	// info is nil if nothing is there. It is a link only if that is foreign.
	info fs.FileInfo
}

// isForeign reports whether another user may have put what is there. The superuser and the
// folder's own owner are trusted. Anyone can give a further name to a file of ours.
func (p place) isForeign() bool {
	if p.info == nil || p.in.sharing == 0 {
		return false
	}
	user := owner(p.info)
	trusted := user == os.Geteuid() || user == 0 || user == owner(p.in.info) && !p.in.planted
	return !trusted || !p.info.IsDir() && nameCount(p.info) > 1
}

// newMode returns perm, less all but the owner's part in a folder that anyone can write to.
func (w walk) newMode(p place, perm fs.FileMode) fs.FileMode {
	if p.in.sharing&anyoneWrites != 0 && !w.public {
		return perm & 0o700
	}
	return perm
}

func (p place) errForeign() error { return fmt.Errorf("%q %w", p.path, ErrForeign) }

// findFile is [walk.find] for a file that is to be written. It refuses what another user has
// there, if the folder lets only its owner replace that.
func (w walk) findFile(path string) (place, error) {
	p, err := w.find(path)
	if err != nil || p.info == nil || p.in.sharing == 0 {
		return p, err
	}
	sticky := p.in.info.Mode()&fs.ModeSticky != 0
	if sticky && owner(p.info) != os.Geteuid() || p.isForeign() && (sticky || p.info.IsDir()) {
		return p, p.errForeign()
	}
	return p, nil
}

// find follows all but foreign links, and makes the folders on the way.
// It cleans no path, since ".." after a link to a folder is not that link's folder.
func (w walk) find(path string) (place, error) {
	dir, _ := filepath.Split(path)
	in, err := w.enter(dir)
	if err != nil {
		return place{}, err
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return place{path: path, in: in}, nil
	}
	p := place{path, in, info}
	if err != nil || info.Mode().Type() != fs.ModeSymlink || p.isForeign() {
		return p, err
	}
	if w.links == maxLinks {
		return p, errors.New("too many levels of symbolic links")
	}
	target, err := os.Readlink(path)
	if err != nil {
		return p, err
	}
	if !filepath.IsAbs(target) {
		target = dir + target
	}
	w.links++
	return w.find(target)
}

// enter returns the folder dir, which is empty or ends in a separator, and makes it if need be.
func (w walk) enter(dir string) (folder, error) {
	path := strings.TrimRight(filepath.FromSlash(dir), string(filepath.Separator))
	if path == filepath.VolumeName(dir) { // the root, or the working folder
		info, err := os.Stat(dir + ".")
		if err != nil {
			return folder{}, err
		}
		return folder{info: info, sharing: sharing(info)}, nil
	}
	p, err := w.find(path)
	if err == nil && p.info == nil {
		// Whoever made it, it gets a second look.
		if err = os.Mkdir(p.path, w.newMode(p, 0o777)); err == nil || errors.Is(err, fs.ErrExist) {
			p.info, err = os.Lstat(p.path)
		}
	}
	switch {
	case err != nil:
		return folder{}, err
	case p.info.Mode().Type() == fs.ModeSymlink:
		return folder{}, p.errForeign()
	case p.isForeign() || p.in.planted:
		return folder{p.info, sharing(p.info) | p.in.sharing, true}, nil
	default:
		return folder{info: p.info, sharing: sharing(p.info)}, nil
	}
}
