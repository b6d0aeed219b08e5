package shim

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
)

const publicCache = "/var/cache/rangebridge"

// Find returns the absolute path of file, which is the value of --shim. With none, it is [Cached],
// or for root a copy of that.
// The path is absolute because the command may change its folder.
func Find(ctx context.Context, file string) (path string, remove func(), err error) {
	if file == "" {
		path, remove, err = Cached(ctx)
		// Root's command may change its user, who can seldom read root's home.
		if err == nil && os.Geteuid() == 0 && os.Getenv("XDG_CACHE_HOME") == "" {
			path = publish(path, publicCache)
		}
		return path, remove, err
	}
	if err := Check(file); err != nil {
		return "", nil, fmt.Errorf("--shim: %w", err)
	}
	path, err = filepath.Abs(file)
	return path, func() {}, err
}

// Cached returns the path of the library in the user's cache folder, and compiles it if it
// is not there. If there is no such folder that only the user can write to, it uses a
// temporary one, which remove deletes.
func Cached(ctx context.Context) (path string, remove func(), err error) {
	path, cacheErr := cachePath()
	if cacheErr == nil && isPrivate(path) && Check(path) == nil {
		return path, func() {}, nil
	}
	library, err := Compile(ctx)
	if err != nil {
		return "", nil, err
	}
	if cacheErr == nil && store(path, library) == nil {
		return path, func() {}, nil
	}
	dir, err := os.MkdirTemp("", "rangebridge-")
	if err != nil {
		return "", nil, fmt.Errorf("cannot store the shim: %w", err)
	}
	path, remove = filepath.Join(dir, FileName), func() { _ = os.RemoveAll(dir) }
	if err := store(path, library); err != nil {
		remove()
		return "", nil, fmt.Errorf("cannot store the shim: %w", err)
	}
	return path, remove, nil
}

// cachePath makes the library's folder.
func cachePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(filepath.Join(cache, "rangebridge", "shim-"+fingerprint()))
	if err != nil {
		return "", err
	}
	if othersCanReplace(dir) {
		return "", fs.ErrPermission
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil && (othersCanReplace(resolved) || !isPrivate(dir) || !isPrivate(filepath.Dir(dir))) {
		err = fs.ErrPermission
	}
	return filepath.Join(resolved, FileName), err
}

// othersCanReplace reports whether a part of an absolute path is another user's, or is a
// folder in which anyone can rename things.
func othersCanReplace(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil {
			continue
		}
		isOpen := stat.Mode&(syscall.S_IFMT|syscall.S_ISVTX|0o002) == syscall.S_IFDIR|0o002
		if isOpen || stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
			return true
		}
	}
	return false
}

// isPrivate reports whether path is the user's own, and nobody else can write to it.
func isPrivate(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Geteuid() && stat.Mode&0o022 == 0
}

// store replaces the file whole, since another command may be loading it.
func store(path string, library []byte) error {
	if info, err := os.Lstat(path); err == nil && (!isPrivate(path) || !info.Mode().IsRegular()) {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	err := atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(library)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o600), Check(path))
}

// publish returns the path of a copy in dir, which every user can read and only this one can write.
// If there can be none, it returns path. The copy stays, as descendants may outlive the command.
func publish(path, dir string) string {
	library, err := os.ReadFile(path)
	if err != nil || othersCanReplace(dir) {
		return path
	}
	if os.Mkdir(dir, 0o755) == nil {
		_ = os.Chmod(dir, 0o755) // whatever the umask
	}
	var disk unix.Statfs_t
	if !isPrivate(dir) || unix.Statfs(dir, &disk) != nil || disk.Flags&unix.ST_NOEXEC != 0 {
		return path
	}
	public := filepath.Join(dir, fmt.Sprintf("librangebridge-%.10x.so", sha256.Sum256(library)))
	if there, _ := os.ReadFile(public); isPrivate(public) && bytes.Equal(there, library) && IsPublic(public) {
		return public
	}
	if store(public, library) != nil || os.Chmod(public, 0o644) != nil {
		return path
	}
	return public
}

// IsPublic reports whether every user can read the file at an absolute path.
func IsPublic(path string) bool {
	for needed := fs.FileMode(0o004); path != "/"; path, needed = filepath.Dir(path), 0o001 {
		if info, err := os.Stat(path); err != nil || info.Mode()&needed == 0 {
			return false
		}
	}
	return true
}
