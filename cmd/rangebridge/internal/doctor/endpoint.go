package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/setting"
	"github.com/rangebridge/rangebridge/internal/export/linefile"
	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/sender"
	"github.com/rangebridge/rangebridge/internal/shutdown"
)

// patience is how long the endpoint has to answer.
var patience = 2 * time.Second

const (
	exportTopic = "export"
	exporterVar = "OTEL_TRACES_EXPORTER"
	// diskPatience is how long the check of a file may take.
	diskPatience = 10 * time.Second
)

// export gives a problem for each warning that otlp.Setup would give, and then says
// where spans would go. s and invalid are the results of otelenv.Load.
func export(ctx context.Context, s *otelenv.Settings, invalid error, p program) (findings []Finding) {
	warnings := s.Warnings
	if !s.Disabled {
		_, ofResource := otelenv.Attributes("")
		warnings = append(warnings, ofResource...)
	}
	for _, warning := range warnings {
		findings = append(findings, problem(exportTopic, warning.Error(), correctOrUnset))
	}
	if invalid != nil {
		return append(findings, problem(exportTopic, oneLine(invalid), "correct that, or otlp.Setup will fail"))
	}
	if p.noSetup {
		findings = append(findings, Finding{Topic: exportTopic, Text: "the binary does not call otlp.Setup, so its own code decides where spans go"})
	}
	if s.Output != "" {
		findings = append(findings, output(s.Output, p))
	}
	return append(findings, endpoint(ctx, s, p))
}

// output checks the path that SOT_OUTPUT gave.
func output(path string, p program) Finding {
	named := describe(otelenv.OutputEnvVar)
	switch {
	case p.noSetup:
		return problem(exportTopic, named+", but only otlp.Setup writes that file", "make the provider with otlp.Setup, or unset it")
	case path == "-":
		return Finding{Topic: exportTopic, Text: named + ", so spans go to standard output"}
	}
	err := errors.New("the disk does not answer")
	checked := make(chan error, 1)
	if shutdown.Within(diskPatience, func() { checked <- linefile.Check(path) }) {
		err = <-checked
	}
	if err != nil {
		return problem(exportTopic, fmt.Sprintf("%s, which cannot be written: %v", named, err), correctOrUnset)
	}
	return Finding{Topic: exportTopic, Text: named + ", which can be written", Fix: "to see its spans, run: rangebridge view FILE"}
}

func endpoint(ctx context.Context, s *otelenv.Settings, p program) Finding {
	switch {
	case s.Disabled:
		return lacking(Collector, exportTopic, "OTEL_SDK_DISABLED is true, so otlp.Setup makes native ranges, with no spans and no ids",
			"to send spans, unset it")
	case s.OTLP == nil:
		return lacking(Collector, exportTopic, describe(exporterVar)+", so no spans go to a collector", "to send spans, unset it")
	case s.OutputOnly && !p.noSetup && !p.ownEndpoint:
		return lacking(Collector, exportTopic, "no endpoint is set, so spans go only to "+otelenv.OutputEnvVar,
			"to send them to a collector too, set OTEL_EXPORTER_OTLP_ENDPOINT")
	}
	d := *s.OTLP
	err := probe(ctx, &d)
	// A program with an exporter of its own chooses the protocol by what it imports.
	if err != nil && p.noSetup && namesEndpoint() && !d.HTTP && d.Path != "" {
		d.HTTP = true
		if probe(ctx, &d) == nil {
			err = nil
		}
	}
	switch {
	case err == nil:
		return Finding{Topic: exportTopic, Text: fmt.Sprintf("%v answers", &d)}
	case namesEndpoint():
		return lacking(Collector, exportTopic, fmt.Sprintf("%v does not take spans: %v", s.OTLP, err),
			"start the collector, or correct OTEL_EXPORTER_OTLP_ENDPOINT; gRPC is usually on port 4317, and HTTP on 4318; "+
				"HTTP on another port needs OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
	default:
		return lacking(Collector, exportTopic, fmt.Sprintf("no endpoint is set, and the default, %v, does not take spans: %v", s.OTLP, err),
			"to send spans, start a collector there, or set OTEL_EXPORTER_OTLP_ENDPOINT")
	}
}

func probe(ctx context.Context, d *otelenv.Destination) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return sender.Probe(ctx, d)
}

func namesEndpoint() bool {
	return setting.Get("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || setting.Get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

// needsCollector reports whether the environment counts on a collector at the address in s.
func needsCollector(s *otelenv.Settings, rules keep.Rules, p program) bool {
	switch {
	case s.OTLP == nil || s.OutputOnly:
		return false
	case namesEndpoint():
		return true
	case p.ownEndpoint || p.mayHaveOwnExporter():
		return false
	default:
		return rules != keep.Rules{} || strings.Contains(strings.ToLower(setting.Get(exporterVar)), "otlp")
	}
}
