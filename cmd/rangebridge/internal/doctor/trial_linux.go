package doctor

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/ittspan"
	"github.com/rangebridge/rangebridge/nvtxspan"
)

const (
	self = "/proc/self/exe"
	// trialVar makes this executable the child of a trial.
	trialVar  = "RANGEBRIDGE_DOCTOR_TRIAL"
	trialMark = "doctor's trial"
	// trialLimit is how long the child may take.
	trialLimit = 30 * time.Second
)

// The child never reaches main, so a test binary can be one as well as the command.
func init() {
	if os.Getenv(trialVar) == "" {
		return
	}
	if err := nvtxspan.Err(); err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	nvtxspan.Mark(trialMark)
	os.Exit(0)
}

// trial has a child process load the shim as its tool, and send one mark through memory.
func trial(ctx context.Context, library string, memory *ring.Memory) Finding {
	if !canLoadLibraries() {
		return Finding{Topic: runTopic, Text: "shared memory and /proc work; this build of the command cannot try loading the shim"}
	}
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	child := exec.CommandContext(ctx, self)
	child.Env = append(os.Environ(), trialVar+"=1", nvtxspan.EnvVar+"="+library, ittspan.EnvVar+"=", ring.AddressVar+"="+memory.Address)
	if said, err := child.Output(); err != nil {
		return lacking(Run, runTopic, strings.TrimSpace(fmt.Sprintf("a child process could not use the shim (%v) %.500s", err, said)),
			"to use run, build the shim for this machine's C library, and keep it in a folder that is not mounted noexec (see --shim and XDG_CACHE_HOME)")
	}
	arrived := false
	memory.Finish(func(r *ring.Record) { arrived = arrived || r.Kind == ring.Mark && string(r.Name) == trialMark })
	if !arrived {
		return lacking(Run, runTopic, "a child process loaded the shim, but its mark did not arrive",
			"to use run, raise ulimit -v, and let processes read /proc/self/fd")
	}
	return Finding{Topic: runTopic, Text: "a child process loaded the shim, and its mark arrived through shared memory"}
}

// canLoadLibraries reports whether this executable has cgo and is not static.
func canLoadLibraries() bool {
	file, err := elf.Open(self)
	if err != nil {
		return false
	}
	defer file.Close()
	return nvtxspan.Available() && !(&executable{File: file}).static()
}
