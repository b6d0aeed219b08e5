package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// Row adds up the ranges that share a name and, in a tree, a parent row.
type Row struct {
	Name string
	// Depth is the number of rows above it in a tree.
	Depth                       int
	Calls                       int
	Total, Self, Min, Max, Mean time.Duration
	// GPU is the device time launched in or under the ranges. Each piece of work counts once.
	GPU time.Duration
	// P50 and P99 are lengths of real calls: the least that this share of the calls do not exceed.
	P50, P99 time.Duration
	// Ratio is Total as a share of the outermost ranges' time.
	Ratio float64
	// SlowestTrace is the trace of the longest call, or zeros if that had none.
	SlowestTrace [16]byte
}

// node is a row while it is added up.
type node struct {
	Row
	lengths  []time.Duration
	children []*node
	// creditedUntil is the place, in depth-first order, up to which its ranges' device time is counted.
	creditedUntil int32
}

// Rows returns the table's rows, each before its children, largest first.
func Rows(c *profile.Profile, o Options) []Row {
	root := tally(c, o)
	var rows []Row
	for stack := []*node{root}; len(stack) > 0; {
		n := stack[len(stack)-1]
		if n != root {
			rows = append(rows, n.Row)
		}
		for _, child := range n.children {
			child.finish(root.Total)
		}
		slices.SortStableFunc(n.children, func(a, b *node) int { return cmp.Compare(b.sortValue(o.SortKey), a.sortValue(o.SortKey)) })
		slices.Reverse(n.children)
		stack = append(stack[:len(stack)-1], n.children...)
	}
	return rows
}

// tally returns a node whose children are the table's top rows, and whose total is
// that of the ranges with no parent.
func tally(c *profile.Profile, o Options) *node {
	type key struct {
		parent *node
		name   string
	}
	root, nodes := &node{Row: Row{Depth: -1}}, map[key]*node{}
	nodeOf := make([]*node, len(c.Ranges))
	self := c.SelfTimes()
	for i := range c.Ranges {
		rng := &c.Ranges[i]
		k := key{root, rng.Guard}
		if o.EachName {
			k.name = rng.Name
		}
		if rng.Parent == profile.None {
			root.Total += rng.Length()
		} else if o.Tree {
			k.parent = nodeOf[rng.Parent]
		}
		n := nodes[k]
		if n == nil {
			n = &node{Row: Row{Name: k.name, Depth: k.parent.Depth + 1}}
			nodes[k], k.parent.children = n, append(k.parent.children, n)
		}
		nodeOf[i] = n
		n.add(rng, self[i])
	}
	if len(c.Device) > 0 {
		creditDeviceTimes(c, nodeOf)
	}
	return root
}

func (n *node) add(rng *profile.Range, self time.Duration) {
	if n.Calls == 0 || rng.Length() > n.Max {
		n.Max, n.SlowestTrace = rng.Length(), rng.IDs.Trace
	}
	n.Calls++
	n.Total += rng.Length()
	n.Self += self
	n.lengths = append(n.lengths, rng.Length())
}

func (n *node) finish(outermost time.Duration) {
	slices.Sort(n.lengths)
	percentile := func(p int64) time.Duration { return n.lengths[(int64(n.Calls)*p+99)/100-1] }
	n.Min, n.P50, n.P99 = n.lengths[0], percentile(50), percentile(99)
	n.Mean, n.Ratio = n.Total/time.Duration(n.Calls), float64(n.Total)/float64(max(outermost, 1))
}

// creditDeviceTimes gives each range's row the device work launched in or under the range,
// unless the range is inside another of that row.
func creditDeviceTimes(c *profile.Profile, nodeOf []*node) {
	// Both are for a range with all that is under it.
	gpu, sizes := make([]time.Duration, len(c.Ranges)), make([]int32, len(c.Ranges))
	for _, work := range c.Device {
		if work.Launch != profile.None {
			gpu[work.Launch] += work.End - work.Start
		}
	}
	for i := len(gpu) - 1; i >= 0; i-- {
		sizes[i]++
		if parent := c.Ranges[i].Parent; parent != profile.None {
			gpu[parent] += gpu[i]
			sizes[parent] += sizes[i]
		}
	}
	for place, i := range depthFirst(c.Ranges, sizes) {
		if n := nodeOf[i]; int32(place) >= n.creditedUntil {
			n.GPU += gpu[i]
			n.creditedUntil = int32(place) + sizes[i]
		}
	}
}

// depthFirst orders the ranges so that each is followed at once by all that are under it.
// sizes counts those, and the range itself.
func depthFirst(ranges []profile.Range, sizes []int32) []int32 {
	order, nextChild := make([]int32, len(ranges)), make([]int32, len(ranges))
	var nextRoot int32
	for i := range ranges {
		next := &nextRoot
		if parent := ranges[i].Parent; parent != profile.None {
			next = &nextChild[parent]
		}
		order[*next], nextChild[i] = int32(i), *next+1
		*next += sizes[i]
	}
	return order
}

// SortKeys lists the values of [Options.SortKey].
var SortKeys = []string{"total", "self", "calls", "min", "max", "ave", "p50", "p99", "gpu"}

func (r *Row) sortValue(key string) int64 {
	switch key {
	case "self":
		return int64(r.Self)
	case "calls":
		return int64(r.Calls)
	case "max":
		return int64(r.Max)
	case "min":
		return int64(r.Min)
	case "ave":
		return int64(r.Mean)
	case "p50":
		return int64(r.P50)
	case "p99":
		return int64(r.P99)
	case "gpu":
		return int64(r.GPU)
	default:
		return int64(r.Total)
	}
}
