// Package pprof writes a profile for "go tool pprof". Each path of nested ranges is
// a stack, and its time is the self time of the innermost.
package pprof

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"

	pb "github.com/google/pprof/profile"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Version is the version of the file, which its first comment gives.
const Version = 1

// maxDepth caps a stack, since the file repeats each one in full. A deeper range
// takes its parent's place.
const maxDepth = 128

// noRange stands for the launch of device work that no range launched.
const noRange = "(outside any range)"

// The indexes of a sample's values. Every file has all three, so any two can be compared.
const (
	calls = iota
	gpu
	wall
	values
)

// stack is one path of names.
type stack struct {
	parent *stack
	sample *pb.Sample
}

type call struct {
	parent *stack
	name   string
}

type builder struct {
	out       *pb.Profile
	stacks    map[call]*stack
	locations map[string]*pb.Location
}

// Write writes the profile, compressed. eachName keeps a guard's formatted names apart.
func Write(to io.Writer, c *profile.Profile, eachName bool) error {
	buffered := bufio.NewWriter(to)
	// The library's own Write drops the error of its last bytes.
	compressed := gzip.NewWriter(buffered)
	return cmp.Or(build(c, eachName).WriteUncompressed(compressed), compressed.Close(), buffered.Flush())
}

func build(c *profile.Profile, eachName bool) *pb.Profile {
	b := builder{header(c), map[call]*stack{}, map[string]*pb.Location{}}
	stackOf := make([]*stack, len(c.Ranges))
	for i, self := range c.SelfTimes() {
		r := &c.Ranges[i]
		next := call{name: r.Guard}
		if eachName {
			next.name = r.Name
		}
		if r.Parent != profile.None {
			next.parent = stackOf[r.Parent]
		}
		stackOf[i] = b.stack(next)
		stackOf[i].sample.Value[calls]++
		stackOf[i].sample.Value[wall] += int64(self)
	}
	for _, work := range c.Device {
		var s *stack
		if work.Launch == profile.None {
			s = b.stack(call{name: noRange})
		} else {
			s = stackOf[work.Launch]
		}
		if work.Name != "" {
			s = b.stack(call{s, work.Name})
			s.sample.Value[calls]++
		}
		s.sample.Value[gpu] += int64(work.End - work.Start)
	}
	return b.out
}

func header(c *profile.Profile) *pb.Profile {
	out := &pb.Profile{
		SampleType: []*pb.ValueType{
			calls: {Type: "calls", Unit: "count"},
			gpu:   {Type: "gpu", Unit: "nanoseconds"},
			wall:  {Type: "wall", Unit: "nanoseconds"},
		},
		DefaultSampleType: "wall",
		PeriodType:        &pb.ValueType{Type: "wall", Unit: "nanoseconds"},
		Period:            1,
		DurationNanos:     int64(c.Length),
		// HasFunctions keeps pprof from looking for a binary.
		Mapping:  []*pb.Mapping{{ID: 1, HasFunctions: true}},
		Comments: []string{fmt.Sprintf("rangebridge pprof, version %d", Version)},
	}
	if !c.Began.IsZero() {
		out.TimeNanos = c.Began.UnixNano()
	}
	for _, note := range c.Notes {
		out.Comments = append(out.Comments, "Note: "+names.Printable(note))
	}
	return out
}

func (b *builder) stack(c call) *stack {
	if c.parent != nil && len(c.parent.sample.Location) == maxDepth {
		c.parent = c.parent.parent
	}
	s := b.stacks[c]
	if s == nil {
		s = &stack{c.parent, &pb.Sample{Location: []*pb.Location{b.location(c.name)}, Value: make([]int64, values)}}
		if c.parent != nil {
			s.sample.Location = append(s.sample.Location, c.parent.sample.Location...)
		}
		b.stacks[c], b.out.Sample = s, append(b.out.Sample, s.sample)
	}
	return s
}

func (b *builder) location(name string) *pb.Location {
	l := b.locations[name]
	if l == nil {
		id := uint64(len(b.locations) + 1)
		// With no SystemName, pprof does not shorten the name as if it were C++.
		function := &pb.Function{ID: id, Name: names.Printable(name)}
		l = &pb.Location{ID: id, Mapping: b.out.Mapping[0], Line: []pb.Line{{Function: function}}}
		b.locations[name], b.out.Location, b.out.Function = l, append(b.out.Location, l), append(b.out.Function, function)
	}
	return l
}
