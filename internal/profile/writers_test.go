package profile_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/memflow"
	"github.com/rangebridge/rangebridge/internal/profile/pprof"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// fullProfile has n of each thing that a profile can hold.
func fullProfile(n int32) *profile.Profile {
	p := &profile.Profile{Length: time.Duration(n) * time.Millisecond, Notes: []string{"A note."}, Attributes: map[int32][]attribute.KeyValue{}}
	ids := func(i int32) payload.IDs {
		return payload.IDs{Trace: [16]byte{1}, Span: [8]byte{1, byte(i >> 8), byte(i)}}
	}
	for i := range n {
		name, start := fmt.Sprint("range ", i), time.Duration(i)*time.Millisecond
		end := start + time.Millisecond/2
		p.Ranges = append(p.Ranges, profile.Range{Kind: &profile.Kind{Name: name, Guard: name}, Start: start, End: end, IDs: ids(i), Parent: profile.None})
		p.Attributes[i] = []attribute.KeyValue{attribute.Int("i", int(i))}
		p.Marks = append(p.Marks, profile.Mark{Name: "mark", At: start, Range: i, IDs: ids(i), Link: ids((i + 1) % n)})
		p.Samples = append(p.Samples, profile.Sample{Name: "counter", At: start, Value: int64(i)})
		p.Blocks = append(p.Blocks, profile.Block{Name: "block", Addr: uint64(i) << 10, Size: 512, Start: start, End: end, Range: i})
		p.Device = append(p.Device, profile.DeviceWork{Stream: "stream", Start: start, End: end, Launch: i})
		p.Pauses = append(p.Pauses, profile.Pause{Start: start, End: end, Cycle: int64(i)})
		p.Steps = append(p.Steps, profile.Step{Number: int(i), Start: start, End: end})
	}
	return p
}

func TestEveryFormatReportsAFailedWrite(t *testing.T) {
	testtool.Slow(t)
	for name, write := range map[string]func(io.Writer, *profile.Profile) error{
		"timeline": timeline.Write,
		"memflow":  memflow.Write,
		"pprof":    func(w io.Writer, p *profile.Profile) error { return pprof.Write(w, p, false) },
		"summary":  func(w io.Writer, p *profile.Profile) error { return summary.Write(w, p, summary.Options{Tree: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			// The large profile fills a writer's buffer in each part of the file.
			for _, c := range []struct {
				ranges int32
				stride int
			}{{600, 40_009}, {2, 7}} {
				p := fullProfile(c.ranges)
				testtool.WantWriteErrors(t, c.stride, func(w io.Writer) error { return write(w, p) })
			}
		})
	}
}
