// Package doctor says what a program started in this environment would record.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/shutdown"
	"github.com/rangebridge/rangebridge/ittspan"
	"github.com/rangebridge/rangebridge/nvtxspan"
	"github.com/rangebridge/rangebridge/sampler"
)

// Options says what to examine besides the environment.
type Options struct {
	// Binary is a program to read, and Shim a library for run. Either may be "".
	Binary, Shim string
	// Required lists features that must work, besides those that the environment asks for.
	Required []Feature

	// defaultEndpoint replaces the specification's, so that a test can name its own.
	defaultEndpoint string
}

// Examine runs every check. It fails only if the binary cannot be read, or ctx is done.
func Examine(ctx context.Context, opts Options) ([]Finding, error) {
	var p program
	var ofBuild []Finding
	if opts.Binary == "" {
		ofBuild = []Finding{toolchain(ctx)}
	} else {
		var err error
		p, ofBuild, err = examineBinary(opts.Binary)
		if err != nil {
			return nil, err
		}
	}
	otel, badOTel := otelenv.Load(opts.defaultEndpoint)
	rules, badRules := keep.ParseRules(setting.Get(keep.EnvVar))
	findings := slices.Concat(
		[]Finding{level(), spanLevel()},
		settings(),
		recorder(rules, badRules, otel, p),
		ofBuild,
		[]Finding{
			tool("NVTX", nvtxspan.EnvVar, nvtxspan.Err(), "nsys", "nsys profile -t nvtx,cuda PROGRAM"),
			tool("ITT", ittspan.EnvVar, ittspan.Err(), "vtune", "vtune -collect hotspots -knob sampling-mode=hw -- PROGRAM"),
		},
		export(ctx, otel, badOTel, p),
		runNeeds(ctx, opts.Shim),
	)
	askedFor := map[Feature]bool{
		Native:    attachedTool() != "",
		Collector: needsCollector(otel, rules, p),
		Run:       opts.Shim != "",
	}
	for i, f := range findings {
		findings[i].Problem = f.Problem || askedFor[f.Lacks] || slices.Contains(opts.Required, f.Lacks)
	}
	return findings, ctx.Err()
}

func level() Finding {
	const topic, fix = "level", "to turn guards on, set " + sampler.EnvVar + "=1, or more for finer ranges"
	switch {
	case sampler.Level() >= 1:
		return Finding{Topic: topic, Text: fmt.Sprintf("guards of level %d or less are on", sampler.Level())}
	case isUnreadableLevel(sampler.EnvVar):
		return problem(topic, describe(sampler.EnvVar)+", which is not a whole number, so guards are off", fix)
	default:
		return lacking(Guards, topic, describe(sampler.EnvVar)+", so guards are off; ordinary spans need no level", fix)
	}
}

func spanLevel() Finding {
	const topic = "span level"
	switch limit := sampler.SpanLevel(); {
	case limit != sampler.NoLimit:
		return Finding{Topic: topic, Text: fmt.Sprintf("ranges above level %d make no span, unless their request is kept", limit)}
	case isUnreadableLevel(sampler.SpanEnvVar):
		return problem(topic, describe(sampler.SpanEnvVar)+", which is ignored", "set it to a whole number, or unset it")
	default:
		return Finding{Topic: topic, Text: "every range but a region is also a span"}
	}
}

// isUnreadableLevel is for a variable that left package sampler at its default.
func isUnreadableLevel(variable string) bool {
	text := setting.Bare(os.Getenv(variable))
	_, err := strconv.Atoi(text)
	return text != "" && err != nil
}

// settings reports only what is wrong.
func settings() (findings []Finding) {
	if b := engine.BudgetFor(false); b.Problem != nil {
		findings = append(findings, problem("pins", b.Problem.Error(), correctOrUnset))
	}
	if _, err := shutdown.ReadTimeout(); err != nil {
		findings = append(findings, problem("shutdown", err.Error(), correctOrUnset))
	}
	return findings
}

func toolchain(ctx context.Context) Finding {
	out, err := exec.CommandContext(ctx, "go", "env", "CGO_ENABLED", "GOOS", "GOARCH").Output()
	env := strings.Fields(string(out))
	if err != nil || len(env) != 3 {
		return lacking(Native, "cgo", "unknown, with no go command to ask", "run: rangebridge doctor BINARY")
	}
	return nativeSupport("go build here", env[0], env[1], env[2])
}

func nativeSupport(subject, cgo, goos, goarch string) Finding {
	if cgo == "1" && hasNativeCode(goos, goarch) {
		return Finding{Topic: "cgo", Text: subject + " can make native ranges"}
	}
	return lacking(Native, "cgo", fmt.Sprintf("%s has CGO_ENABLED=%s on %s/%s, so it makes spans and no native ranges", subject, cgo, goos, goarch),
		"for native ranges, build on linux/amd64 or linux/arm64, with a C compiler and CGO_ENABLED=1")
}

func hasNativeCode(goos, goarch string) bool {
	return goos == "linux" && (goarch == "amd64" || goarch == "arm64")
}

// attachedTool returns the variable through which a tool is attached, or "".
func attachedTool() string {
	for _, variable := range []string{nvtxspan.EnvVar, ittspan.EnvVar} {
		if setting.Get(variable) != "" {
			return variable
		}
	}
	return ""
}

func tool(topic, variable string, err error, command, usage string) Finding {
	switch {
	case err == nil:
		return Finding{Topic: topic, Text: "attached: " + describe(variable)}
	case os.Getenv(variable) != "" && errors.Is(err, engine.ErrNotBuilt):
		return Finding{Topic: topic, Text: describe(variable) + ", but this build of the command cannot try loading it"}
	case os.Getenv(variable) != "":
		return problem(topic, err.Error(), "unset "+variable+", and let "+command+" set it")
	}
	if path, err := exec.LookPath(command); err == nil {
		return Finding{Topic: topic, Text: "not attached; " + command + " is at " + path, Fix: "to attach it, run: " + usage}
	}
	return Finding{Topic: topic, Text: "not attached, and " + command + " is not on PATH", Fix: "to use it, install " + command + " and run: " + usage}
}
