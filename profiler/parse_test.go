package profiler_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
	"github.com/rangebridge/rangebridge/profiler"
)

const commonest = "batch_range=[10,20];state=GPU;tracer_option=Default;profile_path=model.profile"

func TestParseOptions(t *testing.T) {
	type options = profiler.Options
	wild := func(o *options) { o.State, o.ProfilePath = profiler.GPU, "model.profile" }
	for text, change := range map[string]func(*options){
		"": nil, " None ": nil, ";;": nil, "state=None;batch_range=none;profile_path=": nil,
		commonest: wild, `"` + commonest + `"`: wild, "'" + commonest + ";'\r\n": wild,
		" Batch_Range = [ 10 , 20 ] ; STATE = gpu ; tracer_option=DEFAULT; profile_path = 'model.profile' ;": wild,

		"batch_range=(0,1)":               func(o *options) { o.BatchRange, o.Every = [2]int{0, 1}, 1 },
		"profile_path=/My Runs/lr=0.1/P":  func(o *options) { o.ProfilePath = "/My Runs/lr=0.1/P" },
		"sorted_key=Ave;sorted_key=calls": func(o *options) { o.SortedKey = profiler.ByCalls },
		"tracer_option=allopdetail":       func(o *options) { o.TracerOption = profiler.AllOpDetail },
		"exit_on_finished=False":          func(o *options) { o.ExitOnFinished = false },
		"timer_only=T;record_shapes=YES":  func(o *options) { o.TimerOnly, o.RecordShapes = true, true },
		"repeat=3;every=10":               func(o *options) { o.Repeat, o.Every = 3, 10 },
		"repeat=0":                        func(o *options) { o.Repeat = profiler.Forever },
		"every=100;exit_on_finished=1":    func(o *options) { o.Repeat, o.Every = profiler.Forever, 100 },
	} {
		want := options{
			BatchRange: [2]int{10, 20}, State: profiler.All, SortedKey: profiler.ByTotal, TracerOption: profiler.DefaultDetail,
			ProfilePath: filepath.Join(os.TempDir(), "profile"), ExitOnFinished: true, Repeat: 1, Every: 20,
		}
		if change != nil {
			change(&want)
		}
		if got, err := profiler.ParseOptions(text); err != nil || got != want {
			t.Errorf("%q gives\n%+v, %v, want\n%+v", text, got, err, want)
		}
	}
}

func TestBadValuesAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"batch_range=[20,10]": "0 <= a < b", "batch_range=[0,0]": "0 <= a < b", "batch_range=[-1,5]": "0 <= a < b",
		"batch_range=[10]": "two step numbers", "batch_range=[1,2,3]": "two step numbers", "batch_range=[1,99999999999]": "two step numbers",
		"state=TPU": "CPU, GPU, All", "sorted_key=avg": "ave", "tracer_option=All": "AllOpDetail", "timer_only=ture": "yes, true",
		"repeat=-2": "0 or more", "every=5": "lasts 10 steps", "every=0": "1 or more", "profile_path=a\x00": "NUL", "timer_only": "key=value",
	} {
		_, err := profiler.ParseOptions(text)
		key, _, _ := strings.Cut(text, "=")
		testtool.WantIn(t, fmt.Sprint(err), key, want)
	}
}

func TestUnknownKeyWarns(t *testing.T) {
	res := testtool.Run(t, func() {
		if o := testtool.Must(profiler.ParseOptions("batch_rang=[1,2];state=CPU")); o.State != profiler.CPU || o.BatchRange[0] != 10 {
			t.Errorf("options are %+v", o)
		}
	})
	res.WantWarnings(t, `"batch_rang"; the options are batch_range, every,`)
}

func FuzzParseOptions(f *testing.F) {
	for _, seed := range []string{commonest, "'repeat=2;every=30;'", "batch_range=(1,2\nstate='cpu'", "=;\"", "profile_path=\"'\""} {
		f.Add(seed)
	}
	log.SetOutput(io.Discard) // unknown keys
	defer log.SetOutput(os.Stderr)
	f.Fuzz(func(t *testing.T, text string) {
		o, err := profiler.ParseOptions(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Errorf("the error holds a control character: %q", err)
			}
			return
		}
		if a, b := o.BatchRange[0], o.BatchRange[1]; a < 0 || a >= b || o.Every < b-a || o.Repeat == 0 || o.ProfilePath == "" {
			t.Fatalf("%q gives %+v", text, o)
		}
		again, err := profiler.ParseOptions(fmt.Sprintf(
			`batch_range=[%d,%d];state=%s;sorted_key=%s;tracer_option=%s;exit_on_finished=%t;timer_only=%t;record_shapes=%t;repeat=%d;every=%d`,
			o.BatchRange[0], o.BatchRange[1], o.State, o.SortedKey, o.TracerOption, o.ExitOnFinished, o.TimerOnly, o.RecordShapes, max(0, o.Repeat), o.Every))
		if again.ProfilePath = o.ProfilePath; err != nil || again != o {
			t.Errorf("%q gives %+v, which reads back as %+v, %v", text, o, again, err)
		}
	})
}

