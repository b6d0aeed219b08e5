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
