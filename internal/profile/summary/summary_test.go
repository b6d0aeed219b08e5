package summary_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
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

func TestPercentilesAndTheSlowestTrace(t *testing.T) {
	kind := &profile.Kind{Name: "request", Guard: "request"}
	for calls, want := range map[int][2]time.Duration{1: {1, 1}, 2: {1, 2}, 100: {50, 99}, 101: {51, 100}, 250: {125, 248}} {
		p := &profile.Profile{}
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(calls) {
			p.Ranges = append(p.Ranges, profile.Range{Kind: kind, End: time.Duration(i + 1), Parent: profile.None, IDs: payload.IDs{Trace: [16]byte{byte(i + 1)}}})
		}
		row := summary.Rows(p, summary.Options{})[0]
		testtool.Want(t, "p50 and p99", [2]time.Duration{row.P50, row.P99}, want)
		testtool.Want(t, "the slowest trace", row.SlowestTrace, [16]byte{byte(calls)})
	}
}

func TestPausesAndHoldersComeBeforeTheTable(t *testing.T) {
	const ms = time.Millisecond
	p := &profile.Profile{
		Length: 100 * ms,
		Ranges: []profile.Range{{Kind: &profile.Kind{Name: "a", Guard: "a"}, Parent: profile.None}},
		Pauses: []profile.Pause{{Start: ms, End: 2 * ms}, {Start: 10 * ms, End: 13 * ms}},
	}
	for i := range profile.MaxHolders + 2 {
		p.Blocks = append(p.Blocks, profile.Block{Name: fmt.Sprint("name\n\n", i), Size: 1024, Start: 50 * ms, End: 100 * ms, Freed: i > 0})
	}
	var out strings.Builder
	testtool.Want(t, "error", summary.Write(&out, p, summary.Options{}), nil)
	head, table, _ := strings.Cut(out.String(), "\n\n")
	testtool.WantIn(t, head,
		"GC pauses: 2, 4.000 ms in all (4.00% of the window), the longest 3.000 ms at 10.000 ms\n",
		"Memory: peak 8.0 KiB at 50.000 ms, 1.0 KiB not freed\n", ": 0% 0% 0% 0% 0% 100% 100% 100% 100% 100%\n",
		`12.5%   1.0 KiB  name\n\n0`, "25.0%   2.0 KiB  (other names)")
	testtool.Want(t, "lines of the table", strings.Count(table, "\n"), 2)
}

func TestARowCountsEachPieceOfDeviceWorkOnce(t *testing.T) {
	testtool.Check(t, 100, func(random *rand.Rand) {
		p, want := &profile.Profile{}, map[string]time.Duration{}
		for i := range int32(30) {
			name, length := testtool.Pick(random, "a", "b", "c"), time.Duration(1+random.IntN(100))
			p.Ranges = append(p.Ranges, profile.Range{Kind: &profile.Kind{Guard: name}, Parent: random.Int32N(i+1) - 1})
			p.Device = append(p.Device, profile.DeviceWork{End: length, Launch: i})
			above := map[string]bool{}
			for up := i; up != profile.None; up = p.Ranges[up].Parent {
				above[p.Ranges[up].Guard] = true
			}
			for name := range above {
				want[name] += length
			}
		}
		got := map[string]time.Duration{}
		for _, row := range summary.Rows(p, summary.Options{}) {
			got[row.Name] = row.GPU
		}
		testtool.Want(t, "GPU time", got, want)
	})
}
