//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
)

func stat(info fs.FileInfo) *syscall.Stat_t {
	s, _ := info.Sys().(*syscall.Stat_t)
	return s
}

func sharing(dir fs.FileInfo) fs.FileMode { return dir.Mode() & (groupWrites | anyoneWrites) }

func owner(info fs.FileInfo) int { return int(stat(info).Uid) }

// nameCount returns the number of a file's hard links.
func nameCount(info fs.FileInfo) int { return int(stat(info).Nlink) }

// copyOwner gives f the group and the owner of another file, as far as this user may.
func copyOwner(f *os.File, from fs.FileInfo) {
	_ = f.Chown(-1, int(stat(from).Gid))
	_ = f.Chown(owner(from), -1)
}
