package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/child"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/descendants"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/shim"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

// pollInterval is the longest that a record waits in its ring.
const pollInterval = 50 * time.Millisecond

// Run runs a command to its end, and returns its exit status. If a signal ended the command, Run may
// end this process by the same. It fails only before the command has started.
func Run(ctx context.Context, o *Options, c *Console, args []string) (int, error) {
	status, err := o.runChild(ctx, c, args)
	if startErr := new(child.StartError); errors.As(err, &startErr) {
		c.Warn(err.Error())
		status, err = startErr.Status(), nil
	}
	if err != nil {
		return 0, err
	}
	status.Raise()
	return status.Code, nil
}

func (o *Options) runChild(ctx context.Context, c *Console, args []string) (status child.Status, err error) {
	if err := refuseSecondTool(); err != nil {
		return status, err
	}
	path, err := child.Find(args[0])
	if err != nil {
		return status, err
	}
	library, removeLibrary, err := shim.Find(ctx, o.Shim)
	if err != nil {
		return status, err
	}
	defer removeLibrary()
	memory, err := ring.Create(o.Geometry)
	if err != nil {
		return status, fmt.Errorf("%w (see --ring-size and --max-threads)", err)
	}
	defer memory.Close()
	if memory.Rings() < o.Geometry.Rings {
		c.Warn(fmt.Sprintf("ulimit -f leaves room for the rings of only %d threads, and for shorter bursts", memory.Rings()))
	}
	out, err := o.openOutput(c, filepath.Base(args[0]))
	if err != nil {
		return status, err
	}
	defer out.close()
	config := o.relateConfig(c, memory, out)
	if ctx.Err() != nil {
		return status, errors.New("interrupted before the command started")
	}
	watcher := descendants.New(memory, library, c.Warn)
	process, err := child.Start(path, args, childEnv(library, memory.Address), memory.Descriptor())
	if err != nil {
		return status, err
	}

	if !slices.ContainsFunc(out.destinations, func(d *destination) bool { return d.where == standardOutput }) {
		child.Release(syscall.Stdout)
	}
	go watcher.Watch(process.ID, process.Ended)
	for _, d := range out.destinations {
		// A ring holds a range in a tenth of the room, so a burst waits there.
		d.queue.MayWait = func() bool { return process.Interrupted.Err() == nil && memory.HasSlack() }
	}
	relater := relate.New(config)
	readUntil(process.Ended, memory, relater, func() {
		config.Epoch.Update()
		out.tick()
	})
	closing := report{flags: o, library: library, destinations: out.destinations}
	named := watcher.Finish()
	if running := memory.Finish(relater.Handle); named == 0 {
		closing.running = running
	}
	closing.counts, closing.rings = relater.Finish(), memory.Counts()
	if config.Recording != nil {
		closing.writeProfile(c, config.Recording, memory.Now())
	}
	out.finish(process.Interrupted)
	closing.print(c)
	return process.Status, nil
}

// readUntil reads the rings until ended is closed, and calls afterPass after each pass.
func readUntil(ended <-chan struct{}, memory *ring.Memory, relater *relate.Relater, afterPass func()) {
	woken := make(chan struct{})
	go func() {
		defer close(woken)
		<-ended
		memory.Wake()
	}()
	for handle := relater.Handle; ; {
		began := memory.Now()
		busy := memory.Pass(handle)
		relater.EndPass(began)
		afterPass()
		select {
		case <-woken:
			return
		default:
		}
		if !busy {
			memory.Sleep(pollInterval)
		}
	}
}

// refuseSecondTool fails if a tool is attached, since a process can have only one.
func refuseSecondTool() error {
	if os.Getenv(ring.AddressVar) != "" && os.Getenv(shim.NVTXVar) != "" {
		return errors.New("this is already under \"rangebridge run\", which takes the ranges of every descendant; run the command as it is")
	}
	for _, name := range []string{shim.NVTXVar, shim.ITTVar} {
		if library := setting.Get(name); library != "" {
			return fmt.Errorf("a tool such as Nsight or VTune is already attached (%s is %.200q), and a program can have only one\n"+
				"record with Nsight and then use \"rangebridge import\", or unset the variable", name, library)
		}
	}
	return nil
}

func childEnv(library, address string) []string {
	ours := map[string]string{shim.NVTXVar: library, shim.ITTVar: library, shim.WorkerVar: library, ring.AddressVar: address}
	if oneDNNLevel() == "" {
		ours["ONEDNN_ITT_TASK_LEVEL"] = "1"
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return ours[name] != ""
	})
	for name, value := range ours {
		env = append(env, name+"="+value)
	}
	return env
}

// relateConfig reads SOT_KEEP, TRACEPARENT and TRACESTATE, and warns of what it cannot use.
func (o *Options) relateConfig(c *Console, memory *ring.Memory, out *output) relate.Config {
	config := relate.Config{
		MinDuration: o.MinDuration, MaxSpans: o.MaxSpans, Domains: relate.NewDomainFilter(o.Domains, o.Excluded),
		Sampler: out.sampler, Epoch: ring.NewEpoch(memory.Now), DisclaimedAt: memory.DisclaimedAt, OneDNNRepeats: oneDNNLevel() == "2",
	}
	if len(out.destinations) > 0 {
		config.Send = out.send
	}
	if o.Profile != "" {
		config.Recording = relate.NewRecording(memory.Now())
	}
	var err error
	config.Rules, err = keep.ParseRules(setting.Get(keep.EnvVar))
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			c.Warn(keep.EnvVar + ": " + line)
		}
	}
	config.Parent = readCaller(c)
	config.Parent.At = memory.Now()
	return config
}

func readCaller(c *Console) (caller relate.Caller) {
	header, state := setting.Get("TRACEPARENT"), setting.Get("TRACESTATE")
	if header == "" {
		return caller
	}
	var ok bool
	if caller.IDs, caller.Flags, ok = payload.ParseHeader(header); !ok {
		c.Warn(fmt.Sprintf("TRACEPARENT=%.80q is not of the form 00-TRACE-SPAN-FLAGS; ranges with no parent will start traces", header))
		return caller
	}
	var err error
	if caller.State, err = trace.ParseTraceState(state); err != nil {
		c.Warn(fmt.Sprintf("TRACESTATE=%.80q is not a list of KEY=VALUE, so it is not passed on (%v)", state, err))
	}
	return caller
}

// oneDNNLevel returns the user's choice of oneDNN's tasks, or "". At 2 it repeats each on its worker threads.
func oneDNNLevel() string {
	return cmp.Or(os.Getenv("ONEDNN_ITT_TASK_LEVEL"), os.Getenv("DNNL_ITT_TASK_LEVEL"))
}
