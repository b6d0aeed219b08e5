//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
)

// A mode says nothing of other users here, so no folder counts as shared.

func sharing(fs.FileInfo) fs.FileMode { return 0 }

func owner(fs.FileInfo) int { return -1 }

func nameCount(fs.FileInfo) int { return 1 }

func copyOwner(*os.File, fs.FileInfo) {}
