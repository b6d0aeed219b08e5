//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// binaries holds what the tests have built.
var binaries string

func TestMain(m *testing.M) {
	// nsys gives its own agent 3 s to shake hands. On a machine that stalls for longer,
	// it prints only "End of file" and never starts the program.
	if err := os.Setenv("NSYS_CONFIG_DIRECTIVES", "HandshakeTimeout=100"); err != nil {
		panic(err)
	}
	binaries = testtool.Must(os.MkdirTemp("", "rangebridge-integration-"))
	defer os.RemoveAll(binaries)
	m.Run()
}

// sh runs a command in dir, and returns its standard output.
func sh(t testing.TB, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, testtool.NewProcess(t, testtool.Env(env...)).Env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// replaceOnce fails unless text has before exactly once.
func replaceOnce(t testing.TB, text, before, after string) string {
	t.Helper()
	if n := strings.Count(text, before); n != 1 {
		t.Fatalf("%q is %d times in\n%s", before, n, text)
	}
	return strings.Replace(text, before, after, 1)
}

// tool returns the path of something that tools/ensure installs.
func tool(t testing.TB, name string) string {
	t.Helper()
	return strings.TrimSpace(sh(t, "..", nil, "tools/ensure", name))
}

// missing is for what only the system's packages can give.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what, "is missing")
	}
	t.Skip(what, "is missing")
}

func systemTool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// built gives the program for each package and settings.
var (
	built    = map[string]string{}
	building sync.Mutex
)

// build compiles a package of this repository, once. Arguments with = in them and no
// leading dash are variables, and the rest are flags.
func build(t testing.TB, pkg string, settings ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	key := fmt.Sprintf("%s %q", pkg, settings)
	if out, ok := built[key]; ok {
		return out
	}
	out := filepath.Join(testtool.Must(os.MkdirTemp(binaries, "")), filepath.Base(pkg))
	args, env := []string{"go", "build", "-tags", "integration", "-o", out}, []string(nil)
	for _, s := range settings {
		if strings.HasPrefix(s, "-") {
			args = append(args, s)
		} else {
			env = append(env, s)
		}
	}
	sh(t, filepath.Join("..", pkg), env, args...)
	built[key] = out
	return out
}

// sdk returns the one path in the vendors' files that matches.
func sdk(t testing.TB, pattern string) string {
	t.Helper()
	found := testtool.Must(filepath.Glob(filepath.Join(tool(t, "sdk"), pattern)))
	if len(found) != 1 {
		t.Fatalf("%s matches %v", pattern, found)
	}
	return found[0]
}

// compile builds testdata/NAME.c against the vendors' headers.
func compile(t testing.TB, name string, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), name+".o")
	flags := []string{"-o", out, "-I", sdk(t, "ittapi-static/include"), "testdata/" + name + ".c"}
	for _, headers := range []string{"nvtx", "cudart", "profiler"} {
		flags = append(flags, "-I", sdk(t, "cuda-"+headers+"-*/targets/*/include"))
	}
	testtool.CC(t, append(flags, args...)...)
	return out
}

// withLibrary builds a program that links testdata/library.c statically.
func withLibrary(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, pkg, fmt.Sprintf("-ldflags=-linkmode=external -extldflags '%s %s -ldl'",
		compile(t, "library", "-c", "-O2", "-fPIC"), sdk(t, "*/lib/libittnotify.a")))
}

// command runs the rangebridge command, with nsys on its PATH.
func command(t testing.TB, env []string, args ...string) string {
	t.Helper()
	path := "PATH=" + filepath.Dir(tool(t, "nsys")) + string(os.PathListSeparator) + os.Getenv("PATH")
	return sh(t, ".", append(env, path), append([]string{build(t, "cmd/rangebridge")}, args...)...)
}
