//go:build integration

package integration

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/otlptest"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRunPassesOnTheEnding(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "plain")
	if err := os.WriteFile(plain, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		code      int
		env, want string
		args      []string
	}{
		{7, "", "no range came, and no process loaded", []string{"sh", "-c", "exit 7"}},
		{0, "", "although the shim was loaded", []string{producer(t), "threads", "0", "1"}},
		{0, "", "-output --help -- x", []string{"echo", "-output", "--help", "--", "x"}},
		{-1, "", "Sent 0", []string{"sh", "-c", "kill -TERM $$"}},
		{139, "", "Sent 0", []string{"sh", "-c", "ulimit -c 0; kill -SEGV $$"}},
		{127, "", `cannot run "no-such-command"`, []string{"no-such-command"}},
		{126, "", "permission denied", []string{plain}},
		{1, "NVTX_INJECTION64_PATH=/a/tool.so", "rangebridge import", []string{"true"}},
		{1, "INTEL_LIBITTNOTIFY64=/a/tool.so", "INTEL_LIBITTNOTIFY64", []string{"true"}},
		{1, "", "already under", []string{build(t, "cmd/rangebridge"), "run", "--output", os.DevNull, "true"}},
		{1, "CC=no-such-compiler", "rangebridge shim --output", []string{"true"}},
		{1, "", "is not a shim", []string{"--shim", plain, "true"}},
		{1, "", "not a directory", []string{"--profile", filepath.Join(plain, "p"), "true"}},
		{0, "TRACEPARENT=nonsense", "is not of the form", []string{"true"}},
		{0, "SOT_KEEP=slow", `"slow" is not a rule`, []string{"true"}},
	} {
		p := testtool.NewProcess(t, testtool.ExitCode(c.code), testtool.Env(strings.Fields(c.env)...))
		p.Run(t, build(t, "cmd/rangebridge"), append([]string{"run", "--output", os.DevNull}, c.args...)...).WantOutput(t, c.want)
	}
}

func TestRunPassesOnSignals(t *testing.T) {
	c := converse(t, nil, "--output", os.DevNull, "sh", "-c",
		`for s in HUP USR1; do trap "echo $s" $s; done; trap 'echo TERM; exit' TERM; echo ready; while :; do sleep 0.01 || :; done`)
	c.line(t)
	for _, s := range []struct {
		name   string
		signal syscall.Signal
	}{{"HUP", syscall.SIGHUP}, {"USR1", syscall.SIGUSR1}, {"TERM", syscall.SIGTERM}} {
		_ = c.Process.Signal(s.signal)
		testtool.Want(t, "signal", c.line(t), s.name)
	}
	c.finish(t)

	ignored := sh(t, ".", nil, "sh", "-c", `trap '' HUP INT; exec "$0" run --output /dev/null sh -c 'kill -HUP $$; kill -INT $$; echo alive'`, build(t, "cmd/rangebridge"))
	testtool.Want(t, "after ignored signals", ignored, "alive\n")
}

// The script types Ctrl-C at a terminal, and then a line.
const typist = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
seen = b""
def expect(text):
    global seen
    while text not in seen:
        seen += os.read(terminal, 1000)
expect(b"ready")
os.write(terminal, b"\x03")
expect(b"interrupted")
os.write(terminal, b"typed\n")
expect(b"Sent")
os.waitpid(pid, 0)
print(seen.decode())
`

const listener = `
import os, signal, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(os.write(1, b"interrupted\n")))
os.write(1, b"ready\n")
while not got:
    time.sleep(0.01)
line = input()
time.sleep(0.2)
print(os.isatty(0), line, len(got))
`

func TestRunSharesTheTerminal(t *testing.T) {
	python := tool(t, "python")
	testtool.WantIn(t, sh(t, ".", nil, python, "-c", typist, build(t, "cmd/rangebridge"), "run", "--output", os.DevNull, python, "-c", listener), "True typed 1")
}

// The script has a shell run a command that suspends itself, and then resumes it.
const jobControl = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("bash", ["bash", "--norc", "-mc", '"$@"; echo status $?; fg >/dev/null', "bash", *sys.argv[1:]])
signal.alarm(60)
seen = b""
while b"resumed" not in seen:
    seen += os.read(terminal, 1000)
os.waitpid(pid, 0)
print(seen.decode())
`

func TestRunSuspendsWithItsCommand(t *testing.T) {
	systemTool(t, "bash")
	testtool.WantIn(t, sh(t, ".", nil, tool(t, "python"), "-c", jobControl, build(t, "cmd/rangebridge"),
		"run", "--output", os.DevNull, "sh", "-c", "kill -TSTP $$; echo resumed"), "status 148")
}

