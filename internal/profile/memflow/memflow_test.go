package memflow_test

import (
	"encoding/xml"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/memflow"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func draw(t *testing.T, p *profile.Profile) string {
	t.Helper()
	var out strings.Builder
	testtool.Want(t, "error", memflow.Write(&out, p), nil)
	return out.String()
}

type rect struct {
	Class  string  `xml:"class,attr"`
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	Width  string  `xml:"width,attr"`
	Height string  `xml:"height,attr"`
	Title  string  `xml:"title"`
}

func TestEveryBlockHasABoxInTheFrame(t *testing.T) {
	const name = `</title><script>&"`
	testtool.Check(t, 100, func(r *rand.Rand) {
		p := &profile.Profile{Length: testtool.Pick(r, 1, time.Millisecond, time.Hour)}
		p.Blocks = testtool.Several(r, 20, func() profile.Block {
			a, b := time.Duration(r.Int64N(int64(p.Length)+1)), time.Duration(r.Int64N(int64(p.Length)+1))
			return profile.Block{
				Name: name, Addr: r.Uint64() >> (1 + r.IntN(63)), Size: r.Uint64() >> (24 + r.IntN(41)),
				Start: min(a, b), End: max(a, b), Range: profile.None,
			}
		})
		var svg struct {
			Rects []rect `xml:"rect"`
		}
		if err := xml.Unmarshal([]byte(draw(t, p)), &svg); err != nil {
			t.Fatal(err)
		}
		frame, boxes := svg.Rects[len(svg.Rects)-1], 0
		right, bottom := frame.X+number(frame.Width), frame.Y+number(frame.Height)
		for _, b := range svg.Rects {
			if b.Class != "block" {
				continue
			}
			boxes++
			const rounding = 0.02
			inside := b.X >= frame.X && b.Y >= frame.Y && b.X+number(b.Width) <= right+rounding && b.Y+number(b.Height) <= bottom+rounding
			if !inside || !strings.HasPrefix(b.Title, name) {
				t.Errorf("the box is %+v, in %+v", b, frame)
			}
		}
		testtool.Want(t, "boxes", boxes, len(p.Blocks))
	})
}

func number(text string) float64 { return testtool.Must(strconv.ParseFloat(text, 64)) }

func TestPeakDoesNotAddABlockToTheOneThatReplacesIt(t *testing.T) {
	testtool.WantIn(t, draw(t, &profile.Profile{Length: 9, Blocks: []profile.Block{
		{Size: 100, Start: 0, End: 4, Range: profile.None},
		{Size: 200, Start: 4, End: 9, Range: profile.None},
		{Size: 50, Start: 6, End: 7, Range: profile.None},
	}}), "Peak: 250 B at 6ns")
}

func TestASpikeNarrowerThanAPixelReachesTheTop(t *testing.T) {
	const at = 20 * time.Minute
	svg := draw(t, &profile.Profile{Length: time.Hour, Blocks: []profile.Block{
		{Name: "cache", Size: 1 << 20, End: time.Hour, Range: profile.None},
		{Name: "<scratch>", Addr: 1 << 30, Size: 3 << 20, Start: at + 1, End: at + 2, Range: profile.None},
	}})
	testtool.WantIn(t, svg, "75.0% &lt;scratch&gt; (3.0 MiB)", "25.0% cache (1.0 MiB)",
		// The chart is 160 pixels high from y=302, and a third of the way across is x=490.
		`d="M150 302V262.0H1170V302.0H150Z"`,
		`d="M150 302V262.0H490V142.0H492V262.0H1170V262.0H150Z"`)
}

func TestTheKeyTellsLongNamesApart(t *testing.T) {
	const shared = "a rather long name of a buffer pool/"
	testtool.WantIn(t, draw(t, &profile.Profile{Length: 9, Blocks: []profile.Block{
		{Name: shared + "layer 1", Size: 1, End: 9, Range: profile.None},
		{Name: shared + "layer 2", Size: 1, End: 9, Range: profile.None},
	}}), "50.0% a rather long …r pool/layer 1 (", "50.0% a rather long …r pool/layer 2 (")
}

func TestOnlyALargeBoxHasAWhiteEdge(t *testing.T) {
	svg := draw(t, &profile.Profile{Length: time.Second, Blocks: []profile.Block{
		{Name: "large", Size: 1 << 20, End: time.Second, Range: profile.None},
		{Name: "low", Addr: 1 << 20, Size: 1, End: time.Second, Range: profile.None},
		{Name: "narrow", Addr: 1 << 21, Size: 1 << 20, End: 1, Range: profile.None},
	}})
	testtool.WantIn(t, svg, `.block[shape-rendering]{stroke:none}`, `"crispEdges"><title>low`, `"crispEdges"><title>narrow`)
	testtool.Want(t, "thin boxes", strings.Count(svg, "crispEdges"), 2)
}
