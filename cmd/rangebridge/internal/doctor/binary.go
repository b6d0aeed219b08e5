package doctor

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/rangebridge/rangebridge/internal/native/coro"
)

const ourPackages = "github.com/rangebridge/rangebridge/"

// examineBinary reads a program, given by its path or by its name on PATH.
func examineBinary(path string) ([]Finding, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		path, err = exec.LookPath(path)
		if err != nil {
			return nil, fmt.Errorf("%w; give the path of the built program", err)
		}
	}
	if file, err := os.Stat(path); err == nil && !file.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file; give the path of the built program", path)
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; give a program made by go build", err)
	}
	built := map[string]string{}
	for _, s := range info.Settings {
		built[s.Key] = s.Value
	}
	cgo := nativeSupport("the binary", built["CGO_ENABLED"], built["GOOS"], built["GOARCH"])
	if cgo.Problem {
		return []Finding{cgo}, nil
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give a program made by go build", path, err)
	}
	defer file.Close()
	return append([]Finding{cgo}, examineLinking(&executable{File: file}, built["-buildmode"] == "plugin")...), nil
}

// examineLinking says whether a binary with native support can load a tool, and pin.
func examineLinking(e *executable, isPlugin bool) []Finding {
	use := pullUse{risk: coro.Unknown}
	if e.readFunctions() == nil {
		use = pullUse{risk: coro.Assess(e.functions), withPin: e.uses(ourPackages + "bridge.WithPin")}
	}
	if use.risk == coro.Pull {
		use.callers = e.pullCallers()
	}
	if isPlugin && len(use.callers) == 0 {
		use.risk = coro.Plugins // which is what its host will find
	}
	switch {
	case use.risk != coro.Unknown && use.risk != coro.Plugins && !e.links(ourPackages):
		return []Finding{{"library", "the binary does not link rangebridge", true, "import " + ourPackages + "bridge, and make a guard or a provider"}}
	case e.static():
		return []Finding{{"linking", "the binary is statically linked, so it can load no tool, and makes spans and no native ranges",
			true, "build it without -extldflags=-static"}}
	default:
		return []Finding{pinning(use)}
	}
}
