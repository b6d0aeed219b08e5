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

// program is what a binary is known to leave out or to do for itself. The zero program is one that
// was not read, which is taken to call otlp.Setup with no options.
type program struct {
	// noSetup, noRecorder and noKeep say that it never calls otlp.Setup, flight.Processor or flight.Keep.
	noSetup, noRecorder, noKeep bool
	// ownEndpoint and ownOptions say that it calls otlp.WithEndpoint or otlp.WithProviderOptions.
	ownEndpoint, ownOptions bool
	goVersion               string
}

func programOf(e *executable) program {
	return program{
		noSetup:     !e.uses(ourPackages + "bridge/otlp.Setup"),
		noRecorder:  !e.uses(ourPackages + "flight.Processor"),
		noKeep:      !e.uses(ourPackages + "flight.Keep"),
		ownEndpoint: e.uses(ourPackages + "bridge/otlp.WithEndpoint"),
		ownOptions:  e.uses(ourPackages + "bridge/otlp.WithProviderOptions"),
	}
}

// mayHaveOwnExporter reports whether spans may go somewhere whatever OTEL_TRACES_EXPORTER says.
func (p program) mayHaveOwnExporter() bool { return p.noSetup || p.ownOptions }

// examineBinary reads a program, given by its path or by its name on PATH.
func examineBinary(path string) (program, []Finding, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		path, err = exec.LookPath(path)
		if err != nil {
			return program{}, nil, fmt.Errorf("%w; give the path of the built program", err)
		}
	}
	if file, err := os.Stat(path); err == nil && !file.Mode().IsRegular() {
		return program{}, nil, fmt.Errorf("%q is not a regular file; give the path of the built program", path)
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return program{}, nil, fmt.Errorf("%w; give a program made by go build", err)
	}
	built := map[string]string{}
	for _, s := range info.Settings {
		built[s.Key] = s.Value
	}
	cgo := nativeSupport("the binary", built["CGO_ENABLED"], built["GOOS"], built["GOARCH"])
	file, err := elf.Open(path)
	switch {
	case err != nil && cgo.Lacks != "": // it is for another system
		return program{}, []Finding{cgo}, nil
	case err != nil:
		return program{}, nil, fmt.Errorf("%s: %w; give a program made by go build", path, err)
	}
	defer file.Close()

	e := &executable{File: file}
	use := pullUseOf(e, built["-buildmode"] == "plugin")
	var p program
	if isWhole := use.risk != coro.Unknown && use.risk != coro.Plugins; isWhole {
		if !e.links(ourPackages) {
			return p, []Finding{cgo, problem("library", "the binary does not link rangebridge",
				"import "+ourPackages+"bridge, and make a guard or a provider")}, nil
		}
		p = programOf(e)
	}
	p.goVersion = info.GoVersion
	switch {
	case cgo.Lacks != "":
		return p, []Finding{cgo}, nil
	case e.static():
		return p, []Finding{cgo, lacking(Native, "linking", "the binary is statically linked, so it can load no tool, and makes spans and no native ranges",
			"for native ranges, build it without -extldflags=-static")}, nil
	default:
		return p, []Finding{cgo, pinning(use.builtWith(info.GoVersion))}, nil
	}
}

// pullUseOf reads the binary's functions, and says how they use iter.Pull.
func pullUseOf(e *executable, isPlugin bool) pullUse {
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
	return use
}