func TestOtherSeparatorsAreErrors(t *testing.T) {
	for _, text := range []string{
		"profile_path=model.profile,batch_range=[2,5]", "profile_path=/runs/p, Batch-Range = [2,5]", "batch_range=[2,5],profile_path=/runs/p",
		"profile_path=p batch_range=[2,5]", "profile_path=p\tstate=CPU", "profile_path=p&state=CPU", "profile_path=p:state=CPU",
		"profile_path=p；state=CPU", "profile_path='p',state='CPU'", `profile_path=p,"state"=CPU`, "profile_path=,state=CPU",
		"unknown=1,state=CPU", "state=CPU;profile_path=p,repeat=2", "profile_path=/lr=1,every=5/p,state=CPU", "profile_path=p --state=CPU",
	} {
		_, err := profiler.ParseOptions(text)
		testtool.WantIn(t, fmt.Sprint(text, ": ", err), "semicolon", `";"`)
	}
}

func TestPathsMayHoldCommas(t *testing.T) {
	for value, want := range map[string]string{
		"a,b c": "a,b c", "lr=0.1,bs=32": "lr=0.1,bs=32", "/runs/lr=1,repeat=3/p": "/runs/lr=1,repeat=3/p", "/runs/state=a": "/runs/state=a",
		"p_every=3": "p_every=3", "p-every=3": "p-every=3", "'p,every=3'": "p,every=3",
		"run#3": "run#3", "run#": "run#", "'no #3'": "no #3", "'$p'": "$p", "Ann's/p": "Ann's/p", `C:\runs\`: `C:\runs\`,
	} {
		o, err := profiler.ParseOptions("profile_path=" + value)
		testtool.Want(t, "path and error", fmt.Sprint(o.ProfilePath, err), want+"<nil>")
	}
}

func TestOptionsAsPeopleTypeThem(t *testing.T) {
	for typed, clean := range map[string]string{
		"“state=CPU;profile_path=p”":                      "state=CPU;profile_path=p",
		"state=‘CPU’;profile_path=“my p”":                 "state=CPU;profile_path=my p",
		`"state="CPU";profile_path="p""`:                  "state=CPU;profile_path=p",
		"# was: state=GPU;timer_only=1\nstate=CPU":        "state=CPU",
		"state=CPU # or state=GPU;timer_only=1\nrepeat=2": "state=CPU;repeat=2",
		"profile_path=p; # timer_only=1;state=CPU":        "profile_path=p",
		"profile_path='p' # or q;state=CPU":               "profile_path=p",
		"state=None # the default":                        "",
		"batch_range=[1_000, 2 000];every=10,000":         "batch_range=[1000,2000];every=10000",
	} {
		got, err := profiler.ParseOptions(typed)
		testtool.Want(t, fmt.Sprint(typed, ": ", err), got, testtool.Must(profiler.ParseOptions(clean)))
	}
}

func TestAPathWithSomethingStrayIsRefused(t *testing.T) {
	for _, value := range []string{"out/p # the last run", "/runs/no #3/p", "Ann's/p # mine", "p,", `"p`, "p”", `p \`, "$HOME/p", "'p',"} {
		_, err := profiler.ParseOptions("profile_path=" + value + "\nstate=CPU")
		testtool.WantIn(t, fmt.Sprint(value, ": ", err), "may not be part of it")
	}
}

func TestAQuotedPathMayHoldASemicolon(t *testing.T) {
	for _, text := range []string{
		"repeat=2;profile_path='a;b'", `profile_path = "a;b" ; repeat=2`, "profile_path=“a;b”;repeat='2'",
		`"profile_path='a;b';repeat=2"`, "profile_path='a;b' # both\nrepeat=2",
	} {
		o, err := profiler.ParseOptions(text)
		testtool.Want(t, text, fmt.Sprintln(o.ProfilePath, o.Repeat, err), "a;b 2 <nil>\n")
	}
	_, err := profiler.ParseOptions("profile_path='a;state='CPU'")
	testtool.WantIn(t, fmt.Sprint(err), `profile_path is "'a"`)
}
