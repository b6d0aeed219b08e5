package atomicfile_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/atomicfile"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func hidden(dir string) []string { return testtool.Must(filepath.Glob(dir + "/.rangebridge-*")) }

func TestALaterWriteRemovesWhatAKilledOneLeft(t *testing.T) {
	const variable = "STUCK_WRITE"
	if path := os.Getenv(variable); path != "" {
		must(t, atomicfile.Write(path, func(w io.Writer) error {
			fmt.Println("writing")
			_, err := io.Copy(w, os.Stdin)
			return err
		}))
		return
	}
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), variable+"="+dir+"/a")
	defer testtool.Must(writer.StdinPipe()).Close()
	output := bufio.NewReader(testtool.Must(writer.StdoutPipe()))
	must(t, writer.Start())
	testtool.Want(t, "the writer says", testtool.Must(output.ReadString('\n')), "writing\n")

	must(t, write(dir+"/b", "text"))
	testtool.Want(t, "files of a live write", len(hidden(dir)), 1)
	must(t, writer.Process.Signal(syscall.SIGTERM))
	testtool.WantIn(t, fmt.Sprint(writer.Wait()), "terminated")
	must(t, write(dir+"/b", "text"))
	testtool.Want(t, "files of a killed write", len(hidden(dir)), 0)
}

func TestOnlyOldFilesOfOtherHostsAreRemoved(t *testing.T) {
	dir, longAgo := t.TempDir(), time.Now().Add(-25*time.Hour)
	name := func(rest string) string { return dir + "/.rangebridge-00000000-000000000000000" + rest }
	for _, path := range []string{name("1.tmp"), name("2.old"), name("3.tmp.mine"), name("4.tmp")} {
		must(t, os.WriteFile(path, nil, 0o600), os.Chtimes(path, longAgo, longAgo))
	}
	must(t, os.Chtimes(name("4.tmp"), time.Now(), time.Now()), os.Symlink(name("2.old"), name("5.tmp")), write(dir+"/a", "text"))
	testtool.Want(t, "left", hidden(dir), []string{name("2.old"), name("3.tmp.mine"), name("4.tmp"), name("5.tmp")})
}

func TestWritesInOneFolderLeaveEachOtherAlone(t *testing.T) {
	dir := t.TempDir()
	var writers testtool.Group
	for i := range 8 {
		writers.Go(func() {
			for range 20 {
				testtool.Want(t, "error", write(fmt.Sprint(dir, "/", i), "text"), nil)
			}
		})
	}
	writers.Wait()
	testtool.Want(t, "left", len(hidden(dir)), 0)
}
