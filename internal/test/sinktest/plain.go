package sinktest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/osthread"
	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// Native describes a native package: its plain API, and its recording tool.
type Native struct {
	EnvVar string
	Attach func(variants ...string) testtool.Option
	Log    func(*testtool.Result) *testtool.Log
	// Broken maps each unusable variant of the tool to what Err must say of it.
	Broken map[string]string

	Available, Attached func() bool
	Err                 func() error
	RangePush           func(string) int
	RangePop            func() int
	Range               func(string, ...any) func()
	Mark, NameThread    func(string)
	Counter             func(string, int64)
	Flush               func()
}

// Recorder returns the [Record] for one variant of the tool.
func (n *Native) Recorder(opts ...testtool.Option) Record {
	return func(t *testing.T, script func()) *testtool.Log {
		return n.Log(testtool.Run(t, func() { script(); n.Flush() }, opts...))
	}
}

// RunPlain checks the plain API.
func (n *Native) RunPlain(t *testing.T) {
	for name, check := range map[string]func(*testing.T){
		"depths": n.depths, "spares guards": n.sparesGuards, "range": n.scoped, "past the depth cap": n.pastDepthCap,
		"no pin left": n.noPin, "instants": n.instants, "absent": n.absent, "bad tool": n.badTool, "flush": n.flush,
	} {
		t.Run(name, check)
	}
}

func wantDepths(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("depths are %v, want %v", got, want)
	}
}

func (n *Native) depths(t *testing.T) {
	n.Recorder(n.Attach())(t, func() {
		if !n.Available() || !n.Attached() || n.Err() != nil {
			t.Errorf("Available %v, Attached %v, Err %v", n.Available(), n.Attached(), n.Err())
		}
		wantDepths(t, []int{n.RangePop(), n.RangePush("a"), n.RangePush("b"), n.RangePop(), n.RangePop(), n.RangePop()},
			-1, 0, 1, 1, 0, -1)
	}).WantOutline(t, "a a/b")
}

func (n *Native) sparesGuards(t *testing.T) {
	n.Recorder(n.Attach())(t, func() {
		guard := begin(pinned, "guard", some)
		wantDepths(t, []int{n.RangePop(), n.RangePush("a"), n.RangePop(), n.RangePop(), n.RangePush("b"), n.RangePop()},
			-1, 0, 0, -1, 0, 0)
		guard.End()
	}).WantOutline(t, "guard guard/a guard/b")
}

func (n *Native) scoped(t *testing.T) {
	n.Recorder(n.Attach())(t, func() {
		func() {
			defer func() { _ = recover() }()
			defer n.Range("step-%d", 7)()
			defer n.Range("100%")()
			panic("inside")
		}()
		end := n.Range("twice")
		end()
		end()
	}).WantOutline(t, "step-7 step-7/100% twice")
}

func (n *Native) pastDepthCap(t *testing.T) {
	log := n.Recorder(n.Attach())(t, func() {
		for range osthread.MaxDepth {
			n.RangePush("deep")
		}
		wantDepths(t, []int{n.RangePush("refused"), n.RangePop(), n.RangePop()}, -1, -1, osthread.MaxDepth-1)
		for n.RangePop() >= 0 {
			continue
		}
	})
	log.WantBalanced(t)
	if got := len(log.Ranges()); got != osthread.MaxDepth {
		t.Errorf("%d ranges, want %d", got, osthread.MaxDepth)
	}
}

func (n *Native) noPin(t *testing.T) {
	n.Recorder(n.Attach(), testtool.Env("SOT_MAX_PINNED=0"))(t, func() {
		wantDepths(t, []int{n.RangePush("lost"), n.RangePop()}, -1, -1)
		n.Range("kept")()
	}).WantOutline(t, "~kept")
}

func (n *Native) instants(t *testing.T) {
	log := n.Recorder(n.Attach())(t, func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		n.NameThread("loader\xff")
		n.Mark("here")
		n.Counter("depth", 3)
	})
	named := log.Calls("thread")
	if len(named) != 1 || named[0].Name != "loader\uFFFD" || int(named[0].ID) != log.One(t, "here").Thread {
		t.Errorf("thread names are %+v", named)
	}
	wantFields(t, log.One(t, "depth"), map[string]string{"value": "3"})
}

type mustNotFormat struct{ t *testing.T }

func (m mustNotFormat) String() string {
	m.t.Error("a message was formatted for nobody")
	return ""
}

func (n *Native) wantInert(t *testing.T) {
	wantDepths(t, []int{n.RangePush("a"), n.RangePop()}, -1, -1)
	n.Range("%v", mustNotFormat{t})()
	n.Mark("m")
	n.Counter("c", 1)
	n.NameThread("t")
	n.Flush()
	if n.Attached() {
		t.Error("Attached is true")
	}
}

func (n *Native) absent(t *testing.T) {
	testtool.Run(t, func() {
		n.wantInert(t)
		want := engine.ErrNotBuilt
		if osthread.Self() != 0 {
			want = engine.ErrNotAttached
		}
		if !errors.Is(n.Err(), want) || n.Available() == errors.Is(want, engine.ErrNotBuilt) {
			t.Errorf("Err is %v and Available %v, want %v", n.Err(), n.Available(), want)
		}
	}).WantWarnings(t)
}

func (n *Native) badTool(t *testing.T) {
	testtool.NeedNative(t)
	try := func(name, want string, opt testtool.Option) {
		t.Run(name, func(t *testing.T) {
			r := testtool.Run(t, func() {
				n.wantInert(t)
				if err := n.Err(); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("Err is %v, want it to say %q", err, want)
				}
			}, opt)
			r.WantWarnings(t, n.EnvVar)
		})
	}
	try("missing", "No such file", testtool.Env(n.EnvVar+"=/no/such/tool.so"))
	try("not a library", "cannot load", testtool.Env(n.EnvVar+"="+filepath.Join(testtool.Root(), "go.mod")))
	try("another library", "it is not an", testtool.Env(n.EnvVar+"=libm.so.6"))
	for variant, want := range n.Broken {
		try(variant, want, n.Attach(variant))
	}
}

func (n *Native) flush(t *testing.T) {
	n.Log(testtool.Run(t, func() {
		n.Range("pinned")()
		begin(loose, "loose", some).End()
		n.Flush()
		os.Exit(0)
	}, n.Attach(), testtool.ExitCode(0))).WantOutline(t, "pinned ~loose")
}
