package pprof_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	pb "github.com/google/pprof/profile"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/pprof"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func written(t *testing.T, p *profile.Profile, eachName bool) *pb.Profile {
	t.Helper()
	var out bytes.Buffer
	testtool.Want(t, "error", pprof.Write(&out, p, eachName), nil)
	return testtool.Must(pb.Parse(&out))
}

// stacks gives each sample as its names from the outermost, and its calls, GPU time and wall time.
func stacks(p *pb.Profile) (all []string) {
	for _, s := range p.Sample {
		path := ""
		for _, l := range s.Location {
			path = "/" + l.Line[0].Function.Name + path
		}
		all = append(all, fmt.Sprint(path, " ", s.Value))
	}
	return all
}

func TestEachPathHasItsSelfTime(t *testing.T) {
	p := &profile.Profile{
		Ranges: []profile.Range{
			{Kind: &profile.Kind{Name: "step\n", Guard: "step\n"}, End: 100, Parent: profile.None},
			{Kind: &profile.Kind{Name: "layer 1", Guard: "layer"}, Start: 10, End: 30},
			{Kind: &profile.Kind{Name: "layer 2", Guard: "layer"}, Start: 40, End: 70},
		},
		Device: []profile.DeviceWork{{End: 5, Launch: 1}, {Name: "gemm", End: 7, Launch: 2}, {Name: "memset", End: 9, Launch: profile.None}},
		Notes:  []string{"A note."},
	}
	got := written(t, p, false)
	testtool.Want(t, "stacks", stacks(got), []string{
		`/step\n [1 0 50]`, `/step\n/layer [2 5 50]`, `/step\n/layer/gemm [1 7 0]`, "/(outside any range) [0 0 0]", "/(outside any range)/memset [1 9 0]",
	})
	testtool.Want(t, "comments", got.Comments, []string{"rangebridge pprof, version 1", "Note: A note."})
	testtool.Want(t, "a formatted name", stacks(written(t, p, true))[1], `/step\n/layer 1 [1 5 20]`)
}

func TestADeepChainKeepsItsTimeInFewStacks(t *testing.T) {
	const depth = 10_000
	p, kind := &profile.Profile{}, &profile.Kind{Name: "recurse", Guard: "recurse"}
	for i := range time.Duration(depth) {
		p.Ranges = append(p.Ranges, profile.Range{Kind: kind, Start: i, End: 2*depth - i, Parent: int32(i) - 1})
	}
	got, total := written(t, p, false), int64(0)
	for _, s := range got.Sample {
		total += s.Value[2]
	}
	testtool.Want(t, "stacks", len(got.Sample), 128)
	testtool.Want(t, "total", total, 2*depth)
}
