package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/export/sender"
)

// patience is how long the endpoint has to answer.
const patience = 2 * time.Second

const exportTopic = "export"

// export gives a problem for each warning that otlp.Setup would give, and then says
// where spans would go.
func export(ctx context.Context) (findings []Finding) {
	s, err := otelenv.Load("")
	warnings := s.Warnings
	if !s.Disabled {
		_, ofResource := otelenv.Attributes("")
		warnings = append(warnings, ofResource...)
	}
	for _, warning := range warnings {
		findings = append(findings, Finding{exportTopic, warning.Error(), true, "correct it, or unset it"})
	}
	if err != nil {
		return append(findings, Finding{exportTopic, strings.ReplaceAll(err.Error(), "\n", "; "), true, "correct that, or otlp.Setup will fail"})
	}
	return append(findings, endpoint(ctx, s))
}

func endpoint(ctx context.Context, s *otelenv.Settings) Finding {
	switch {
	case s.Disabled:
		return Finding{Topic: exportTopic, Text: "OTEL_SDK_DISABLED is true, so there are native ranges, with no spans and no ids"}
	case s.OTLP == nil:
		return Finding{Topic: exportTopic, Text: describe("OTEL_TRACES_EXPORTER") + ", so no spans go to a collector"}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := sender.Probe(ctx, s.OTLP); err != nil {
		return Finding{exportTopic, fmt.Sprintf("%v does not take spans: %v", s.OTLP, err), true,
			"start the collector, or correct OTEL_EXPORTER_OTLP_ENDPOINT; gRPC is usually on port 4317, and " +
				"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf on 4318"}
	}
	return Finding{Topic: exportTopic, Text: fmt.Sprintf("%v answers", s.OTLP)}
}
