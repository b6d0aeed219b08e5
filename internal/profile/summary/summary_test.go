package summary_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestTable(t *testing.T) {
	const ms = time.Millisecond
	// The layers overlap for 2 ms, and the second outlives its parent by 2 ms.
	p := &profile.Profile{
		Ranges: []profile.Range{
			{Kind: &profile.Kind{Name: "step", Guard: "step"}, End: 10 * ms, Parent: profile.None},
			{Kind: &profile.Kind{Name: "layer 1", Guard: "layer"}, Start: 2 * ms, End: 6 * ms},
			{Kind: &profile.Kind{Name: "layer\n2", Guard: "layer"}, Start: 4 * ms, End: 12 * ms},
		},
		Device: []profile.DeviceWork{{Start: 3 * ms, End: 4 * ms, Launch: 1}},
	}
	const step, layer = "step 1 10.000 2.000 10.000 10.000 10.000 100.0% 1.000 10.000 10.000 -", "layer 2 12.000 12.000 4.000 8.000 6.000 120.0% 1.000 4.000 8.000 -"
	for options, want := range map[summary.Options][]string{
		{}:               {layer, step},
		{SortKey: "max"}: {step, layer},
		{Tree: true}:     {step, layer},
		{Tree: true, EachName: true}: {
			step, `layer\n2 1 8.000 8.000 8.000 8.000 8.000 80.0% 0.000 8.000 8.000 -`, "layer 1 1 4.000 4.000 4.000 4.000 4.000 40.0% 1.000 4.000 4.000 -",
		},
	} {
		var out strings.Builder
		testtool.Want(t, "error", summary.Write(&out, p, options), nil)
		_, table, _ := strings.Cut(out.String(), "Slowest\n")
		var rows []string
		for line := range strings.Lines(table) {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
		testtool.Want(t, "rows", rows, want)
	}
}
