// Package site says what a goroutine's stack means to the user: why it waits, and at which of their lines.
package site

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/rangebridge/rangebridge/internal/base/keep/why"
	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

// maxKnown caps the stacks that are remembered. Naming one takes many times as long as a look.
const maxKnown = 1024

var (
	known struct {
		sync.Mutex
		sites map[uint64]*why.Site
	}
	seed = maphash.MakeSeed()
)

// Of returns nil for a sight that says nothing.
func Of(seen goroutine.Sight) *why.Site {
	switch seen.State {
	case goroutine.Unseen:
		return nil
	case goroutine.Running:
		return why.RunningSite
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	maphash.WriteComparable(&hash, seen.State)
	for _, pc := range seen.Stack {
		maphash.WriteComparable(&hash, pc)
	}
	known.Lock()
	defer known.Unlock()
	if site, found := known.sites[hash.Sum64()]; found {
		return site
	}
	if known.sites == nil || len(known.sites) == maxKnown {
		known.sites = map[uint64]*why.Site{}
	}
	stack := slices.Clone(seen.Stack)
	site := describe(seen.State, goroutine.Frames(stack), mainModule())
	if site != nil && site != why.RunningSite {
		site.Stack, site.StackTrace = stack, sync.OnceValue(func() string { return stackTrace(site.Cause, stack) })
	}
	known.sites[hash.Sum64()] = site
	return site
}

var mainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})

var causes = map[goroutine.Wait]why.Cause{
	goroutine.OnLock: why.Lock, goroutine.OnChannel: why.Channel, goroutine.OnOthers: why.Wait, goroutine.OnTimer: why.Sleep,
	goroutine.OnSocket: why.Network, goroutine.InSystem: why.Syscall, goroutine.InC: why.Native, goroutine.ForCollector: why.GC,
}

func describe(state goroutine.State, frames []goroutine.Frame, module string) *why.Site {
	wait := goroutine.WaitOf(state, frames)
	switch {
	case wait == goroutine.NoWait && state == goroutine.Runnable && goroutine.WasPreempted(frames):
		return why.RunningSite
	case wait == goroutine.NoWait:
		return nil
	}
	frames, inC := goroutine.CutCgo(frames)
	site := &why.Site{Cause: causes[wait], Call: callOf(frames)}
	if wait == goroutine.OnChannel || wait == goroutine.OnOthers {
		inClient := clientWait(frames)
		site.Cause, site.IsPool = cmp.Or(inClient, site.Cause), inClient == why.Wait
	}
	function := ""
	if f, found := usersFrame(frames, module); found && site.Cause != why.GC {
		_, function = split(f.Function)
		site.At = fmt.Sprintf("%s %s:%d", function, path.Base(f.File), f.Line)
	}
	site.Name = cmp.Or(inC, function, string(site.Cause))
	return site
}

// clients lists the libraries whose waits on a channel or a Cond stand for something else. The first match counts.
var clients = []struct {
	cause     why.Cause
	functions []string
}{
	// A pool that is dialling hands over the first connection to come free, so that is a wait for the pool too.
	{why.Wait, []string{
		"net/http.(*Transport).getConn", "database/sql.(*DB).conn", "google.golang.org/grpc.(*pickerWrapper).pick",
		"github.com/jackc/puddle", "golang.org/x/sync/semaphore.",
	}},
	{why.Network, []string{"net.", "net/http.", "net/http/", "golang.org/x/net/http2.", "google.golang.org/grpc/internal/transport."}},
}

// clientWait goes by the function that waits, so a user's code that a client calls is not taken for the client.
func clientWait(frames []goroutine.Frame) why.Cause {
	for _, f := range frames {
		if f.IsPlumbing() || strings.HasPrefix(f.Function, "sync.") {
			continue
		}
		for _, c := range clients {
			if f.IsAnyOf(c.functions) {
				return c.cause
			}
		}
		break
	}
	return ""
}

// usersFrame returns the innermost frame of the main module, or else outside the standard library.
func usersFrame(frames []goroutine.Frame, module string) (outside goroutine.Frame, found bool) {
	for _, f := range frames {
		pkg, _ := split(f.Function)
		if pkg == "main" || module != "" && strings.HasPrefix(strings.TrimSuffix(pkg, "_test")+"/", module+"/") {
			return f, true
		}
		if host, _, _ := strings.Cut(pkg, "/"); !found && strings.Contains(host, ".") {
			outside, found = f, true
		}
	}
	return outside, found
}

// split returns a function's package path, and its name with only the last element of that.
func split(function string) (pkg, short string) {
	folder, short := path.Split(function)
	last, rest, _ := strings.Cut(short, ".")
	if plain, err := url.PathUnescape(last); err == nil { // the linker escapes its dots
		last = plain
	}
	return folder + last, last + "." + rest
}

// stackTrace returns a stack as Go prints one: from below the runtime's own frames, with no arguments or addresses.
func stackTrace(cause why.Cause, stack []uintptr) string {
	var text strings.Builder
	frames := goroutine.Frames(stack)
	for cause != why.GC && len(frames) > 1 && frames[0].IsPlumbing() {
		frames = frames[1:]
	}
	for _, f := range frames {
		fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}
