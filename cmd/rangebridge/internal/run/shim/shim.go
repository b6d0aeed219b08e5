// Package shim builds the C library that "rangebridge run" attaches to a command as its
// NVTX and ITT tool. The source is in src, and is part of the executable.
package shim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/native/abi"
)

// FileName is the library's usual name.
const FileName = "librangebridge.so"

// The variables that hold the library's path in a command.
const (
	NVTXVar = "NVTX_INJECTION64_PATH"
	ITTVar  = "INTEL_LIBITTNOTIFY64"
	// WorkerVar tells a worker where rangebridge_enter and rangebridge_leave are.
	WorkerVar = "RANGEBRIDGE_SHIM"
)

// versionSymbol is exported by a shim whose rings this command can read.
const versionSymbol = "rangebridge_shim_version_4"

//go:embed src
var source embed.FS

// The library is never unloaded, since threads that exit call into it.
var flags = []string{"-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wl,-z,nodelete"}

// files returns the text of each source and header, by name.
func files() map[string][]byte {
	all := map[string][]byte{}
	for pattern, folder := range map[string]embed.FS{"src/*": source, "*.h": abi.Headers} {
		paths, _ := fs.Glob(folder, pattern) // neither call can fail on embedded files
		for _, path := range paths {
			all[filepath.Base(path)], _ = folder.ReadFile(path)
		}
	}
	return all
}

func compiler() []string { return strings.Fields(cmp.Or(setting.Get("CC"), "cc")) }

// fingerprint differs for any two libraries that [Compile] could make differently.
func fingerprint() string {
	hash, all := sha256.New(), files()
	fmt.Fprintln(hash, runtime.GOARCH, compiler(), flags)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(hash, "%s %d %s", name, len(all[name]), all[name])
	}
	return fmt.Sprintf("%.10x", hash.Sum(nil))
}

// Compile returns the library, as the compiler in CC makes it, or else cc.
func Compile(ctx context.Context) ([]byte, error) {
	dir, err := os.MkdirTemp("", "rangebridge-shim-")
	if err != nil {
		return nil, fmt.Errorf("cannot compile the shim: %w", err)
	}
	defer os.RemoveAll(dir)
	args := slices.Concat(compiler(), flags, []string{"-o", filepath.Join(dir, FileName)})
	all := files()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := os.WriteFile(filepath.Join(dir, name), all[name], 0o600); err != nil {
			return nil, fmt.Errorf("cannot compile the shim: %w", err)
		}
		if filepath.Ext(name) == ".c" {
			args = append(args, filepath.Join(dir, name))
		}
	}
	output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the shim needs a C compiler, and there is no %q; install one, or run "+
			"\"rangebridge shim --output %s\" where there is one, and give that file to \"run --shim\"", args[0], FileName)
	case err != nil:
		return nil, fmt.Errorf("%q could not compile the shim: %w\n%.2000s", args[0], err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Join(dir, FileName))
}

// Check returns an error unless path is a shim that this command can use on this machine.
func Check(path string) error {
	const advice = "make one with \"rangebridge shim --output FILE\""
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no file %q; %s", path, advice)
	}
	library, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%q is not a shim (%w); %s", path, err, advice)
	}
	defer library.Close()
	symbols, _ := library.DynamicSymbols() // with none, it is no shim
	if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == versionSymbol }) {
		return fmt.Errorf("%q is not a shim for this version of rangebridge; %s", path, advice)
	}
	if library.Machine != map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH] {
		return fmt.Errorf("%q is for another processor (%v); %s", path, library.Machine, advice)
	}
	return nil
}
