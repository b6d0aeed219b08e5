//go:build unix

package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func write(path, text string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// tree lists the files under the working folder as path=text, and the links as path>target.
func tree(t *testing.T) string {
	var found []string
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if entry.Type().IsRegular() {
			found = append(found, path+"="+string(testtool.Must(os.ReadFile(path))))
		} else if entry.Type() == fs.ModeSymlink {
			found = append(found, path+">"+testtool.Must(os.Readlink(path)))
		}
		return err
	}))
	return strings.Join(found, " ")
}

func TestNewFileObeysTheUmask(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, write("new/folder/f", "text"))
	testtool.Want(t, "files", tree(t), "new/folder/f=text")
	testtool.Want(t, "mode", testtool.Must(os.Stat("new/folder/f")).Mode(), 0o640)
}

func TestRewritingKeepsTheMode(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o022))
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o640, 0o400} {
		must(t, write("f", "old"), os.Chmod("f", mode))
		must(t, atomicfile.Write("f", func(io.Writer) error {
			temporary := testtool.Must(filepath.Glob(".*"))
			testtool.Want(t, "the mode while it is written", testtool.Must(os.Stat(temporary[0])).Mode(), mode)
			return nil
		}))
		testtool.Want(t, "mode", testtool.Must(os.Stat("f")).Mode(), mode)
	}
}

func TestRewritingKeepsTheOwner(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("f", "old"))
	if err := os.Chown("f", 1234, 5678); err != nil {
		t.Skip("this user cannot give a file away:", err)
	}
	must(t, write("f", "new"))
	stat, _ := testtool.Must(os.Stat("f")).Sys().(*syscall.Stat_t)
	testtool.Want(t, "owner", fmt.Sprint(stat.Uid, stat.Gid), "1234 5678")
}

func TestWritesThroughLinks(t *testing.T) {
	for name, c := range map[string]struct {
		links      [][2]string
		path, want string
	}{
		"to a file":          {[][2]string{{"l", "a/b/f"}}, "l", "a/b/f=new l>a/b/f"},
		"in a chain":         {[][2]string{{"l", "a/m"}, {"a/m", "b/f"}}, "l", "a/b/f=new a/m>b/f l>a/m"},
		"to nothing":         {[][2]string{{"l", "a/g"}}, "l", "a/b/f=old a/g=new l>a/g"},
		"to a missing place": {[][2]string{{"l", "c/g"}}, "l", "a/b/f=old c/g=new l>c/g"},
		"up from a link":     {[][2]string{{"d", "a/b"}, {"a/b/l", "../g"}}, "d/l", "a/b/f=old a/b/l>../g a/g=new d>a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, write("a/b/f", "old"))
			for _, link := range c.links {
				must(t, os.Symlink(link[1], link[0]))
			}
			must(t, atomicfile.Check(c.path), write(c.path, "new"))
			testtool.Want(t, "files", tree(t), c.want)
		})
	}
}

func TestWritesThroughAnAbsoluteLink(t *testing.T) {
	link, target := filepath.Join(t.TempDir(), "l"), filepath.Join(t.TempDir(), "f")
	must(t, os.Symlink(target, link), write(link, "new"))
	testtool.Want(t, "text", string(testtool.Must(os.ReadFile(target))), "new")
}

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("loop", "loop"), os.Mkdir("folder", 0o777), os.Symlink("folder", "link"), syscall.Mkfifo("pipe", 0o666), write("f", "old"))
	for path, want := range map[string]string{
		"loop": "too many levels", "folder": "not a regular file", "link": "not a regular file", "pipe": "not a regular file", "f/g": "not a directory",
	} {
		testtool.WantIn(t, fmt.Sprint(write(path, "new")), path, want)
		testtool.WantIn(t, fmt.Sprint(atomicfile.Check(path)), path, want)
	}
	testtool.Want(t, "files", tree(t), "f=old link>folder loop>loop")
}

func TestFailureLeavesOnlyTheEarlierFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, write("f", "old"))
	if err := atomicfile.Write("f", func(io.Writer) error { return testtool.ErrFull }); !errors.Is(err, testtool.ErrFull) {
		t.Errorf("the error is %v", err)
	}
	func() {
		defer func() { testtool.Want(t, "panic", recover(), "stop") }()
		_ = atomicfile.Write("f", func(io.Writer) error { panic("stop") })
	}()
	testtool.Want(t, "files", tree(t), "f=old")
}

func TestAbandonLeavesOnlyTheEarlierFile(t *testing.T) {
	testtool.Run(t, func() {
		t.Chdir(t.TempDir())
		must(t, write("f", "old"), write("g", "whole"))
		err := atomicfile.Write("f", func(io.Writer) error {
			testtool.Want(t, "abandoned", atomicfile.Abandon(), []string{"f"})
			testtool.Want(t, "files at once", tree(t), "f=old g=whole")
			return nil
		})
		testtool.WantIn(t, fmt.Sprint(err, write("h", "late")), `cannot write "f"`, `cannot write "h": the process is ending`)
		testtool.Want(t, "files", tree(t), "f=old g=whole")
	})
}

func TestFilesChangeTogether(t *testing.T) {
	for name, c := range map[string]struct {
		last func() error
		want string
	}{
		"all are written":       {func() error { return nil }, "a=new b=new c=new"},
		"the last is cut":       {func() error { return testtool.ErrFull }, "a=old"},
		"the last is blocked":   {func() error { return os.Mkdir("c", 0o777) }, "a=old"},
		"the second is blocked": {func() error { return write("b/f", "theirs") }, "a=old b/f=theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, write("a", "old"))
			fill := func(w io.Writer) error { _, err := io.WriteString(w, "new"); return err }
			err := atomicfile.WriteAll(atomicfile.File{Path: "a", Fill: fill}, atomicfile.File{Path: "b", Fill: fill},
				atomicfile.File{Path: "c", Fill: func(w io.Writer) error { return errors.Join(fill(w), c.last()) }})
			testtool.Want(t, "files", tree(t), c.want)
			testtool.Want(t, fmt.Sprint(err), err == nil, name == "all are written")
		})
	}
}
