package otlp

import (
	"strconv"
	"testing"

	"github.com/rangebridge/rangebridge/internal/export/otelenv"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestAFileAloneDialsNothing(t *testing.T) {
	testtool.Run(t, func() {
		path := t.TempDir() + "/kept.jsonl"
		t.Setenv("SOT_OUTPUT", path)
		var names []string
		for _, d := range testtool.Must(destinationsFor(testtool.Must(otelenv.Load("")))) {
			names = append(names, d.exporter.String())
			d.exporter.Close()
		}
		testtool.Want(t, "the destinations", names, []string{strconv.Quote(path)})
	})
}
