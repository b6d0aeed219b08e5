package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
)

// plotBins is the number of bars in a group's plot.
const plotBins = 40

// cause is what the requests of a group share.
type cause struct {
	request name
	outcome outcome
	// culprit is the last of the chain, and failure where the error began.
	culprit, failure      name
	peer, why             string
	contained, unfinished bool
}

// group is the requests that have one cause.
type group struct {
	cause
	// members has the worst first.
	members []*member
	harm    time.Duration
}

// member is a request with its verdict.
type member struct {
	verdict
	top    int32
	length time.Duration
	usual  *usual
	group  *group
	// message is that of its error.
	message string
}

// groups judges every request, and returns the worst group first.
func (f *forest) groups(ctx context.Context) ([]*group, error) {
	byName := map[name][]int32{}
	for _, top := range f.tops {
		key := nameOf(&f.Ranges[top])
		byName[key] = append(byName[key], top)
	}
	var groups []*group
	for _, tops := range byName {
		u, byCause := f.learn(tops), map[cause]*group{}
		for _, top := range tops {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			h := hearing{nodes: f.nodes(top), usual: u}
			m := &member{verdict: h.judge(), top: top, length: f.Ranges[top].Length(), usual: u}
			if m.failure != profile.None {
				m.message = f.errorOf(h.nodes, &m.verdict)
			}
			c := causeOf(h.nodes, &m.verdict)
			if byCause[c] == nil {
				byCause[c] = &group{cause: c}
				groups = append(groups, byCause[c])
			}
			m.group = byCause[c]
			m.group.members, m.group.harm = append(m.group.members, m), m.group.harm+m.harm()
		}
	}
	for _, g := range groups {
		slices.SortFunc(g.members, worseFirst)
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(tiers[a.outcome]-tiers[b.outcome], cmp.Compare(b.harm, a.harm), worseFirst(a.members[0], b.members[0]))
	})
	return groups, nil
}

func causeOf(nodes []node, v *verdict) cause {
	c := cause{request: nameOf(nodes[0].Range), outcome: v.outcome, contained: v.contained, unfinished: nodes[0].Clipped}
	if v.failure != profile.None {
		c.failure = nameOf(nodes[v.failure].Range)
	}
	if len(v.chain) > 0 && v.outcome != failed {
		last := &v.chain[len(v.chain)-1]
		c.culprit, c.peer, c.why = name{last.Service, last.Culprit}, last.Peer, last.Why
	}
	return c
}

func worseFirst(a, b *member) int {
	return cmp.Or(tiers[a.outcome]-tiers[b.outcome], cmp.Compare(b.harm(), a.harm()), cmp.Compare(b.length, a.length), cmp.Compare(a.top, b.top))
}

// byWorth orders requests as they are given room on the page: the worst of each group, and then the worst of all.
func byWorth(groups []*group) []*member {
	var first, rest []*member
	for _, g := range groups {
		first, rest = append(first, g.members[0]), append(rest, g.members[1:]...)
	}
	slices.SortFunc(rest, worseFirst)
	return append(first, rest...)
}

// countTroubles counts the requests of every group, whether or not the page has room for it.
func countTroubles(groups []*group) (t pageTroubles) {
	for _, g := range groups {
		add := func(count *int, holds bool) {
			if holds {
				*count += len(g.members)
			}
		}
		add(&t.Slow, g.outcome == slow)
		add(&t.Failed, g.failure != name{} && !g.contained)
		add(&t.Contained, g.contained)
		add(&t.Unfinished, g.unfinished)
	}
	return t
}

// describe returns what the page says of a group, apart from its requests.
func (f *forest) describe(g *group) pageGroup {
	out := pageGroup{
		Name: shown(g.request.guard), Service: optional(g.request.service), Outcome: g.outcome,
		Culprit: optional(g.culprit.guard), CulpritService: optional(g.culprit.service), Peer: optional(g.peer), Why: optional(g.why),
		Failure: optional(g.failure.guard), FailureService: optional(g.failure.service), Contained: g.contained, Errors: commonErrors(g.members),
		Unfinished: g.unfinished, Count: len(g.members), Usual: g.members[0].usual.median, Plot: make([]int, plotBins),
	}
	lines, commonest := map[string]int{}, ""
	for _, m := range g.members {
		top := &f.Ranges[m.top]
		out.Plot[min(plotBins-1, max(0, int(plotBins*float64(top.Start)/float64(f.Length+1))))]++
		out.Lost, out.AtMost, out.Longest = out.Lost+m.lost, out.AtMost || m.atMost, max(out.Longest, m.length)
		if n := len(m.chain); n > 0 && m.chain[n-1].WhyAt != "" && g.why != "" {
			line := m.chain[n-1].WhyAt
			if lines[line]++; lines[line] > lines[commonest] {
				commonest = line
			}
		}
	}
	out.WhyAt, out.OtherLines = optional(commonest), max(0, len(lines)-1)
	return out
}
