package outbox

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAFullDiskLeavesWholeLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "spans.jsonl")
	file := testtool.Must(CreateLineFile(path))
	defer file.Close()
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 10, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	var failed []bool
	for _, line := range []string{"one\n", "far too long\n", "two\n"} {
		_, err := file.Write([]byte(line))
		failed = append(failed, err != nil)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	testtool.Want(t, "failures", failed, []bool{false, true, false})
	testtool.Want(t, "file", string(testtool.Must(os.ReadFile(path))), "one\ntwo\n")
}

func TestAFileInASharedFolderIsPrivate(t *testing.T) {
	dir := t.TempDir()
	testtool.Want(t, "sharing the folder", os.Chmod(dir, os.ModeSticky|0o777), nil)
	defer testtool.Must(CreateLineFile(dir + "/spans.jsonl")).Close()
	testtool.Want(t, "mode", testtool.Must(os.Stat(dir+"/spans.jsonl")).Mode(), 0o600)
}
