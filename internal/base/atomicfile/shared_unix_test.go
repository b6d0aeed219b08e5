//go:build unix

package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const (
	stranger = 1234
	likeTmp  = fs.ModeSticky | 0o777
)

func writeInPlace(path, text string) error {
	f, err := atomicfile.OpenInPlace(path)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// inSharedFolder runs a test for each way of writing, beside the folder "shared" and the file "mine/f".
func inSharedFolder(t *testing.T, name string, mode fs.FileMode, test func(t *testing.T, write func(path, text string) error)) {
	for way, writer := range map[string]func(path, text string) error{"whole": write, "in place": writeInPlace} {
		t.Run(fmt.Sprint(name, " ", mode, " ", way), func(t *testing.T) {
			t.Chdir(t.TempDir())
			defer syscall.Umask(syscall.Umask(0o022))
			must(t, os.Chmod(".", 0o700), os.Mkdir("shared", 0o700), os.Chmod("shared", mode), write("mine/f", "old"))
			test(t, writer)
		})
	}
}

func giveAway(t *testing.T, paths ...string) {
	for _, path := range paths {
		if err := os.Lchown(path, stranger, stranger); err != nil {
			t.Skip("this user cannot give a file away:", err)
		}
	}
}

func wantOurs(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	info := testtool.Must(os.Lstat(path))
	stat, _ := info.Sys().(*syscall.Stat_t)
	testtool.Want(t, path, fmt.Sprint(stat.Uid, info.Mode()), fmt.Sprint(os.Geteuid(), mode))
}

func TestWhatAnotherUserPlantedIsNotUsed(t *testing.T) {
	for name, plant := range map[string]func(*testing.T){
		"link":         func(t *testing.T) { must(t, os.Symlink("../mine/f", "shared/p")); giveAway(t, "shared/p") },
		"link to none": func(t *testing.T) { must(t, os.Symlink("../mine/g", "shared/p")); giveAway(t, "shared/p") },
		"file":         func(t *testing.T) { must(t, os.WriteFile("shared/p", nil, 0o666)); giveAway(t, "shared/p") },
		"pipe":         func(t *testing.T) { must(t, syscall.Mkfifo("shared/p", 0o666)); giveAway(t, "shared/p") },
		"hard link":    func(t *testing.T) { must(t, os.Link("mine/f", "shared/p")) },
	} {
		inSharedFolder(t, name, likeTmp, func(t *testing.T, write func(path, text string) error) {
			plant(t)
			must(t, os.Symlink("../shared/p", "mine/l"))
			before := tree(t)
			for _, err := range []error{atomicfile.Check("shared/p"), write("shared/p", "new"), write("mine/l", "new")} {
				testtool.Want(t, fmt.Sprint(err), errors.Is(err, atomicfile.ErrForeign), true)
			}
			testtool.Want(t, "files", tree(t), before)
		})
		for folderMode, fileMode := range map[fs.FileMode]fs.FileMode{0o777: 0o600, 0o770: 0o644} {
			inSharedFolder(t, name, folderMode, func(t *testing.T, write func(path, text string) error) {
				plant(t)
				must(t, write("shared/p", "new"))
				testtool.Want(t, "files", tree(t), "mine/f=old shared/p=new")
				wantOurs(t, "shared/p", fileMode)
			})
		}
	}
}

func TestWhatAnotherUserPlantedOnTheWayIsNotTrusted(t *testing.T) {
	inSharedFolder(t, "link", likeTmp, func(t *testing.T, write func(path, text string) error) {
		must(t, os.Symlink("../mine", "shared/d"))
		giveAway(t, "shared/d")
		testtool.WantIn(t, fmt.Sprint(write("shared/d/f", "new")), `"shared/d" belongs to another user`)
		testtool.Want(t, "files", tree(t), "mine/f=old shared/d>../mine")
	})
	inSharedFolder(t, "folder", likeTmp, func(t *testing.T, write func(path, text string) error) {
		must(t, os.MkdirAll("shared/d/e", 0o755), os.Symlink("../../../mine/f", "shared/d/e/p"))
		giveAway(t, "shared/d", "shared/d/e", "shared/d/e/p")
		must(t, write("shared/d/e/p", "new"))
		testtool.Want(t, "files", tree(t), "mine/f=old shared/d/e/p=new")
		wantOurs(t, "shared/d/e/p", 0o600)
	})
}

func TestOurOwnInASharedFolder(t *testing.T) {
	inSharedFolder(t, "own", likeTmp, func(t *testing.T, write func(path, text string) error) {
		must(t, write("shared/f", "1"), write("shared/d/f", "2"), os.Symlink("../mine/f", "shared/l"), write("shared/l", "3"))
		wantOurs(t, "shared/f", 0o600)
		wantOurs(t, "shared/d", fs.ModeDir|0o700)
		must(t, atomicfile.WriteAll(atomicfile.File{Path: "shared/e/f", Public: true, Fill: func(io.Writer) error { return nil }}))
		wantOurs(t, "shared/e", fs.ModeDir|0o755)
		wantOurs(t, "shared/e/f", 0o644)
		must(t, os.Chmod("shared/f", 0o640), write("shared/f", "4"))
		wantOurs(t, "shared/f", 0o640)
		testtool.Want(t, "files", tree(t), "mine/f=3 shared/d/f=2 shared/e/f= shared/f=4 shared/l>../mine/f")
	})
}

func TestOpenInPlaceTakesAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	path := fmt.Sprint("/dev/fd/", w.Fd())
	testtool.WantIn(t, fmt.Sprint(write(path, "whole")), "not a regular file")
	must(t, writeInPlace(path, "line"), w.Close())
	testtool.Want(t, "text", string(testtool.Must(io.ReadAll(r))), "line")
}
