//go:build integration

package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// service is a process that leads a group, as one that systemd has started does.
type service struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
	// said holds the lines that have been read.
	said []string
}

func (s *service) read(lines int) {
	for ; lines > 0 && s.out.Scan(); lines-- {
		s.said = append(s.said, s.out.Text())
	}
}

func family(pid int) []int {
	all := []int{pid}
	for _, path := range testtool.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		children, _ := os.ReadFile(path) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			all = append(all, family(testtool.Must(strconv.Atoi(child)))...)
		}
	}
	return all
}

// signalling has send signal the host, which then says so many lines. The last signal ends it.
func signalling(lines int, send func(s *service, pid int)) func(*service) {
	return func(s *service) {
		s.read(1)
		send(s, s.cmd.Process.Pid)
		s.read(lines)
		_ = s.cmd.Process.Signal(syscall.Signal(64))
	}
}

func toGroup(_ *service, pid int) { _ = syscall.Kill(-pid, syscall.SIGTERM) }

func toUnit(_ *service, pid int) {
	for _, member := range family(pid) {
		_ = syscall.Kill(member, syscall.SIGTERM)
	}
}

func oneByOne(signals ...syscall.Signal) func(*service, int) {
	return func(s *service, pid int) {
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal)
			s.read(1)
		}
	}
}

func stopGroupAndContinueOne(s *service, pid int) {
	_ = syscall.Kill(-pid, syscall.SIGSTOP)
	for _, member := range family(pid) {
		if group, _ := syscall.Getpgid(member); group == pid {
			awaitStopped(s.t, member)
		}
	}
	oneByOne(syscall.SIGCONT)(s, pid)
	toGroup(s, pid)
}

