package timeline_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"math/rand/v2"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// drawProfile gives many equal edges, and children that outlive or overlap each other.
func drawProfile(r *rand.Rand) *profile.Profile {
	unit := testtool.Pick(r, 1, time.Microsecond, time.Second+1)
	c, start := &profile.Profile{}, time.Duration(0)
	for i := range 1 + r.IntN(60) {
		start += unit * time.Duration(r.IntN(3))
		end := start + unit*time.Duration(r.IntN(21))
		c.Ranges = append(c.Ranges, profile.Range{
			Kind:  &profile.Kind{Name: fmt.Sprint(i), Domain: "test", Track: testtool.Pick(r, "", "", "", "other", "steps")},
			Start: start, End: end, Parent: int32(i - 1 - r.IntN(i+1)),
		})
		if r.IntN(2) == 0 {
			c.Device = append(c.Device, profile.DeviceWork{Stream: "stream", Start: start, End: end, Launch: int32(i)})
		}
	}
	c.Steps = []profile.Step{{Number: 1, End: start / 2}, {Number: 2, Start: start / 2, End: start}}
	return c
}

type event struct {
	Ph, Name, Cat string
	Pid, Tid      int
	Ts, Dur       float64
}

func TestSlicesNest(t *testing.T) {
	testtool.Check(t, 400, func(r *rand.Rand) {
		c := drawProfile(r)
		var out bytes.Buffer
		var file struct{ TraceEvents []event }
		if err := cmp.Or(timeline.Write(&out, c), json.Unmarshal(out.Bytes(), &file)); err != nil {
			t.Fatal(err)
		}
		all := slices.DeleteFunc(slices.Clone(file.TraceEvents), func(e event) bool { return e.Ph != "X" })
		if len(all) != len(c.Ranges)+len(c.Device)+len(c.Steps) {
			t.Fatalf("%d slices", len(all))
		}
		// As a viewer does: in order of start, with floats.
		order := make([]int, len(all))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(all[i].Ts, all[j].Ts) })
		stacks := map[[2]int][]int{}
		for _, i := range order {
			e := all[i]
			lane := [2]int{e.Pid, e.Tid}
			stack := stacks[lane]
			for len(stack) > 0 && all[stack[len(stack)-1]].Ts+all[stack[len(stack)-1]].Dur < e.Ts {
				stack = stack[:len(stack)-1]
			}
			if len(stack) > 0 {
				top := stack[len(stack)-1]
				if around := all[top]; e.Ts <= around.Ts || e.Ts+e.Dur >= around.Ts+around.Dur {
					t.Fatalf("%+v is not inside %+v", e, around)
				}
				if i < len(c.Ranges) && int32(top) != c.Ranges[i].Parent {
					t.Fatalf("range %d is drawn inside %d, which is not its parent", i, top)
				}
			}
			stacks[lane] = append(stack, i)
			if !slices.Contains(file.TraceEvents, event{Ph: "M", Name: "thread_name", Pid: e.Pid, Tid: e.Tid}) {
				t.Fatalf("lane %v has no name", lane)
			}
			if i < len(c.Ranges) {
				if r := c.Ranges[i]; math.Abs(e.Ts*1e3-float64(r.Start)) > 202 || math.Abs((e.Ts+e.Dur)*1e3-float64(r.End)) > 202 {
					t.Fatalf("%+v is drawn as %+v", r, e)
				}
			}
		}
	})
}

func busyProfile(ranges int) *profile.Profile {
	c := &profile.Profile{Ranges: make([]profile.Range, ranges)}
	kind := &profile.Kind{Name: "forward layer", Guard: "forward layer", Domain: "test"}
	ids := payload.IDs{Trace: [16]byte{1}, Span: [8]byte{2}, Parent: [8]byte{3}}
	for i := range c.Ranges {
		start := time.Duration(i) * time.Microsecond
		c.Ranges[i] = profile.Range{Kind: kind, IDs: ids, Start: start, End: start + 900, Parent: int32(i - i%10)}
		if i%10 == 0 { // ten to a tree, and eight trees at once
			c.Ranges[i].Parent, c.Ranges[i].End = profile.None, start+80*time.Microsecond
		}
	}
	return c
}

func BenchmarkWrite(b *testing.B) {
	const ranges = 500_000
	c := busyProfile(ranges)
	for b.Loop() {
		if err := timeline.Write(io.Discard, c); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N)*ranges/b.Elapsed().Seconds(), "ranges/s")
}
