//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestRunLosesNothingOfABurst(t *testing.T) {
	host := compile(t, "host", "-ldl", "-pthread")
	for args, want := range map[string]int{"burst 100000": 100_000, "threads 300 1000": 300_000} {
		r := runSending(t, nil, append([]string{"--output", os.DevNull, host}, strings.Fields(args)...)...)
		if r.sent != want {
			t.Errorf("%s:\n%s", args, r.output)
		}
	}
}

func TestARingHoldsABurstUnreadAndThenShrinks(t *testing.T) {
	c := converse(t, nil, "--output", os.DevNull, compile(t, "host", "-ldl", "-pthread"), "calm", "100000")
	c.line(t)
	_ = c.Process.Signal(syscall.SIGSTOP)
	awaitStopped(t, c.Process.Pid)
	fmt.Fprintln(c.in)
	testtool.Want(t, "the ring", c.line(t), "grown")
	_ = c.Process.Signal(syscall.SIGCONT)
	fmt.Fprintln(c.in)
	testtool.Want(t, "the ring", c.line(t), "shrunk")
	if r := c.finish(t); r.lost > 0 || r.sent <= 100_000 {
		t.Error(r.output)
	}
}

func TestRangesInASignalHandlerSpoilNoOthers(t *testing.T) {
	r := runSending(t, nil, "--output", os.DevNull, "--min-duration", "1h", compile(t, "host", "-ldl", "-pthread"), "alarms", "100")
	var emitted int
	testtool.Must(fmt.Sscanf(r.output, "emitted %d", &emitted))
	r.wantEmitted(t, emitted)
	testtool.WantIn(t, r.output, "lost: in a signal handler")
}

func TestRunNamesAProcessThatCannotMapItsRing(t *testing.T) {
	r := runSending(t, nil, "--output", os.DevNull, compile(t, "host", "-ldl", "-pthread"), "limited", "10", "3000")
	testtool.WantIn(t, r.output, `("host.o") is losing ranges: it cannot map shared memory`, "ulimit -v")
}

// forAnyone returns a copy of a program that every user can run.
func forAnyone(t *testing.T, program string) string {
	if os.Geteuid() != 0 {
		t.Skip("only root can change its user")
	}
	dir := testtool.Must(os.MkdirTemp("", "rangebridge-test-")) // those of t.TempDir are private
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	sh(t, ".", nil, "sh", "-c", `cp "$0" "$1/host" && chmod 755 "$1" "$1/host"`, program, dir)
	return filepath.Join(dir, "host")
}

func TestADescendantsRangesArriveOrItIsNamed(t *testing.T) {
	const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	// This closes the descriptor of the shared memory.
	const closed = `fd=${RANGEBRIDGE_RINGS#*:}; eval "exec ${fd%%:*}<&-"; `
	host := compile(t, "host", "-ldl", "-pthread")
	for _, c := range []struct {
		name, env, script string
		sent              int
		// named is waited for while the process runs.
		named string
	}{
		{name: "a daemon", script: `"$0" daemon 10 0`, sent: 20},
		{name: "a daemon that changes user once it has begun", script: `"$0" daemon 20000 1`, sent: 40_001},
		{name: "after a write to descriptor 3", script: `echo some progress >&3; "$0" burst 10`, sent: 10},
		{name: "a clone", script: `"$0" clone 1000`, sent: 3000},
		{name: "another user", env: "XDG_CACHE_HOME=", script: asNobody + `"$0" burst 10`, sent: 10},
		{name: "only the tool's variable", script: `env -i NVTX_INJECTION64_PATH="$NVTX_INJECTION64_PATH" "$0" burst 10`, sent: 10},
		{name: "env -i", script: `env -i "$0" wait`, named: "was started without run's NVTX_INJECTION64_PATH"},
		{name: "another user, with a private shim", env: "XDG_CACHE_HOME=" + t.TempDir(), script: asNobody + `"$0" wait`, named: "runs as user 65534"},
		{name: "another user, with no descriptor", env: "XDG_CACHE_HOME=", script: closed + asNobody + `"$0" wait`, named: "cannot open the shared memory"},
	} {
		t.Run(c.name, func(t *testing.T) {
			program := host
			if strings.Contains(c.script, asNobody) {
				systemTool(t, "setpriv")
				program = forAnyone(t, host)
			}
			args := []string{build(t, "cmd/rangebridge"), "run", "--output", os.DevNull, "bash", "-c", c.script, program}
			if c.named == "" {
				r := runSending(t, strings.Fields(c.env), args[2:]...)
				testtool.Want(t, "sent", r.sent, c.sent)
				testtool.Want(t, "whether it warned", strings.Contains(r.output, "losing ranges"), false)
				return
			}
			// The host waits for its input, which this keeps open.
			fifo := filepath.Join(t.TempDir(), "fifo")
			testtool.Want(t, "the error of mkfifo", syscall.Mkfifo(fifo, 0o600), nil)
			input := testtool.Must(os.OpenFile(fifo, os.O_RDWR, 0))
			defer input.Close()
			b := startBackground(t, strings.Fields(c.env), nil, slices.Concat([]string{"sh", "-c", `exec "$@" <"$0"`, fifo}, args)...)
			b.awaitOutput(t, `(process \d+ \("host.*"\) .*`+c.named+`)`)
			fmt.Fprintln(input)
			<-b.ended
		})
	}
}

func TestRunKeepsTheSlowStepOfAnEpoch(t *testing.T) {
	program := compile(t, "steps", "-ldl")
	const parent = "TRACEPARENT=00-000000000000000000000000000000cc-00000000000000c1-00"
	for env, root := range map[string]string{"OTEL_TRACES_SAMPLER=always_off": "/step", parent: "c1/step"} {
		r := runToFile(t, []string{env, "SOT_KEEP=1s"}, program, "epoch")
		r.wantEmitted(t, 1+3*4000)
		slow := false
		for _, s := range r.spans {
			slow = slow || r.path(s) == root && s.Attribute("rangebridge.culprit") == "load" && s.End-s.Start > 1.5e9
		}
		if !slow || r.sent%3 != 0 {
			t.Errorf("%q\n%s", pathsOf(r), r.output)
		}
	}
	testtool.Want(t, "sent with no rules", runToFile(t, nil, program, "epoch").sent, 1+3*4000)
}
