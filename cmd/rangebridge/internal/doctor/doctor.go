// Package doctor says what a program started in this environment would record.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/ittspan"
	"github.com/rangebridge/rangebridge/nvtxspan"
	"github.com/rangebridge/rangebridge/sampler"
)

// Finding is the result of one check.
type Finding struct {
	Topic, Text string
	// Problem says that something asked for will not be recorded. It has a Fix;
	// other findings may have one as advice.
	Problem bool
	Fix     string
}

// Examine checks the environment and, unless it is "", a binary. It fails only if
// the binary cannot be read.
func Examine(ctx context.Context, binary string) ([]Finding, error) {
	findings := append(levels(), settings()...)
	if binary == "" {
		findings = append(findings, toolchain(ctx))
	} else {
		about, err := examineBinary(binary)
		if err != nil {
			return nil, err
		}
		findings = append(findings, about...)
	}
	findings = append(findings,
		tool("NVTX", nvtxspan.EnvVar, nvtxspan.Err(), "nsys", "nsys profile -t nvtx,cuda PROGRAM"),
		tool("ITT", ittspan.EnvVar, ittspan.Err(), "vtune", "vtune -collect hotspots -- PROGRAM"))
	return append(findings, export(ctx)...), nil
}

func levels() []Finding {
	level := Finding{Topic: "level", Text: fmt.Sprintf("guards of level %d or less are on", sampler.Level())}
	if sampler.Level() < 1 {
		level = Finding{"level", describe(sampler.EnvVar) + ", so guards are off and only ordinary spans are recorded",
			true, "set " + sampler.EnvVar + "=1, or more for finer ranges"}
	}
	spans := Finding{Topic: "span level", Text: "every range is also a span"}
	if limit := sampler.SpanLevel(); limit != sampler.NoLimit {
		spans.Text = fmt.Sprintf("ranges above level %d go to the native tools only", limit)
	} else if text := setting.Get(sampler.SpanEnvVar); text != "" && text != strconv.Itoa(limit) {
		spans = Finding{"span level", describe(sampler.SpanEnvVar) + ", which is ignored", true, "set it to a whole number, or unset it"}
	}
	return []Finding{level, spans}
}

func describe(variable string) string {
	if value, set := os.LookupEnv(variable); set {
		return fmt.Sprintf("%s is %.40q", variable, value)
	}
	return variable + " is not set"
}

// settings reports only what is wrong.
func settings() (findings []Finding) {
	if b := engine.BudgetFor(false); b.Problem != nil {
		findings = append(findings, Finding{"pins", b.Problem.Error(), true, "correct it, or unset it"})
	}
	if _, err := shutdown.ReadTimeout(); err != nil {
		findings = append(findings, Finding{"shutdown", err.Error(), true, "correct it, or unset it"})
	}
	return findings
}

const cgoFix = "build on linux/amd64 or linux/arm64, with a C compiler and CGO_ENABLED=1"

func toolchain(ctx context.Context) Finding {
	out, err := exec.CommandContext(ctx, "go", "env", "CGO_ENABLED", "GOOS", "GOARCH").Output()
	env := strings.Fields(string(out))
	if err != nil || len(env) != 3 {
		return Finding{Topic: "cgo", Text: "unknown, with no go command to ask", Fix: "run: rangebridge doctor BINARY"}
	}
	return nativeSupport("go build here", env[0], env[1], env[2])
}

func nativeSupport(subject, cgo, goos, goarch string) Finding {
	if cgo == "1" && goos == "linux" && (goarch == "amd64" || goarch == "arm64") {
		return Finding{Topic: "cgo", Text: subject + " has the native sinks"}
	}
	return Finding{"cgo", fmt.Sprintf("%s has CGO_ENABLED=%s on %s/%s, so it makes spans and no native ranges",
		subject, cgo, goos, goarch), true, cgoFix}
}

func tool(topic, variable string, err error, command, usage string) Finding {
	switch {
	case err == nil:
		return Finding{Topic: topic, Text: "attached, through " + describe(variable)}
	case os.Getenv(variable) != "" && errors.Is(err, engine.ErrNotBuilt):
		return Finding{Topic: topic, Text: describe(variable) + ", but this build of the command cannot try loading it"}
	case os.Getenv(variable) != "":
		return Finding{topic, err.Error(), true, "unset " + variable + ", and let " + command + " set it"}
	}
	if path, err := exec.LookPath(command); err == nil {
		return Finding{Topic: topic, Text: "not attached; " + command + " is at " + path, Fix: "to attach it, run: " + usage}
	}
	return Finding{Topic: topic, Text: "not attached, and " + command + " is not on PATH", Fix: "to use it, install " + command + " and run: " + usage}
}
