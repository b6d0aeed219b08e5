package ring_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/profile/summary"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func pass(f *ring.Fake) string {
	var seen []string
	f.Pass(func(r *ring.Record) {
		kind := map[ring.Kind]string{ring.Push: "push", ring.Pop: "pop", ring.Start: "start", ring.End: "end"}[r.Kind]
		if r.Unclosed {
			kind = map[bool]string{false: "unclosed ", true: "dead "}[r.Died] + kind
		}
		seen = append(seen, strings.TrimSpace(fmt.Sprintf("%s %d%s %s", kind, r.Thread.ID, r.Thread.Name, r.Name)))
	})
	return strings.Join(seen, ", ")
}

func thread(id uint64) []byte          { return ring.Encode(ring.NewThread, 0, 0, id, "", "") }
func push(depth int, n string) []byte  { return ring.Encode(ring.Push, depth, 1, 0, "", n) }
func pop(depth int) []byte             { return ring.Encode(ring.Pop, depth, 2, 0, "", "") }
func start(id uint64, n string) []byte { return ring.Encode(ring.Start, 0, 1, id, "", n) }

func TestRecordsWrapAround(t *testing.T) {
	f := ring.NewFake()
	f.Append(0, slices.Concat(thread(6), ring.Encode(ring.ThreadName, 0, 0, 7, "", "early")))
	f.Append(1, thread(7))
	for i := range 300 {
		name := strings.Repeat("x", 1+i)
		f.Append(1, slices.Concat(push(0, name), pop(0)))
		testtool.Want(t, "records", pass(f), "push 7early "+name+", pop 7early")
	}
}

func TestWhatADeadWriterLeftIsClosed(t *testing.T) {
	f := ring.NewFake()
	f.Append(0, slices.Concat(thread(1), push(0, "a"), thread(2), push(0, "b"), start(5, "c"), start(6, "d")))
	f.SetEndSlot(5, 5)
	f.SetEndSlot(6, ring.EndedBit|3)
	f.KillThread(0)
	testtool.Want(t, "first", pass(f), "push 1 a, dead pop 1, push 2 b, start 2 c, start 2 d")
	testtool.Want(t, "after the thread", pass(f), "dead pop 2, end 2")
	f.Gone, f.Clock = true, time.Minute
	testtool.Want(t, "after the process", pass(f), "dead end 2")
}

func TestTheEndTellsDeadProcessesFromLiveOnes(t *testing.T) {
	for _, gone := range []bool{false, true} {
		f := ring.NewFake()
		f.Append(0, slices.Concat(thread(1), push(0, "a"), start(5, "b")))
		f.SetEndSlot(5, 5)
		if f.Gone = gone; gone {
			f.KillThread(0)
		}
		var died []bool
		f.Finish(func(r *ring.Record) {
			if r.Unclosed {
				died = append(died, r.Died)
			}
		})
		testtool.Want(t, "died", died, []bool{gone, gone})
	}
}

func TestADamagedRingHarmsNoOther(t *testing.T) {
	for name, damage := range map[string][]byte{
		"stray pop": pop(1), "wrong depth": push(5, "x"), "cut short": push(1, "xyz")[:24], "no kind": make([]byte, 16), "no id": start(0, "x"),
		"a move to nowhere": ring.Encode(ring.Move, 0, 0, 1<<20, "", ""),
	} {
		f := ring.NewFake()
		f.Append(0, slices.Concat(thread(1), push(0, "a"), damage))
		f.Append(1, slices.Concat(thread(2), push(0, "b")))
		testtool.Want(t, name, pass(f), "push 1 a, unclosed pop 1, push 2 b")
		testtool.Want(t, name, f.Counts().Damaged, 1)
	}
}

func TestARegionHoldsItsThread(t *testing.T) {
	f := ring.NewFake()
	region := func(id uint64, name string) []byte {
		f.SetEndSlot(id, id)
		record := start(id, name)
		record[1] |= ring.IsRegion
		return record
	}
	mark := func(at uint64, name string) []byte { return ring.Encode(ring.Mark, 0, at, 0, "", name) }
	f.Append(0, slices.Concat(thread(1), region(1, "a"), region(2, "b"), mark(4, "in-b"), mark(6, "after-b"),
		push(0, "task"), mark(6, "in-task"), region(3, "c"), mark(6, "in-c"), pop(0), mark(6, "after-task"), region(4, "a"), mark(6, "in-next")))
	f.SetEndSlot(2, ring.EndedBit|5)
	var seen []string
	f.Pass(func(r *ring.Record) { seen = append(seen, fmt.Sprintf("%s:%d", r.Name, r.Region)) })
	testtool.Want(t, "regions", strings.Join(seen, " "), "a:0 b:1 in-b:2 after-b:1 task:1 in-task:0 c:0 in-c:3 :0 after-task:1 a:0 in-next:4")
}

