package linefile

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/export/otlpjson"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func newFile(t *testing.T, path string) *File {
	f := New(path)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func put(w io.Writer, text string) error {
	_, err := io.WriteString(w, text+"\n")
	return err
}

func read(path string) string { return string(testtool.Must(os.ReadFile(path))) }

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// limitFiles stands for a disk that is full once a file has that size. The limit is the whole process's.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	return func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
}

func TestANewFileIsPrivateAndAnOldOneIsAppendedTo(t *testing.T) {
	path := t.TempDir() + "/new/folders/spans"
	must(t, Check(path))
	_, err := os.Stat(filepath.Dir(filepath.Dir(path)))
	testtool.Want(t, "Check made nothing", os.IsNotExist(err), true)
	must(t, put(newFile(t, path), "a"), put(newFile(t, path), "b"), Check(path))
	testtool.Want(t, "the text", read(path), "a\nb\n")
	testtool.Want(t, "the mode", testtool.Must(os.Stat(path)).Mode(), 0o600)
}

func TestTheFileMayBeTakenAway(t *testing.T) {
	for name, take := range map[string]func(path string) error{
		"deleted":         os.Remove,
		"with its folder": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"moved":           func(path string) error { return os.Rename(path, path+".1") },
		"emptied":         func(path string) error { return os.Truncate(path, 0) },
		"replaced": func(path string) error {
			return atomicfile.Write(path, func(io.Writer) error { return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := t.TempDir() + "/logs/spans"
			f := newFile(t, path)
			must(t, put(f, "before"), take(path), put(f, "after"))
			testtool.Want(t, "the text", read(path), "after\n")
		})
	}
}

func TestOnlyATornLineOfOursIsCut(t *testing.T) {
	const whole = otlpjson.Prefix + "]}"
	for before, want := range map[string]string{
		whole + "\n" + otlpjson.Prefix + `{"resource":{`: whole + "\n",
		whole + "\n" + `{"reso`:                          whole + "\n",
		whole + "\n\x00\x00":                             whole + "\n",
		otlpjson.Prefix + "{\x00":                        "",
		whole:                                            whole + "\n",
		"someone's notes":                                "someone's notes\n",
		`{"data":[`:                                      `{"data":[` + "\n",
	} {
		path := t.TempDir() + "/spans"
		must(t, os.WriteFile(path, []byte(before), 0o600), put(newFile(t, path), "next"))
		testtool.Want(t, fmt.Sprintf("after %q", before), read(path), want+"next\n")
	}
}

func TestAFullDiskLeavesWholeLines(t *testing.T) {
	testtool.Run(t, func() {
		path, plain := t.TempDir()+"/spans", testtool.Must(os.Create(t.TempDir()+"/stdout"))
		must(t, os.WriteFile(path, []byte("one\n"+`{"res`), 0o600))
		f, stream := newFile(t, path), NewStream(plain)
		lift := limitFiles(t, 10)
		failures := []error{put(f, "far too long"), put(stream, "far too long")}
		lift()
		testtool.Want(t, "the errors", failures, []error{syscall.EFBIG, syscall.EFBIG})
		testtool.Want(t, "the file meanwhile", read(path), "one\n")
		must(t, put(f, "two"), put(stream, "two"))
		testtool.Want(t, "the file and the stream", []string{read(path), read(plain.Name())}, []string{"one\ntwo\n", "far too lo\ntwo\n"})
	})
}

func TestRotationKeepsOneEarlierFileAndTheLink(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("elsewhere/spans", dir+"/link"))
	f := newFile(t, dir+"/link")
	f.maxSize = 4
	must(t, put(f, "longer than the cap"), put(f, "a"), put(f, "b"), put(f, "c"))
	testtool.Want(t, "the files", []string{read(dir + "/elsewhere/spans.old"), read(dir + "/elsewhere/spans")}, []string{"a\nb\n", "c\n"})
	testtool.Want(t, "the link", testtool.Must(os.Readlink(dir+"/link")), "elsewhere/spans")
}

