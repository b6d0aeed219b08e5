// Package memflow draws a profile's allocations: the bytes in use over time, and below
// that a box for each block, at its address, from its Alloc to its Free.
//
// The six names that held most at the peak get a colour each. Only the 20,000 largest blocks get
// a box, which is darker the longer the block lived.
package memflow

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// Version is the version of the file, which its data-version attribute gives.
	Version = 1
	// MaxBoxes keeps the picture to a size that a browser can open.
	MaxBoxes = 20_000
)

// The frame of the boxes, in pixels.
const (
	width, left, right = 1200.0, 150.0, 1170.0
	top, bottom        = 318.0, 738.0
	lineHeight         = 18.0
)

type picture struct {
	*bufio.Writer
	*profile.Profile
}

// Write writes the SVG.
func Write(to io.Writer, c *profile.Profile) error {
	p := picture{bufio.NewWriter(to), c}
	drawn, notes := largest(c.Blocks), slices.Clone(c.Notes)
	if len(drawn) < len(c.Blocks) {
		notes = append(notes, fmt.Sprintf("Only the %d largest boxes of %d are drawn.", len(drawn), len(c.Blocks)))
	}
	if len(c.Blocks) == 0 {
		notes = append(notes, "No block was recorded: call profiler.Alloc and profiler.Free while the window is open.")
	}
	notesTop := bottom + 104
	height := notesTop + lineHeight*float64(len(notes))

	fmt.Fprintf(p, `<svg xmlns="http://www.w3.org/2000/svg" data-generator="rangebridge" data-version="%d" `+
		`width="%g" height="%g" viewBox="0 0 %[2]g %[3]g" font-family="sans-serif" font-size="12">`+"\n", Version, width, height)
	fmt.Fprintln(p, `<style>.block{stroke:#fff;stroke-width:.3}.block[shape-rendering]{stroke:none}`+
		`.block:hover{stroke:#e6550d;stroke-width:2}line{pointer-events:none}text{fill:#222}</style><rect width="100%" height="100%" fill="#fff"/>`)
	p.text(left, 28, `font-size="18" font-weight="bold"`, "Memory flow")
	p.text(left, 48, "", p.subtitle())
	p.timeAxis()
	p.steps()
	if len(drawn) > 0 {
		use := c.MemoryUse()
		p.usage(use)
		axis, shades := newAddressAxis(drawn), newShades(drawn)
		p.addressAxis(axis)
		p.cuts(axis)
		for _, b := range drawn {
			p.box(b, axis, shades)
		}
		p.peak(use.Peak, use.PeakAt)
		p.legend(shades)
	}
	p.frame("In use", usageTop, usageBottom)
	p.frame("Address", top, bottom)
	for i, note := range notes {
		p.text(left, notesTop+lineHeight*float64(i), "", "Note: "+note)
	}
	fmt.Fprintln(p, "</svg>")
	return p.Flush()
}

// largest puts big boxes first, so that they hide no small one.
func largest(blocks []profile.Block) []profile.Block {
	area := func(b profile.Block) float64 { return float64(b.Size) * float64(b.End-b.Start) }
	sorted := slices.SortedStableFunc(slices.Values(blocks), func(a, b profile.Block) int { return cmp.Compare(area(b), area(a)) })
	return sorted[:min(len(sorted), MaxBoxes)]
}

func (p picture) subtitle() string {
	text := fmt.Sprintf("%d blocks in %v", len(p.Blocks), round(p.Length))
	if n := len(p.Steps); n > 0 {
		text += fmt.Sprintf(", steps %d to %d", p.Steps[0].Number, p.Steps[n-1].Number)
	}
	return text + ". Point at a box for its name, size and range."
}

func (p picture) x(t time.Duration) float64 {
	return left + (right-left)*float64(t)/float64(max(p.Length, 1))
}

func y(share float64) float64 { return bottom - (bottom-top)*share }

func (p picture) text(x, y float64, attrs, text string) {
	fmt.Fprintf(p, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attrs, escape(text))
}

