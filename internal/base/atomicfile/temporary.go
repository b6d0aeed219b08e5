package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// temporary is a hidden file that is to replace target.
type temporary struct {
	*os.File
	target string
}

// unfinished holds the temporary files that exist.
var unfinished struct {
	// changing is shared by whatever makes or renames a file, and excludes [Abandon].
	changing  sync.RWMutex
	abandoned bool
	files     sync.Map // the keys are *temporary
}

var errAbandoned = errors.New("the process is ending")

func newTemporary(target string, perm fs.FileMode) (*temporary, error) {
	unfinished.changing.RLock()
	defer unfinished.changing.RUnlock()
	if unfinished.abandoned {
		return nil, errAbandoned
	}
	dir, _ := filepath.Split(target)
	if dir != "" {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
	}
	// Not os.CreateTemp, whose files only their owner can read.
	file, err := os.OpenFile(fmt.Sprintf("%s.rangebridge-%016x.tmp", dir, rand.Uint64()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	f := &temporary{file, target}
	unfinished.files.Store(f, nil)
	return f, nil
}

// commit puts the file, which is closed, in its target's place.
func (f *temporary) commit() error {
	unfinished.changing.RLock()
	defer unfinished.changing.RUnlock()
	if err := os.Rename(f.Name(), f.target); err != nil {
		return err
	}
	unfinished.files.Delete(f)
	return nil
}

// discard removes the file, unless it was committed.
func (f *temporary) discard() {
	if _, exists := unfinished.files.Load(f); exists {
		_ = f.Close()
		_ = os.Remove(f.Name())
		unfinished.files.Delete(f)
	}
}

// Abandon is for a process that is about to end. It removes the temporary file of each
// [Write] in progress, and returns the files that those were for. Every later Write fails.
func Abandon() (paths []string) {
	unfinished.changing.Lock()
	defer unfinished.changing.Unlock()
	unfinished.abandoned = true
	for key := range unfinished.files.Range {
		f, _ := key.(*temporary)
		f.discard()
		paths = append(paths, f.target)
	}
	slices.Sort(paths)
	return paths
}
