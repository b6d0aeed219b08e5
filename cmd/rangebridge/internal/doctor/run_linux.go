package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/shim"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// rehearseRun takes the steps that run takes before it starts a command, and then tries the result.
func rehearseRun(ctx context.Context, shimFile string) []Finding {
	findings := runSettings()

	library, remove, noShim := shim.Find(ctx, shimFile)
	if noShim != nil {
		findings = append(findings, lacking(Run, runTopic, oneLine(noShim), shimFix(noShim)))
	} else {
		defer remove()
		findings = append(findings, Finding{Topic: runTopic, Text: fmt.Sprintf("the shim is %q", library)})
	}

	memory, err := ring.Create(ring.Geometry{Rings: ring.DefaultRings, RingSize: ring.DefaultRingSize})
	if err != nil {
		return append(findings, lacking(Run, runTopic, oneLine(err),
			"to use run, raise ulimit -f and -v and allow memfd_create, or give run a smaller --ring-size or --max-threads"))
	}
	defer memory.Close()
	if _, err := os.ReadDir("/proc/self/fd"); err != nil {
		return append(findings, lacking(Run, runTopic, "the shim finds its shared memory through /proc: "+err.Error(), "to use run, mount /proc"))
	}
	if noShim != nil {
		return findings
	}
	return append(findings, trial(ctx, library, memory))
}

// shimFix tells a folder that refuses the shim's files from a compiler that fails.
func shimFix(err error) string {
	fix := "set CC to a working C compiler"
	var refused *fs.PathError
	if errors.As(err, &refused) && refused.Op != "fork/exec" {
		fix = "set TMPDIR to a writable folder with room"
	}
	return "to use run, " + fix + `, or give --shim a file from "rangebridge shim"`
}

// runSettings reports only what is in run's way.
func runSettings() (findings []Finding) {
	switch variable := attachedTool(); {
	case variable == "":
	case os.Getenv(ring.AddressVar) != "":
		findings = append(findings, Finding{Topic: runTopic, Text: "this is already under \"rangebridge run\", so a command needs no second one"})
	default:
		findings = append(findings, lacking(Run, runTopic, "a program can have one tool, and another is attached: "+describe(variable),
			"to use run, unset "+variable+"; with Nsight, use \"rangebridge import\""))
	}
	header := setting.Get("TRACEPARENT")
	if _, _, ok := payload.ParseHeader(header); header != "" && !ok {
		findings = append(findings, lacking(Run, runTopic, describe("TRACEPARENT")+", which is not of the form 00-TRACE-SPAN-FLAGS", correctOrUnset))
	}
	if _, err := trace.ParseTraceState(setting.Get("TRACESTATE")); header != "" && err != nil {
		findings = append(findings, lacking(Run, runTopic, describe("TRACESTATE")+", which is not a list of KEY=VALUE", correctOrUnset))
	}
	return findings
}
