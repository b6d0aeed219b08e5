package testtool

import (
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/diag"
	"github.com/rangebridge/rangebridge/internal/native/libc"
)

const (
	childVar = "TESTTOOL_CHILD"
	bodyDone = "testtool: body done"
	patience = 5 * time.Minute
)

// Process is the setting for one run of a program.
type Process struct {
	Env []string

	nvtxLog, ittLog string
	exitCode        int
	// exits says that the body given to Run is expected to end the process.
	exits bool
}

// Result is what a program left behind. A log is nil if its tool was not attached.
type Result struct {
	Output    string
	NVTX, ITT *Log
}

// Warnings returns the lines of the output that came from the library.
func (r *Result) Warnings() []string {
	return regexp.MustCompile(`(?m)rangebridge: .*$`).FindAllString(r.Output, -1)
}

// WantWarnings checks that there is one warning for each text, which it contains.
func (r *Result) WantWarnings(t testing.TB, texts ...string) {
	t.Helper()
	if got := r.Warnings(); slices.Contains(texts, "") || !slices.EqualFunc(got, texts, strings.Contains) {
		t.Errorf("warnings are %q, want one for each of %q", got, texts)
	}
}

// WantOutput checks that the output contains text.
func (r *Result) WantOutput(t testing.TB, text string) {
	t.Helper()
	WantIn(t, r.Output, text)
}

// NewProcess starts from this process's environment, less whatever could steer
// the library or point it at somebody's collector.
func NewProcess(t testing.TB, opts ...Option) *Process {
	t.Helper()
	steering := regexp.MustCompile(`^(SOT_|OTEL_|NVTX_|INTEL_|GORACE=)`)
	p := &Process{Env: append(slices.DeleteFunc(os.Environ(), steering.MatchString), "GORACE=atexit_sleep_ms=0")}
	for _, opt := range opts {
		opt(t, p)
	}
	return p
}

// Run runs a program to its end.
func (p *Process) Run(t testing.TB, program string, args ...string) *Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.WaitDelay = p.Env, 10*time.Second
	out, err := cmd.CombinedOutput()
	// A program that leaves through os.Exit hides a race from its status.
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != p.exitCode || bytes.Contains(out, []byte("DATA RACE")) {
		t.Fatalf("%s: %v, want exit status %d\n%s", program, err, p.exitCode, out)
	}
	return &Result{Output: string(out), NVTX: readLog(t, p.nvtxLog), ITT: readLog(t, p.ittLog)}
}

// Run runs body in a fresh copy of the test binary, since tools and settings
// are read once a process. The test runs again there as far as this call, so it
// can make only one. body may use t. If it ends the process it must be given
// [ExitCode], and anything that it logs through t then counts as a failure.
func Run(t *testing.T, body func(), opts ...Option) *Result {
	t.Helper()
	if os.Getenv(childVar) == t.Name() {
		body()
		diag.Flush()
		libc.Flush()
		t.Skip(bodyDone)
	}
	var pattern []string
	for part := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(part)+"$")
	}
	args := []string{"-test.v", "-test.run=" + strings.Join(pattern, "/")}
	flag.Visit(func(f *flag.Flag) {
		if strings.HasPrefix(f.Name, "property.") || f.Name == "test.short" || f.Name == "test.gocoverdir" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	// The budget is spelled out because a test binary may link iter.Pull. A body that ends the process removes no folders.
	base := Env(childVar+"="+t.Name(), "SOT_MAX_PINNED=256", "TMPDIR="+t.TempDir())
	p := NewProcess(t, append([]Option{base}, opts...)...)
	r := p.Run(t, os.Args[0], args...)
	switch returned := strings.Contains(r.Output, bodyDone); {
	case !strings.Contains(r.Output, "=== RUN   "+t.Name()+"\n"):
		t.Fatalf("the child did not run the test:\n%s", r.Output)
	case returned && p.exits:
		t.Fatalf("the body returned, and did not end the process:\n%s", r.Output)
	case !returned && !p.exits:
		t.Fatalf("the body did not run to its end:\n%s", r.Output)
	case !returned && logged.MatchString(r.Output):
		t.Fatalf("the body failed before it ended the process:\n%s", r.Output)
	}
	return r
}

// logged matches what t.Error prints under -test.v.
var logged = regexp.MustCompile(`(?m)^ {4,}\w+\.go:\d+: `)
