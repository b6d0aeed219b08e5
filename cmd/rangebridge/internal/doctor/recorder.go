package doctor

import (
	"go/version"
	"runtime"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

const keepTopic = "keep"

// recorder gives each rule in SOT_KEEP as it was read, and whatever would stop a kept request
// from arriving. rules and unread are the results of keep.ParseRules.
func recorder(rules keep.Rules, unread error, s *otelenv.Settings, p program) (findings []Finding) {
	if unread != nil {
		for line := range strings.SplitSeq(unread.Error(), "\n") {
			findings = append(findings, problem(keepTopic, keep.EnvVar+": "+line, "correct that rule, or remove it"))
		}
	}
	switch none := rules == (keep.Rules{}); {
	case none && unread != nil:
		findings[len(findings)-1].Text += ". With no usable rule, the flight recorder is off"
		return findings
	case none:
		return []Finding{{Topic: keepTopic, Text: describe(keep.EnvVar) + ", so the flight recorder is off"}}
	}
	for rule := range strings.SplitSeq(rules.String(), ",") {
		findings = append(findings, Finding{Topic: keepTopic, Text: rule + " keeps " + keptBy(rule)})
	}
	findings = append(findings, looks(p.goVersion))

	switch {
	case p.noRecorder:
		return append(findings, problem(keepTopic, "the binary has no flight recorder, so nothing is kept",
			"make the provider with otlp.Setup, or give it flight.Sampler and flight.Processor"))
	case p.noKeep && rules.String() == keep.RuleManual:
		return append(findings, problem(keepTopic, "the binary never calls flight.Keep, so nothing is kept", "add a rule such as auto"))
	case p.noSetup: // it may ignore the OTEL_* variables below
	case s.Disabled:
		return append(findings, problem(keepTopic, "OTEL_SDK_DISABLED is true, so nothing is kept", "unset it, or unset "+keep.EnvVar))
	case s.OTLP == nil && !s.Console && s.Output == "" && !p.mayHaveOwnExporter():
		return append(findings, problem(keepTopic, describe(exporterVar)+", so kept requests go nowhere", "unset it, or unset "+keep.EnvVar))
	case samplesEverything(s.Sampler) && !p.ownOptions:
		return append(findings, Finding{Topic: keepTopic, Text: "sampling is fully on, so the spans of other requests are sent too",
			Fix: "to send only kept requests, set OTEL_TRACES_SAMPLER=always_off"})
	}
	return findings
}

// looks says whether a kept request can have a line. It can try only the Go that the command was built with.
func looks(goVersion string) Finding {
	const topic, without = "why", "; only causes that hold up the whole process are named"
	on, unread := why.Enabled()
	switch _, err := goroutine.NewLooker(); {
	case unread != nil:
		return problem(topic, unread.Error(), correctOrUnset)
	case !on:
		return Finding{Topic: topic, Text: describe(why.EnvVar) + ", so kept requests do not say why they were slow"}
	case goVersion != "" && version.Lang(goVersion) != version.Lang(runtime.Version()):
		return Finding{Topic: topic, Text: "looks at goroutines are untried with the binary's " + goVersion,
			Fix: "the program tries them as it starts; see NoLooks in bridge.Status"}
	case err != nil:
		return Finding{Topic: topic, Text: err.Error() + without}
	default:
		return Finding{Topic: topic, Text: "late requests' goroutines can be looked at, so a kept request says why it was slow, and at which line"}
	}
}

// keptBy describes the requests that a rule keeps. rule is as keep.Rules.String writes it.
func keptBy(rule string) string {
	switch percent, isPercentile := strings.CutPrefix(rule, "p"); {
	case rule == keep.RuleError:
		return "a request with a span or range that failed"
	case rule == keep.RuleStall:
		return "a request with one call that took far longer than is usual for its name"
	case rule == keep.RuleAll:
		return "every request, with no limit on the rate; it is for debugging"
	case rule == keep.RuleManual:
		return "a request that is given to flight.Keep"
	case rule == keep.RuleLocal:
		return "nothing for a caller's sake, and asks no callee to"
	case isPercentile:
		return "a request that is slower than " + percent + "% of recent ones of its name, once there are enough to tell"
	default:
		return "a request that takes longer than that"
	}
}

func samplesEverything(s sdktrace.Sampler) bool {
	always := sdktrace.AlwaysSample()
	return s.Description() == always.Description() || s.Description() == sdktrace.ParentBased(always).Description()
}
