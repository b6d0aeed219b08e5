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
	// unlock lets [removeStale] take the file.
	unlock func()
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
	for range maxTries {
		// Not os.CreateTemp, whose files only their owner can read.
		file, err := os.OpenFile(hiddenName(target, temporarySuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		if err != nil {
			return nil, err
		}
		if unlock, ok := lockNew(file.Name()); ok {
			f := &temporary{file, target, unlock}
			unfinished.files.Store(f, nil)
			return f, nil
		}
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	return nil, errors.New("another process keeps taking the temporary file")
}

// maxTries caps how often a new file may be taken for a stale one in the moment before it is locked.
const maxTries = 100

// hiddenName returns a new name beside path.
func hiddenName(path, suffix string) string {
	dir, _ := filepath.Split(path)
	return fmt.Sprintf("%s%s%016x%s", dir, ownPrefix(), rand.Uint64(), suffix)
}

// commit puts each file, which is closed, in its target's place, or else none.
func commit(files []*temporary) error {
	unfinished.changing.RLock()
	defer unfinished.changing.RUnlock()
	if err := renameAll(files); err != nil {
		return err
	}
	for _, f := range files {
		unfinished.files.Delete(f)
		f.unlock()
	}
	return nil
}

// renameAll renames the first file and then the rest. It keeps the earlier file aside
// meanwhile, and puts it back if they fail.
func renameAll(files []*temporary) (err error) {
	if len(files) == 0 {
		return nil
	}
	f, rest := files[0], files[1:]
	if earlier, _ := os.Lstat(f.target); earlier != nil && !earlier.IsDir() && len(rest) > 0 {
		aside := hiddenName(f.target, ".old") // never stale: after a crash it may be the only copy
		if err := os.Rename(f.target, aside); err != nil {
			return cannotWrite(f.target, err)
		}
		defer func() {
			if err == nil {
				_ = os.Remove(aside)
			} else {
				err = errors.Join(err, os.Rename(aside, f.target))
			}
		}()
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return cannotWrite(f.target, err)
	}
	if err := renameAll(rest); err != nil {
		return errors.Join(err, os.Remove(f.target))
	}
	return nil
}

// discard removes the file, unless it was committed.
func (f *temporary) discard() {
	if _, exists := unfinished.files.Load(f); exists {
		_ = f.Close()
		_ = os.Remove(f.Name())
		f.unlock()
		unfinished.files.Delete(f)
	}
}

// Abandon is for a process that is about to end. It removes the temporary file of each
// write in progress, and returns the files that those were for. Every later write fails.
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
