package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// row adds up the ranges that share a name and, in a tree, a parent row.
type row struct {
	name                       string
	calls                      int
	total, self, min, max, gpu time.Duration
	children                   []*row
}

func (r *row) mean() time.Duration { return r.total / time.Duration(r.calls) }

// tally returns a row whose children are the table's top rows, and whose total is
// that of the ranges with no parent.
func tally(c *profile.Profile, o Options) *row {
	type key struct {
		parent *row
		name   string
	}
	root, rows := &row{}, map[key]*row{}
	rowOf := make([]*row, len(c.Ranges))
	covered, gpu := childTime(c.Ranges), deviceTime(c)
	for i := range c.Ranges {
		rng := &c.Ranges[i]
		length := rng.End - rng.Start
		k := key{root, rng.Guard}
		if o.EachName {
			k.name = rng.Name
		}
		if rng.Parent == profile.None {
			root.total += length
		} else if o.Tree {
			k.parent = rowOf[rng.Parent]
		}
		r := rows[k]
		if r == nil {
			r = &row{name: k.name, min: length}
			rows[k], k.parent.children = r, append(k.parent.children, r)
		}
		rowOf[i] = r
		r.calls++
		r.total += length
		r.self += length - covered[i]
		r.min, r.max = min(r.min, length), max(r.max, length)
		r.gpu += gpu[int32(i)]
	}
	return root
}

// childTime returns how much of each range its children cover. Children that run
// side by side count once.
func childTime(ranges []profile.Range) []time.Duration {
	covered, until := make([]time.Duration, len(ranges)), make([]time.Duration, len(ranges))
	for i := range ranges {
		child := &ranges[i]
		if p := child.Parent; p != profile.None {
			if from, to := max(child.Start, until[p]), min(child.End, ranges[p].End); to > from {
				covered[p] += to - from
				until[p] = to
			}
		}
	}
	return covered
}

// deviceTime credits each piece of device work to its launch and all above it.
func deviceTime(c *profile.Profile) map[int32]time.Duration {
	gpu := map[int32]time.Duration{}
	for _, work := range c.Device {
		for i := work.Launch; i != profile.None; i = c.Ranges[i].Parent {
			gpu[i] += work.End - work.Start
		}
	}
	return gpu
}

func (r *row) sortValue(key string) int64 {
	switch key {
	case "calls":
		return int64(r.calls)
	case "max":
		return int64(r.max)
	case "min":
		return int64(r.min)
	case "ave":
		return int64(r.mean())
	default:
		return int64(r.total)
	}
}

// walk visits the rows under r, each before its children, largest first.
func (r *row) walk(key string, depth int, visit func(r *row, depth int)) {
	slices.SortStableFunc(r.children, func(a, b *row) int { return cmp.Compare(b.sortValue(key), a.sortValue(key)) })
	for _, child := range r.children {
		visit(child, depth)
		child.walk(key, depth+1, visit)
	}
}