func awaitStopped(t *testing.T, pid int) {
	testtool.Await(t, "a process to stop", func() bool {
		return strings.Contains(string(testtool.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "(stopped)")
	})
}

func queued(s *service, pid int) {
	kill := systemTool(s.t, "kill")
	for value := range 3 {
		sh(s.t, ".", nil, kill, "-s", "36", "--queue", strconv.Itoa(value+1), strconv.Itoa(pid))
	}
}

func TestTheCommandCannotTell(t *testing.T) {
	host, server := compile(t, "host", "-ldl", "-pthread"), build(t, "integration/programs/guarded")
	listener := testtool.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	const last = "signal 64, value 0"
	for _, c := range []struct {
		name string
		// before is shell code, and args are the host's.
		before, args string
		act          func(*service)
		want         string
		sent         int
	}{
		{name: "ignored signals", before: "trap '' PIPE HUP QUIT TERM USR1 TTIN XFSZ 34 40", args: "ignored", want: "EPIPE 1"},
		{name: "no ignored signal", args: "ignored", want: "signal: broken pipe"},
		{name: "TERM to the group", args: "signals", act: signalling(1, toGroup), want: "ready|signal 15, value 0|" + last},
		{name: "TERM to the unit", args: "signals", act: signalling(1, toUnit), want: "ready|signal 15, value 0|" + last},
		{name: "TERM to the group after setpgid", args: "signals 0", act: signalling(1, toGroup), want: "ready|signal 15, value 0|" + last},
		{name: "TERM to the unit after setpgid", args: "signals 0", act: signalling(1, toUnit), want: "ready|signal 15, value 0|" + last},
		{name: "TERM to a group that was stopped", args: "signals", act: signalling(1, stopGroupAndContinueOne), want: "signal 18, value 0|signal 15, value 0|" + last},
		{name: "TERM twice", args: "signals", act: signalling(0, oneByOne(15, 15)), want: "signal 15, value 0|signal 15"},
		{name: "HUP under nohup", before: "trap '' HUP", args: "signals", act: signalling(0, oneByOne(syscall.SIGHUP)), want: "signal 1,"},
		{name: "rare signals", args: "signals", want: "signal 34, value 0|signal 40,", act: signalling(0, oneByOne(34, 40, syscall.SIGXCPU,
			syscall.SIGPROF, syscall.SIGSEGV, syscall.SIGURG, syscall.SIGPIPE, syscall.SIGTTIN, syscall.SIGTSTP, syscall.SIGCONT))},
		{name: "queued signals", args: "signals", act: signalling(3, queued), want: "signal 36, value 1|signal 36, value 2|signal 36, value 3"},
		{name: "socket activation", before: "export LISTEN_FDS=1 LISTEN_PID=$$ WATCHDOG_PID=$$", args: "activated", want: "ours 1 and 1, listening 1"},
		{name: "another's sockets", before: "export LISTEN_PID=1 WATCHDOG_PID=1", args: "activated", want: "ours 0 and 0"},
		{name: "a closed descriptor", args: "close", want: "closed", act: func(s *service) {
			s.read(1)
			socket := testtool.Must(os.Readlink(fmt.Sprintf("/proc/self/fd/%d", s.cmd.ExtraFiles[0].Fd())))
			testtool.Await(s.t, "every process to close it", func() bool {
				return !slices.ContainsFunc(family(s.cmd.Process.Pid), func(pid int) bool {
					held, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/3", pid))
					return held == socket
				})
			})
		}},
		{name: "closed standard streams", args: "hangup", want: "broken pipe|signal: terminated", act: func(s *service) {
			s.read(1)
			var err error
			testtool.Await(s.t, "a write to fail", func() bool { _, err = s.in.Write([]byte{0}); return err != nil })
			s.said = append(s.said, err.Error())
			toGroup(s, s.cmd.Process.Pid)
		}},
		{name: "mlockall", args: "locked 20000", want: "under 32 MiB 1", sent: 20_000},
		{name: "ulimit -v", args: "limited 20000 65536", want: "memory 1", sent: 20_000},
		{name: "a Go server with guards", before: "export SOT_EVENT_LEVEL=1 OTEL_TRACES_EXPORTER=none", want: "200 OK|signal: terminated", act: func(s *service) {
			s.read(1)
			response := testtool.Must(http.Get(s.said[0][len("listening on "):])) //nolint:bodyclose // two lines on
			s.said = []string{response.Status}
			_ = response.Body.Close()
			toGroup(s, s.cmd.Process.Pid)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			program := append([]string{host}, strings.Fields(c.args)...)
			if c.args == "" {
				program = []string{server}
			}
			observe := func(front ...string) (transcript, stderr string) {
				var log strings.Builder
				s := &service{t: t, cmd: exec.CommandContext(t.Context(), "sh", slices.Concat([]string{"-c", c.before + "\nexec \"$@\"", "sh"}, front, program)...)}
				socket := testtool.Must(listener.File())
				defer socket.Close()
				s.cmd.Env, s.cmd.Stderr, s.cmd.ExtraFiles = testtool.NewProcess(t).Env, &log, []*os.File{socket}
				s.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				s.in, s.out = testtool.Must(s.cmd.StdinPipe()), bufio.NewScanner(testtool.Must(s.cmd.StdoutPipe()))
				testtool.Want(t, "the error of starting", s.cmd.Start(), nil)
				if c.act != nil {
					c.act(s)
				}
				_ = s.in.Close()
				s.read(100)
				// A shell gives the same status for these two.
				ending := strings.Replace(fmt.Sprint(s.cmd.Wait()), "exit status 141", "signal: broken pipe", 1)
				return strings.Join(append(s.said, ending), "|"), log.String()
			}
			alone, _ := observe()
			testtool.WantIn(t, alone, c.want)
			under, stderr := observe(build(t, "cmd/rangebridge"), "run", "--output", os.DevNull)
			testtool.Want(t, "what it says under run", under, alone)
			testtool.Want(t, "sent", readCounts(t, stderr).sent, c.sent)
		})
	}
}

func TestIgnoredSignalsPassThroughAStrippedBuildWithNoCgo(t *testing.T) {
	run := build(t, "cmd/rangebridge", "CGO_ENABLED=0", "-ldflags=-s")
	testtool.Want(t, "output", sh(t, ".", nil, "sh", "-c", `trap '' PIPE; exec "$0" run --output /dev/null sh -c 'kill -PIPE $$; echo alive'`, run), "alive\n")
}