func (p picture) line(x1, y1, x2, y2 float64, attrs string) {
	fmt.Fprintf(p, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" %s/>`+"\n", x1, y1, x2, y2, attrs)
}

const (
	tickStyle = `stroke="#555"`
	cutStyle  = `stroke="#999" stroke-dasharray="2 4"`
	peakStyle = `stroke="#d62728" stroke-width="1.5" stroke-dasharray="6 3"`
	centred   = `text-anchor="middle"`
)

func (p picture) timeAxis() {
	for t, step := time.Duration(0), tickStep(p.Length); t <= p.Length; t += step {
		p.line(p.x(t), bottom, p.x(t), bottom+5, tickStyle)
		p.text(p.x(t), bottom+18, centred, fmt.Sprintf("%g", float64(t)/float64(time.Millisecond)))
	}
	p.text((left+right)/2, bottom+38, centred, "Time since the window opened (ms)")
}

// steps labels as many as there is room for.
func (p picture) steps() {
	lastLabel := math.Inf(-1)
	for _, s := range p.Steps {
		if x := p.x(s.Start); x-lastLabel >= 24 {
			p.line(x, usageTop-16, x, bottom, `stroke="#ccc"`)
			fmt.Fprintf(p, `<text class="step" x="%.1f" y="%g" font-size="11">%d</text>`+"\n", x+3, usageTop-5, s.Number)
			lastLabel = x
		}
	}
	if len(p.Steps) > 0 {
		p.text(left-8, usageTop-12, `text-anchor="end" font-size="11"`, "Step")
	}
}

func (p picture) addressAxis(a *addressAxis) {
	const ticks = 10
	last := math.Inf(1)
	for i := range ticks {
		addr := a.at(float64(i) / ticks)
		if at := y(a.share(addr)); last-at >= lineHeight {
			p.line(left-5, at, left, at, tickStyle)
			p.text(left-8, at+4, `text-anchor="end" font-family="monospace" font-size="10"`, fmt.Sprintf("%#x", addr))
			last = at
		}
	}
}

// cuts marks where the axis skips unused addresses, unless so many lines would hide the boxes.
func (p picture) cuts(a *addressAxis) {
	const most = 30
	var heights []float64
	last := math.Inf(1)
	for i, r := range a.regions {
		if !r.afterCut {
			continue
		}
		if at := y((a.share(r.from) + a.share(a.regions[i-1].to)) / 2); last-at >= 4 {
			heights, last = append(heights, at), at
		}
	}
	if len(heights) > most {
		p.text(left+740, bottom+66, "", "Unused addresses are cut short throughout")
		return
	}
	for _, at := range heights {
		p.line(left, at, right, at, cutStyle)
	}
	p.line(left+740, bottom+62, left+770, bottom+62, cutStyle)
	p.text(left+778, bottom+66, "", "Unused addresses, cut short")
}

func (p picture) frame(title string, top, bottom float64) {
	p.text(-(top+bottom)/2, 18, centred+` transform="rotate(-90)"`, title)
	fmt.Fprintf(p, `<rect x="%g" y="%g" width="%g" height="%g" fill="none" stroke="#555"/>`+"\n", left, top, right-left, bottom-top)
}

// shades spreads lifetimes over the colours by their logarithm.
type shades struct{ shortest, longest time.Duration }

func newShades(blocks []profile.Block) shades {
	s := shades{shortest: math.MaxInt64}
	for _, b := range blocks {
		life := max(b.End-b.Start, 1)
		s.shortest, s.longest = min(s.shortest, life), max(s.longest, life)
	}
	return s
}

func (s shades) of(life time.Duration) string {
	if s.longest == s.shortest {
		return shade(1)
	}
	return shade(math.Log(float64(max(life, 1))/float64(s.shortest)) / math.Log(float64(s.longest)/float64(s.shortest)))
}

func (p picture) box(b profile.Block, a *addressAxis, s shades) {
	const least = 1.2 // so that every block can be seen and pointed at
	w, h := max(least, p.x(b.End)-p.x(b.Start)), max(least, (bottom-top)*float64(b.Size)/a.length)
	life := fmt.Sprintf("lived %v", round(b.End-b.Start))
	if !b.Freed {
		life = "never freed"
	}
	// A white edge, or a smoothed one, would make a thin box paler than its lifetime's colour.
	const thin = 4
	var edges string
	if min(w, h) < thin {
		edges = ` shape-rendering="crispEdges"`
	}
	fmt.Fprintf(p, `<rect class="block" x="%.2f" y="%.2f" width="%.2f" height="%.2f" fill="%s"%s>`+
		"<title>%s\n%s at %#x\nfrom %v, %s\n%s</title></rect>\n",
		min(p.x(b.Start), right-w), max(top, y(a.share(b.Addr))-h), w, h, s.of(b.End-b.Start), edges,
		escape(b.Name), humanize.IBytes(b.Size), b.Addr, round(b.Start), life, escape(p.owner(b.Range)))
}

// owner gives the path to a range, as far as its nearest few ancestors.
func (p picture) owner(rng int32) string {
	var path []string
	for ; rng != profile.None && len(path) < 6; rng = p.Ranges[rng].Parent {
		path = append(path, names.Prefix(p.Ranges[rng].Name, 100))
	}
	if len(path) == 0 {
		return "outside any range"
	}
	slices.Reverse(path)
	return "in " + strings.Join(path, " › ")
}

func (p picture) legend(s shades) {
	fmt.Fprintf(p, `<linearGradient id="life"><stop stop-color="%s"/><stop offset="1" stop-color="%s"/></linearGradient>`+
		`<rect x="%g" y="%g" width="200" height="12" fill="url(#life)"/>`+"\n", s.of(s.shortest), shade(1), left+120, bottom+56)
	p.text(left+112, bottom+66, `text-anchor="end"`, fmt.Sprintf("Lived %v", round(s.shortest)))
	p.text(left+328, bottom+66, "", round(s.longest).String())
}

func escape(text string) string { return html.EscapeString(names.Printable(text)) }

// round keeps three or four digits.
func round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 10_000 {
		unit *= 10
	}
	return d.Round(unit)
}
