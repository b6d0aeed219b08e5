package doctor

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/engine"
)

const ourPackages = "github.com/rangebridge/rangebridge/"

func examineBinary(path string) ([]Finding, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if path, err = exec.LookPath(path); err != nil {
			return nil, fmt.Errorf("%w; give the path of the built program", err)
		}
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
	return []Finding{cgo, examineFunctions(path)}, nil
}

func examineFunctions(path string) Finding {
	functions, err := functionsOf(path)
	if err != nil {
		return Finding{Topic: "iter.Pull", Text: "unknown: " + err.Error(), Fix: "the program says so itself, at its first range under a tool"}
	}
	links := func(prefix string) bool {
		return slices.ContainsFunc(functions, func(f gosym.Func) bool { return strings.HasPrefix(f.Name, prefix) })
	}
	if !links(ourPackages) {
		return Finding{"library", "the binary does not link rangebridge", true, "import " + ourPackages + "bridge, and make a guard or a provider"}
	}
	return pinning(links("runtime.coroswitch"))
}

// functionsOf reads the runtime's own table, which stripping leaves in place.
func functionsOf(path string) ([]gosym.Func, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for _, section := range f.Sections {
		if !strings.HasSuffix(section.Name, ".gopclntab") {
			continue
		}
		data, err := section.Data()
		if err != nil {
			return nil, err
		}
		table, err := gosym.NewTable(nil, gosym.NewLineTable(data, 0))
		if err != nil {
			return nil, err
		}
		return table.Funcs, nil
	}
	return nil, errors.New("the binary has no table of Go functions")
}

func pinning(linksPull bool) Finding {
	const topic = "iter.Pull"
	budget := engine.BudgetFor(linksPull).Max
	switch {
	case linksPull && budget == 0:
		return Finding{topic, "linked, so nothing is pinned: ranges are start/end, and get no kernels or C ranges under them",
			true, "if no iterator is pulled across the start or end of a range, set " + engine.BudgetEnvVar + "=256"}
	case linksPull:
		return Finding{Topic: topic, Text: fmt.Sprintf("linked, and %s allows %d pins", engine.BudgetEnvVar, budget),
			Fix: "unset it if the program aborts with \"coro: OS thread locking must match\""}
	default:
		return Finding{Topic: topic, Text: fmt.Sprintf("not linked; up to %d goroutines can be pinned", budget)}
	}
}
