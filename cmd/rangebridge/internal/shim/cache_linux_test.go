package shim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestOnlyAPrivateCacheIsUsed(t *testing.T) {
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
