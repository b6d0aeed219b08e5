package shim

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestOnlyAPrivateCacheIsUsed(t *testing.T) {
	testtool.Slow(t)
	testtool.NeedNative(t)
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	cached := func() (os.FileInfo, string, func()) {
		path, remove, err := Cached(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return testtool.Must(os.Stat(path)), path, remove
	}
	first, path, _ := cached()
	if again, _, _ := cached(); !os.SameFile(first, again) || !strings.HasPrefix(path, cache) || first.Mode().Perm() != 0o600 {
		t.Errorf("%s, with mode %v, was not used again", path, first.Mode())
	}

	if err := os.Chmod(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	_, temporary, remove := cached()
	remove()
	if _, err := os.Stat(temporary); err == nil || strings.HasPrefix(temporary, cache) {
		t.Errorf("with a cache that anyone can write to, %s was used and left", temporary)
	}
}

func TestACacheThatOthersCanReplaceIsNotTouched(t *testing.T) {
	for name, prepare := range map[string]func(cache, target string) error{
		"open to all":  func(cache, _ string) error { return errors.Join(os.Mkdir(cache, 0o700), os.Chmod(cache, 0o777)) },
		"their folder": func(cache, _ string) error { return errors.Join(os.Mkdir(cache, 0o755), os.Chown(cache, 1234, 1234)) },
		"their link": func(cache, target string) error {
			return errors.Join(os.Symlink(target, cache), os.Lchown(cache, 1234, 1234))
		},
	} {
		t.Run(name, func(t *testing.T) {
			cache := filepath.Join(t.TempDir(), "cache")
			if err := prepare(cache, t.TempDir()); err != nil {
				t.Skip("this user cannot give a file away:", err)
			}
			t.Setenv("XDG_CACHE_HOME", cache)
			_, err := cachePath()
			testtool.Want(t, "the error", err, os.ErrPermission)
			testtool.Want(t, "what was made in it", len(testtool.Must(os.ReadDir(cache))), 0)
		})
	}
}

func TestAPublicCopyIsMadeOnlyWhereOthersCannotWrite(t *testing.T) {
	testtool.NeedNative(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	private, _, err := Cached(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "public")
	public := publish(private, dir)
	modes := []os.FileMode{testtool.Must(os.Stat(dir)).Mode().Perm(), testtool.Must(os.Stat(public)).Mode().Perm()}
	testtool.Want(t, "modes", modes, []os.FileMode{0o755, 0o644})
	testtool.Want(t, "its check", Check(public), nil)
	testtool.Want(t, "whether the private one is public", IsPublic(private), false)
	testtool.Want(t, "the error of chmod", os.Chmod(dir, 0o777), nil)
	testtool.Want(t, "the path with a folder that is open to all", publish(private, dir), private)
}