// readAnything takes a script of appends, stray writes and passes, and reads the outcome all
// the way to spans and a profile. Every range must meet exactly one fate.
func readAnything(t *testing.T, script []byte) {
	f, ranges, sent := ring.NewFake(), 0, 0
	recording := relate.NewRecording(0)
	relater := relate.New(relate.Config{
		MaxSpans: 5, MinDuration: time.Duration(len(script) % 3), Sampler: sdktrace.TraceIDRatioBased(0.5), Rules: testtool.Must(keep.ParseRules("3ns")),
		Epoch: ring.NewEpoch(f.Now), DisclaimedAt: f.DisclaimedAt, Recording: recording,
		Send: func(s outbox.Span) {
			sent++
			if s.End < s.Start || s.ID == [8]byte{} || s.Trace == [16]byte{} || s.Name == "" {
				t.Errorf("%+v", s)
			}
		},
	})
	handle := func(r *ring.Record) {
		if r.Kind == ring.Push || r.Kind == ring.Start || r.Kind == ring.Mark {
			ranges++
		}
		relater.Handle(r)
	}
	for len(script) >= 4 {
		step, size := script[0], min(int(script[1]), len(script)-2)
		switch step % 4 {
		case 0, 1:
			f.Append(int(step%4), script[2:2+size])
			script = script[2+size:]
		case 2:
			f.Scribble(uint16(script[1])<<8|uint16(script[2]), script[3])
			script = script[4:]
		default:
			f.Pass(handle)
			relater.EndPass(0)
			script = script[1:]
		}
	}
	f.Finish(handle)
	f.Counts()
	fates, total := relater.Finish().Fates, 0
	for _, n := range fates {
		total += n
	}
	if total != ranges || fates[relate.Sent] != sent {
		t.Errorf("%d ranges met the fates %v, and %d were sent", ranges, fates, sent)
	}
	p := recording.Profile(f.Now())
	for i, r := range p.Ranges {
		if int(r.Parent) >= i || r.End < r.Start {
			t.Fatalf("range %d is %+v", i, r)
		}
	}
	if err := errors.Join(summary.Write(io.Discard, p, summary.Options{Tree: true}), timeline.Write(io.Discard, p)); err != nil {
		t.Error(err)
	}
}

// randomScript is mostly well formed, so that its faults are met deep in a stack.
func randomScript(r *rand.Rand) (script []byte) {
	depths := [2]int{-1, -1}
	for id := range uint64(200) {
		index, at := r.IntN(2), r.Uint64N(10)
		depth, span := &depths[index], testtool.Pick(r, "", "", fmt.Sprintf("%032x%016x%016x%c%c", 1+r.IntN(2), r.IntN(4), r.IntN(4), r.IntN(2), r.IntN(2)))
		name := testtool.Pick(r, "", "a", "kept", "\xff", fmt.Sprintf("traceparent=00-%032x-%016x-00", 1, 1))
		var record []byte
		switch choice := r.IntN(100); {
		case *depth < 0 || choice < 2:
			record, *depth = thread(id), 0
		case choice < 4:
			script = append(script, 2, byte(r.Uint32()), byte(r.Uint32()), byte(r.Uint32()))
		case choice < 14:
			script = append(script, 3)
		case choice < 44 && *depth > 0:
			record = ring.Encode(ring.Pop, max(r.IntN(*depth), r.IntN(*depth)), at, 0, "", "")
			*depth--
		case choice < 74:
			record = ring.Encode(ring.Push, *depth, at, 0, span, name)
			*depth++
		default:
			record = ring.Encode(testtool.Pick(r, ring.Start, ring.Mark, ring.Metadata), 0, at, 1+id, span, name)
		}
		if record != nil && r.IntN(4) == 0 {
			record[1] |= ring.IsRegion
		}
		if record != nil && r.IntN(100) == 0 {
			record[r.IntN(len(record))] = byte(r.Uint32())
		}
		script = append(append(script, byte(index), byte(len(record))), record...)
	}
	return script
}

func TestAnyMemoryCanBeRead(t *testing.T) {
	testtool.Check(t, 200, func(r *rand.Rand) { readAnything(t, randomScript(r)) })
}

func FuzzReader(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(randomScript(rand.New(rand.NewPCG(seed, 0)))[:200<<(seed/2)])
	}
	f.Fuzz(readAnything)
}
