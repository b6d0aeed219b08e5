//go:build !linux && !darwin

package atomicfile

import "os"

const hasLocks = false

func lockNew(string) (unlock func(), ok bool) { return func() {}, true }

func removeUnlocked(path string) { _ = os.Remove(path) }