func TestAFileThatCannotBeRotatedStopsGrowing(t *testing.T) {
	dir := t.TempDir()
	held := testtool.Must(os.Create(dir + "/held"))
	defer held.Close()
	must(t, os.MkdirAll(dir+"/blocked.old/x", 0o700))
	for path, name := range map[string]string{dir + "/blocked": "blocked", fmt.Sprint("/dev/fd/", held.Fd()): "held"} {
		f := newFile(t, path)
		f.maxSize = 2
		must(t, put(f, "a"))
		testtool.WantIn(t, fmt.Sprint(put(f, "b")), "cannot be renamed")
		testtool.Want(t, name, read(dir+"/"+name), "a\n")
	}
}

// Locks are on open files, so these writers exclude each other as processes do.
func TestWritersShareAFileAcrossARotation(t *testing.T) {
	path := t.TempDir() + "/spans"
	const writers, each, length = 4, 50, 20_000
	var want []string
	var all testtool.Group
	for w := range writers {
		f := newFile(t, path)
		f.maxSize = writers * each * (length + 1) / 2
		for i := range each {
			want = append(want, fmt.Sprintf("%s%0*d", otlpjson.Prefix, length-len(otlpjson.Prefix), w*each+i))
		}
		own := want[w*each:]
		all.Go(func() {
			for _, line := range own {
				testtool.Want(t, "the error", put(f, line), nil)
			}
		})
	}
	all.Wait()
	testtool.Want(t, "the files are of one size", len(read(path)), len(read(path+OldSuffix)))
	got := slices.Sorted(strings.FieldsSeq(read(path) + read(path+OldSuffix)))
	testtool.Want(t, "each line is there once", slices.Equal(got, want), true)
}

func TestAPipeServesWhoeverIsReading(t *testing.T) {
	path := t.TempDir() + "/pipe"
	must(t, syscall.Mkfifo(path, 0o600), Check(path))
	f := newFile(t, path)
	long := strings.Repeat("x", 1<<20)
	for range 2 {
		testtool.Want(t, "with no reader", put(f, "lost"), errNoReader)
		reader := testtool.Must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
		must(t, f.Open())
		var writing testtool.Group
		writing.Go(func() { testtool.Want(t, "the error", put(f, long), nil) })
		testtool.Want(t, "the line is whole", testtool.Must(bufio.NewReader(reader).ReadString('\n')) == long+"\n", true)
		writing.Wait()
		must(t, reader.Close())
		testtool.Want[error](t, "once it has left", put(f, "lost"), syscall.EPIPE)
	}
}

func TestStandardOutputIsNeverRotated(t *testing.T) {
	path := t.TempDir() + "/log"
	usual, log := os.Stdout, testtool.Must(os.Create(path))
	defer log.Close()
	f := New(path)
	f.maxSize = 1
	os.Stdout = log
	errs := []error{put(f, "a"), put(f, "b"), f.Close(), put(log, "the program's")}
	os.Stdout = usual
	must(t, errs...)
	testtool.Want(t, "the text", read(path), "a\nb\nthe program's\n")
}

func TestABadPathGivesItsCause(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/own", nil, 0o600), os.Symlink("loop", dir+"/loop"))
	// In a folder such as /tmp, anyone could have given our file this name.
	must(t, os.Mkdir(dir+"/tmp", 0o700), os.Chmod(dir+"/tmp", os.ModeSticky|0o777), os.Link(dir+"/own", dir+"/tmp/planted"))
	for name, want := range map[string]string{
		"": "a folder", "/new/": "a folder", "/own/spans": "not a directory", "/loop": "symbolic links", "/tmp/planted": "another user",
	} {
		testtool.WantIn(t, fmt.Sprint(Check(dir+name)), want)
		testtool.WantIn(t, fmt.Sprint(put(newFile(t, dir+name), "a")), want)
	}
	testtool.Want(t, "our own file", read(dir+"/own"), "")
}