// The script takes the terminal for a group of its own and suspends itself, as an interactive shell does.
const innerShell = `
import os, signal
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
os.setpgid(0, 0)
os.tcsetpgrp(0, os.getpid())
os.kill(0, signal.SIGSTOP)
os.write(1, b"in the foreground %r, resumed" % (os.tcgetpgrp(0) == os.getpid()))
`

func TestRunSuspendsWithACommandThatTookTheTerminal(t *testing.T) {
	systemTool(t, "bash")
	python := tool(t, "python")
	testtool.WantIn(t, sh(t, ".", nil, python, "-c", jobControl, build(t, "cmd/rangebridge"),
		"run", "--output", os.DevNull, python, "-c", innerShell), "status 148", "in the foreground True")
}

func TestRunFitsTheFileSizeLimit(t *testing.T) {
	output := sh(t, ".", nil, "sh", "-c", `ulimit -f 204800; exec "$0" run --output /dev/null "$1" burst 20000 2>&1`, // 100 MiB
		build(t, "cmd/rangebridge"), compile(t, "host", "-ldl", "-pthread"))
	testtool.WantIn(t, output, "only 512 threads", "Sent 20000 spans")
}

func TestRunNamesTheFileSizeLimit(t *testing.T) {
	result := testtool.NewProcess(t, testtool.ExitCode(1)).Run(t, "sh", "-c", `ulimit -f 100; exec "$0" run --output /dev/null true`, build(t, "cmd/rangebridge"))
	testtool.WantIn(t, result.Output, "ulimit -f", "--ring-size")
}

// Go's runtime itself reserves about 1.3 GB.
func TestRunNeedsLittleMoreAddressSpaceThanGo(t *testing.T) {
	output := sh(t, ".", []string{"GOMAXPROCS=2"}, "sh", "-c", `ulimit -s 2048; ulimit -v 1600000; exec "$0" run --output /dev/null "$1" burst 20000 2>&1`,
		build(t, "cmd/rangebridge"), compile(t, "host", "-ldl", "-pthread"))
	testtool.Want(t, "sent", readCounts(t, output).sent, 20_000)
}

func TestRunAsProcessOne(t *testing.T) {
	unshare := []string{systemTool(t, "unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"}
	if out, err := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this machine allows no new process namespace: %s", out)
	}
	// An orphan's entry in /proc stays until it is reaped.
	script := `echo parent $PPID; orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); "$0" threads 10 1
		for i in $(seq 3000); do [ -e /proc/$orphan ] || kill -TERM 1; sleep 0.02; done`
	args := slices.Concat(unshare[1:], []string{build(t, "cmd/rangebridge"), "run", "--output", os.DevNull, "sh", "-c", script, producer(t)})
	testtool.WantIn(t, testtool.NewProcess(t, testtool.ExitCode(143)).Run(t, unshare[0], args...).Output, "parent 1\n", "Sent 50 spans")
}

func TestRunLeavesDescendantsRunning(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), build(t, "cmd/rangebridge"), "run", "--output", os.DevNull, "sh", "-c",
		`"$0" wait 10 <&3 >log 2>&1 & until grep -qs ready log; do sleep 0.01; done`, producer(t))
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir, testtool.NewProcess(t).Env, []*os.File{r}
	testtool.WantIn(t, string(testtool.Must(cmd.CombinedOutput())), "Sent 50 spans", `("producer.o") outlives the command`)
	testtool.Must(io.WriteString(w, "\n"))
	testtool.Await(t, "the descendant", func() bool { return string(testtool.Must(os.ReadFile(filepath.Join(dir, "log")))) == "ready\ndone\n" })
}

func TestRunSendsWhileTheCommandRuns(t *testing.T) {
	receiver := &otlptest.Receiver{}
	receiver.Start(t)
	c := converse(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.Address}, producer(t), "wait", "3")
	testtool.Await(t, "the first spans", func() bool { return receiver.Seen().Count == 15 })
	testtool.Want(t, "sent", c.finish(t).sent, 30)
}

func TestRunCountsWhatCannotBeDelivered(t *testing.T) {
	stalled := &otlptest.Receiver{Answer: func(ctx context.Context, _ int) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}}
	stalled.Start(t)
	program := producer(t)
	for name, c := range map[string]struct{ endpoint, flag string }{
		"stalled collector": {stalled.Address, "--"},
		"no collector":      {otlptest.FreeAddress(t), "--"},
		"full disk":         {otlptest.FreeAddress(t), "--output=/dev/full"},
	} {
		r := runSending(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.endpoint, "SOT_SHUTDOWN_TIMEOUT=200ms"}, c.flag, program, "threads", "1000", "1")
		testtool.Want(t, name, fmt.Sprint(r.sent, r.lost), "0 5000")
		testtool.WantIn(t, r.output, "lost: not delivered: ")
	}
}
