package memflow

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// The frame of the chart of bytes in use, and the top of its key, in pixels.
const (
	keyTop                = 76.0
	usageTop, usageBottom = 142.0, 302.0
)

// columns is how many times the chart shows: one for every two pixels.
const columns = int(right-left) / 2

// bandColours has one for each holder, and none is a blue that could pass for a lifetime.
var bandColours = [profile.MaxHolders]string{"#e69f00", "#009e73", "#cc79a7", "#8c510a", "#7b52ab", "#c9c21e"}

const othersColour = "#c4c4c4"

// band is one name's layer of the chart.
type band struct {
	name, colour string
	atPeak       int64
	// bytes has the height of each column.
	bytes []int64
}

// steadiness is the band's mean height as a share of its greatest.
func (b band) steadiness() float64 {
	var sum float64
	for _, bytes := range b.bytes {
		sum += float64(bytes)
	}
	return sum / float64(columns) / float64(slices.Max(b.bytes))
}

// usage draws the bytes in use over time, stacked by name. Each column shows its
// fullest moment, so that no spike is lost.
func (p picture) usage(m *profile.MemoryUse) {
	held := p.bytesByHolder(m.Holders)
	var bands []band
	for i, h := range m.Holders {
		bands = append(bands, band{h.Name, bandColours[i], h.Bytes, held[i]})
	}
	bands = append(bands, band{"other names", othersColour, m.Others(), held[len(m.Holders)]})
	bands = slices.DeleteFunc(bands, func(b band) bool { return slices.Max(b.bytes) == 0 })
	for i, b := range bands {
		p.keyEntry(i, b, m)
	}

	// A band at the bottom lends its shape to all the others.
	slices.SortStableFunc(bands, func(a, b band) int { return cmp.Compare(b.steadiness(), a.steadiness()) })
	y := func(bytes int64) float64 { return usageBottom - (usageBottom-usageTop)*m.Percent(bytes)/100 }
	below := make([]int64, columns)
	for _, b := range bands {
		above := slices.Clone(below)
		for column, bytes := range b.bytes {
			above[column] += bytes
		}
		fmt.Fprintf(p, `<path class="band" fill="%s" d="M%g %g%s%sZ"><title>%s</title></path>`+"\n",
			b.colour, left, usageBottom, outline(above, y, false), outline(below, y, true), escape(b.name))
		below = above
	}
	for _, bytes := range slices.Compact([]int64{0, m.Peak / 2, m.Peak}) {
		p.line(left-5, y(bytes), left, y(bytes), tickStyle)
		p.text(left-8, y(bytes)+4, `text-anchor="end"`, humanize.IBytes(uint64(bytes)))
	}
	p.text(left-8, keyTop+4, `text-anchor="end"`, "Share of the peak")
}

// bytesByHolder returns the bytes in each column for each holder, and last for all other names.
func (p picture) bytesByHolder(holders []profile.Holder) [][]int64 {
	levels := p.HighestLevels(columns)
	held := make([][]int64, len(holders)+1)
	for i := range held {
		held[i] = make([]int64, columns+1)
	}
	// Each block adds a step up and a step down, and the sum of the steps is the height.
	for i := range p.Blocks {
		b := &p.Blocks[i]
		holder := slices.IndexFunc(holders, func(h profile.Holder) bool { return h.Name == b.Name })
		if holder < 0 {
			holder = len(holders)
		}
		first := sort.Search(columns, func(c int) bool { return levels[c].At >= b.Start })
		past := first + sort.Search(columns-first, func(c int) bool { return !b.InUseAt(levels[first+c].At) })
		held[holder][first] += int64(b.Size)
		held[holder][past] -= int64(b.Size)
	}
	for i, steps := range held {
		for column := 1; column < columns; column++ {
			steps[column] += steps[column-1]
		}
		held[i] = steps[:columns]
	}
	return held
}

// outline returns the path along the tops of the columns, from the left or from the right.
func outline(bytes []int64, y func(int64) float64, leftwards bool) string {
	x, step := left, (right-left)/float64(columns)
	if leftwards {
		bytes, x, step = slices.Clone(bytes), right, -step
		slices.Reverse(bytes)
	}
	var path strings.Builder
	for i, height := range bytes {
		x += step
		if i+1 == len(bytes) || bytes[i+1] != height {
			fmt.Fprintf(&path, "V%.1fH%g", y(height), x)
		}
	}
	return path.String()
}

// keyEntry fills the key by rows, three to a row.
func (p picture) keyEntry(nth int, b band, m *profile.MemoryUse) {
	const perRow, longestName = 3, 28
	x, y := left+(right-left)/perRow*float64(nth%perRow), keyTop+lineHeight*float64(nth/perRow)
	name := names.AbridgeMiddle(b.name, longestName)
	fmt.Fprintf(p, `<circle cx="%g" cy="%g" r="6" fill="%s"/>`+"\n", x+6, y, b.colour)
	p.text(x+18, y+4, `class="holder"`, fmt.Sprintf("%.1f%% %s (%s)", m.Percent(b.atPeak), name, humanize.IBytes(uint64(b.atPeak))))
}

// peak draws a line through both charts, and its entry in the legend.
func (p picture) peak(bytes int64, at time.Duration) {
	p.line(p.x(at), usageTop, p.x(at), bottom, peakStyle)
	p.line(left+440, bottom+62, left+470, bottom+62, peakStyle)
	p.text(left+478, bottom+66, "", fmt.Sprintf("Peak: %s at %v", humanize.IBytes(uint64(bytes)), round(at)))
}
