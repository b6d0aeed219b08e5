package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/child"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/relate"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/shim"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/base/setting"
)

const (
	nvtxVar = "NVTX_INJECTION64_PATH"
	ittVar  = "INTEL_LIBITTNOTIFY64"
	// shimVar tells a worker where rangebridge_enter and rangebridge_leave are.
	shimVar = "RANGEBRIDGE_SHIM"
)

// pollInterval is the longest that a record waits in its ring.
const pollInterval = 50 * time.Millisecond

func (f *runFlags) run(ctx context.Context, c *console, args []string) error {
	// Unlike a report, this heap is small objects that come and go, so it is collected less often.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(100)
		ballast = make([]byte, 16<<20)
		runtime.GC() // or the larger ballast before it would let as much garbage gather
	}
	status, err := f.runChild(ctx, c, args)
	if startErr := new(child.StartError); errors.As(err, &startErr) {
		c.warn(err.Error())
		status, err = startErr.Status(), nil
	}
	if err != nil {
		return err
	}
	status.Raise()
	return exitError(status.Code)
}

// runChild fails only before the command has started.
func (f *runFlags) runChild(ctx context.Context, c *console, args []string) (status child.Status, err error) {
	if err := refuseSecondTool(); err != nil {
		return status, err
	}
	path, err := child.Find(args[0])
	if err != nil {
		return status, err
	}
	library, removeLibrary, err := shim.Find(ctx, f.shim)
	if err != nil {
		return status, err
	}
	defer removeLibrary()
	memory, err := ring.Create(f.geometry)
	if err != nil {
		return status, fmt.Errorf("%w (see --ring-size and --max-threads)", err)
	}
	defer memory.Close()
	out, err := f.openOutput(c, filepath.Base(args[0]))
	if err != nil {
		return status, err
	}
	defer out.close()
	config := f.relateConfig(c, memory, out)
	if ctx.Err() != nil {
		return status, errors.New("interrupted before the command started")
	}
	process, err := child.Start(path, args, childEnv(library, memory.Address))
	if err != nil {
		return status, err
	}

	relater := relate.New(config)
	readUntil(process.Ended, memory, relater, func() {
		config.Epoch.Update()
		out.tick()
	})
	report := runReport{flags: f, library: library, where: out.where}
	report.running = memory.Finish(relater.Handle)
	report.counts, report.rings = relater.Finish(), memory.Counts()
	if config.Recording != nil {
		report.writeProfile(c, config.Recording, memory.Now())
	}
	report.delivery = out.finish(process.Interrupted)
	report.print(c)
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
	if os.Getenv(ring.AddressVar) != "" && os.Getenv(nvtxVar) != "" {
		return errors.New("this is already under \"rangebridge run\", which takes the ranges of every descendant; run the command as it is")
	}
	for _, name := range []string{nvtxVar, ittVar} {
		if library := setting.Get(name); library != "" {
			return fmt.Errorf("a tool such as Nsight or VTune is already attached (%s is %.200q), and a program can have only one\n"+
				"record with Nsight and then use \"rangebridge import\", or unset the variable", name, library)
		}
	}
	return nil
}

func childEnv(library, address string) []string {
	ours := map[string]string{nvtxVar: library, ittVar: library, shimVar: library, ring.AddressVar: address}
	// oneDNN repeats each task on its worker threads, where it would start a trace of its own.
	if os.Getenv("ONEDNN_ITT_TASK_LEVEL") == "" && os.Getenv("DNNL_ITT_TASK_LEVEL") == "" {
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

// relateConfig reads SOT_KEEP and TRACEPARENT, and warns of what it cannot use.
func (f *runFlags) relateConfig(c *console, memory *ring.Memory, out *runOutput) relate.Config {
	config := relate.Config{
		MinDuration: f.minDuration, MaxSpans: f.maxSpans, Domains: relate.NewDomainFilter(f.domains, f.excluded),
		Sampler: out.sampler, Epoch: ring.NewEpoch(memory.Now),
	}
	if out.outbox != nil {
		config.Send = out.outbox.Add
	}
	if f.profile != "" {
		config.Recording = relate.NewRecording(memory.Now())
	}
	var err error
	config.Rules, err = keep.ParseRules(setting.Get(keep.EnvVar))
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			c.warn(keep.EnvVar + ": " + line)
		}
	}
	header := setting.Get("TRACEPARENT")
	config.Parent, _ = payload.ParseTraceparent(payload.TraceparentPrefix + header)
	if header != "" && !config.Parent.Valid() {
		c.warn(fmt.Sprintf("TRACEPARENT=%.80q is not of the form 00-TRACE-SPAN-FLAGS; ranges with no parent will start traces", header))
	}
	return config
}
