package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
)

// patience is how long the endpoint has to answer.
const patience = 2 * time.Second

func endpoint(ctx context.Context) Finding {
	const topic = "export"
	s, err := otelenv.Load("")
	switch {
	case err != nil:
		return Finding{topic, strings.ReplaceAll(err.Error(), "\n", "; "), true, "correct that, or otlp.Setup will fail"}
	case s.Disabled:
		return Finding{Topic: topic, Text: "OTEL_SDK_DISABLED is true, so there are native ranges, with no spans and no ids"}
	case s.OTLP == nil:
		return Finding{Topic: topic, Text: describe("OTEL_TRACES_EXPORTER") + ", so no spans go to a collector"}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.Probe(ctx); err != nil {
		return Finding{topic, fmt.Sprintf("%v does not take spans: %s", s.OTLP, s.OTLP.Explain(err)), true,
			"start the collector, or correct OTEL_EXPORTER_OTLP_ENDPOINT; gRPC is usually on port 4317, and " +
				"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf on 4318"}
	}
	return Finding{Topic: topic, Text: fmt.Sprintf("%v answers", s.OTLP)}
}
