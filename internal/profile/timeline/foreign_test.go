package timeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/profile"
	"github.com/rangebridge/rangebridge/internal/profile/timeline"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// outline gives each range's path and times in nanoseconds, and then each mark's and each kernel's range.
func outline(p *profile.Profile) string {
	paths, parts := map[int32]string{}, []string{}
	for i, r := range p.Ranges {
		paths[int32(i)] = strings.TrimPrefix(paths[r.Parent]+"/"+r.Name, "/")
		parts = append(parts, fmt.Sprintf("%s:%d-%d%s", paths[int32(i)], r.Start, r.End, map[bool]string{true: "…"}[r.Clipped]))
	}
	for _, m := range p.Marks {
		parts = append(parts, m.Name+"@"+paths[m.Range])
	}
	for _, w := range p.Device {
		parts = append(parts, w.Name+"<"+paths[w.Launch])
	}
	return strings.Join(parts, " ")
}

func TestAnyProgramsSlicesAreNestedByThread(t *testing.T) {
	for what, c := range map[string]struct{ events, want string }{
		"children first, as ONNX Runtime writes": {
			`{"ph":"X","name":"b","ts":5,"dur":1},{"ph":"X","name":"c","ts":6,"dur":1},{"ph":"X","name":"a","ts":5,"dur":2},{"ph":"X","name":"d","ts":7,"dur":1}`,
			"a:0-2000 a/b:0-1000 a/c:1000-2000 d:2000-3000",
		},
		"threads and processes, by number or name": {
			`{"ph":"X","name":"a","pid":1,"tid":"x","ts":0,"dur":9},{"ph":"X","name":"b","pid":"p","tid":"x","ts":1,"dur":1},{"ph":"X","name":"c","pid":"1","tid":"x","ts":"2","dur":"1"}`,
			"a:0-9000 b:1000-2000 a/c:2000-3000",
		},
		"an end that was rounded up, and a true overlap": {
			`{"ph":"X","name":"a","ts":0,"dur":9},{"ph":"X","name":"b","ts":1,"dur":9},{"ph":"X","name":"c","ts":5,"dur":9}`,
			"a:0-9000 a/b:1000-10000 c:5000-14000",
		},
		"begins and ends": {
			`{"ph":"E","ts":0},{"ph":"B","name":"a","ts":1},{"ph":"B","name":"b","ts":2},{"ph":"i","name":"m","ts":3},{"ph":"E","ts":4},{"ph":"I","name":"n","ts":6}`,
			"a:0-5000… a/b:1000-3000 m@a/b n@a",
		},
		"no name": {`{"ph":"X","ts":0,"dur":1}`, "(unnamed):0-1000"},
		"asynchronous": {
			`{"ph":"b","name":"a","id":"0x1","tid":1,"ts":0},{"ph":"b","name":"b","id":2,"tid":1,"ts":1},{"ph":"e","name":"a","id":"0x1","tid":2,"ts":5},{"ph":"e","name":"b","id":2,"ts":2}`,
			"a:0-5000 b:1000-2000",
		},
		"nanoseconds at the time of day": {
			`{"ph":"X","name":"a","ts":1712195495519689.001,"dur":1e-2},{"ph":"X","name":"b","ts":1712195495519689.004,"dur":0.002}`, "a:0-10 a/b:3-5",
		},
		"args like ours, of other types": {
			`{"ph":"X","name":"a","ts":-2,"dur":1,"args":{"parent":"x","span_id":"y","name":[]}},{"ph":"X","name":"b","ts":0,"dur":1,"args":[1]},{"ph":"X","name":"untimed"}`,
			"a:0-1000 b:2000-3000",
		},
	} {
		for _, text := range []string{"[" + c.events + "]", "[" + c.events + ",\n", `{"traceEvents":[` + c.events + `],"otherData":{"version":"9"}}`} {
			testtool.Want(t, what, outline(read(t, text)), c.want)
			testtool.Want(t, what+", with details", outline(testtool.Must(timeline.ReadDetails(strings.NewReader(text)))), c.want)
		}
	}
}

const training = `{"traceEvents":[
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":7,"tid":7,"ts":10,"dur":5,"args":{"Input Dims":[[2, 3]],"External id":9007199254740993}},
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#4","pid":7,"tid":7,"ts":0,"dur":50},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":3,"ts":60,"dur":20,"args":{"correlation":1,"stream":3}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":7,"tid":7,"ts":10,"dur":2,"args":{"correlation":1}},
{"ph":"X","cat":"gpu_memcpy","name":"copy","pid":0,"tid":3,"ts":1,"dur":2,"args":{"correlation":99,"stream":3}},
{"ph":"X","cat":"gpu_user_annotation","name":"ProfilerStep#4","pid":0,"tid":3,"ts":60,"dur":20},
{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","tid":"PyTorch Profiler","ts":0,"dur":90},
{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Traces","tid":"PyTorch Profiler","ts":0,"dur":90},
{"ph":"M","name":"process_name","pid":7,"args":{"name":"python"}},{"ph":"M","name":"thread_name","pid":7,"tid":7,"args":{"name":"main"}}
],"baseTimeNanoseconds":1772373900000000000}`

func TestPyTorchsKernelsGoToTheOperatorsThatLaunchedThem(t *testing.T) {
	p := testtool.Must(timeline.ReadDetails(strings.NewReader(training)))
	testtool.Want(t, "outline", strings.ReplaceAll(outline(p), "ProfilerStep#4", "step"),
		"step:0-50000 step/aten::mm:10000-15000 step/aten::mm/cudaLaunchKernel:10000-12000 gemm<step/aten::mm copy<")
	testtool.Want(t, "steps", p.Steps, []profile.Step{{Number: 4, End: 50 * time.Microsecond}})
	testtool.Want(t, "the window", fmt.Sprint(p.Began.UTC(), p.Length), "2026-03-01 14:05:00 +0000 UTC 90µs")
	testtool.Want(t, "notes", p.Notes, []string{"Kernels and copies whose launch is not known, which count under no range: 1."})
	op := p.Ranges[1]
	testtool.Want(t, "details", fmt.Sprint(op.Service, " ", op.Track, op.Detail.All()), "python main[{External id 9007199254740993} {Input Dims [[2,3]]}]")
}

func TestAKernelThatEitherOfTwoProcessesMayHaveLaunchedGoesToNeither(t *testing.T) {
	other := `{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":8,"tid":8,"ts":11,"dur":2,"args":{"correlation":1}},`
	testtool.WantIn(t, outline(read(t, strings.Replace(training, "\n", other, 1))), " gemm< ")
}
