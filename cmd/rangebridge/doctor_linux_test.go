package main

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestDoctorRehearsesRun(t *testing.T) {
	testtool.Slow(t)
	testtool.NeedNative(t)
	testtool.Run(t, func() {
		cache, dir := t.TempDir(), t.TempDir()
		t.Setenv("XDG_CACHE_HOME", cache)
		got, _ := invoke(t, 0, "doctor", "--require=run")
		testtool.WantIn(t, got, cache, "its mark arrived")
		built := testtool.Must(filepath.Glob(cache + "/rangebridge/*/*.so"))[0]

		// These two pass for a shim until a process uses them.
		fake := func(name, code string, link ...string) string {
			source := filepath.Join(dir, name+".c")
			if err := os.WriteFile(source, []byte("const char rangebridge_shim_version_4 = 1;\n"+code), 0o600); err != nil {
				t.Fatal(err)
			}
			testtool.CC(t, append([]string{"-shared", "-fPIC", "-o", source + ".so", source}, link...)...)
			return source + ".so"
		}
		unloadable := fake("unloadable", "extern int from_another_libc; int *p = &from_another_libc;")
		silent := fake("silent", `int putenv(char *);
			__attribute__((constructor)) static void lose_the_memory(void) { putenv("RANGEBRIDGE_RINGS=nowhere"); }`, "-Wl,--no-as-needed", built)

		t.Setenv("CC", "/no/such/cc")
		got, _ = invoke(t, 0, "doctor", "--shim", built)
		testtool.WantIn(t, got, "its mark arrived")
		for file, want := range map[string]string{"": "needs a C compiler", "main.go": "is not a shim", unloadable: "from_another_libc", silent: "did not arrive"} {
			got, _ = invoke(t, 1, "doctor", "--require=run", "--shim="+file)
			testtool.WantIn(t, got, want)
		}

		t.Setenv("TRACEPARENT", "00-abc")
		t.Setenv("NVTX_INJECTION64_PATH", "/nsys/injection.so")
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}); err != nil {
			t.Fatal(err)
		}
		got, _ = invoke(t, 1, "doctor", "--shim", built)
		testtool.WantIn(t, got, "PROBLEM  run         a program can have one tool", "PROBLEM  run         TRACEPARENT", "for ulimit -f")
	}, testtool.Env("OTEL_TRACES_EXPORTER=none"))
}
