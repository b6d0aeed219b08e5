package keep

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

const (
	micro = time.Microsecond
	milli = time.Millisecond
	sec   = time.Second
)

// rows is a request with the root first. It implements [Ranges].
type rows []tree.Range

func (r rows) Flatten(time.Duration) *tree.Flat { return &tree.Flat{Ranges: r} }

// lasting returns a request with only a root.
func lasting(length time.Duration) rows { return rows{{Key: tree.Key{Name: "root"}, End: length}} }

// with adds a range under the one at index parent.
func (r rows) with(parent int, name string, start, end time.Duration) rows {
	return append(r, tree.Range{Key: tree.Key{Name: name}, Parent: int32(parent), Start: start, End: end})
}

// then makes the root do one more thing.
func (r rows) then(name string, length time.Duration) rows { return r.thenCall(name, "", length) }

func (r rows) thenCall(name, peer string, length time.Duration) rows {
	r = append(r, tree.Range{Key: tree.Key{Name: name, Peer: peer}, Start: r[0].End, End: r[0].End + length})
	r[0].End += length
	return r
}

func (r rows) thenMany(n int, name string, length time.Duration) rows {
	r = slices.Grow(r, n)
	for range n {
		r = r.then(name, length)
	}
	return r
}

// asOf returns what a copy at that age has. No range may start before its parent.
func (r rows) asOf(age time.Duration) rows {
	var seen rows
	index := make([]int32, len(r))
	for i, row := range r {
		if row.Start <= age {
			index[i], row.Parent = int32(len(seen)), index[row.Parent]
			row.Open, row.End = row.End > age, min(row.End, age)
			seen = append(seen, row)
		}
	}
	return seen
}

// server is a judge with a clock, which each request moves on by every.
type server struct {
	*Judge
	now, every time.Duration
}

func newServer(rules string, every time.Duration) *server {
	return &server{Judge: NewJudge(testtool.Must(ParseRules(rules))), every: every}
}

func (s *server) serve(name string, r rows) Verdict {
	s.now += s.every
	return s.Decide(s.now, &Request{Name: name, FirstName: name, Length: r[0].End, Ranges: r})
}

// serveMany returns how many were kept.
func (s *server) serveMany(n int, name string, draw func() rows) (kept int) {
	for range n {
		if s.serve(name, draw()).Rule != "" {
			kept++
		}
	}
	return kept
}

// culpritOf returns the name of the culprit, or "".
func culpritOf(v Verdict, r rows) string {
	if v.Culprit == nil {
		return ""
	}
	return r[v.Culprit.Range].Name
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

// around draws from a lognormal distribution.
func (d dice) around(median time.Duration, sigma float64) time.Duration {
	return time.Duration(float64(median) * math.Exp(sigma*d.NormFloat64()))
}

// between draws so that each order of magnitude is as likely.
func (d dice) between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), d.Float64()))
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }
