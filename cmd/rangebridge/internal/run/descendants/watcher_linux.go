package descendants

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/shim"
)

const (
	// maxWarnings caps the lines about processes that run, and those about processes that are left.
	maxWarnings = 10
	// lastMoment is how long descendants may take to follow the command.
	lastMoment = 200 * time.Millisecond
	// Looks are frequent at first, when a command sets itself up. They slow down for a large family.
	shortestPause, longestPause, pausePerThread = 2 * time.Millisecond, 500 * time.Millisecond, 4 * time.Millisecond
)

// Watcher looks at a command's descendants now and then, and hears the shim's complaints.
type Watcher struct {
	memory  *ring.Memory
	library string
	warn    func(string)
	// complaints is nil if there can be none.
	complaints *ring.Complaints

	// known holds the descendants by id. A daemon stays there after its parent has ended.
	known map[int]process
	// warned holds each pair of a name and a reason that has had its line.
	warned map[[2]string]bool
	done   chan struct{}
}

// New must be called before the command starts. warn may be called from another goroutine.
func New(memory *ring.Memory, library string, warn func(string)) *Watcher {
	w := &Watcher{memory: memory, library: library, warn: warn, known: map[int]process{}, warned: map[[2]string]bool{}, done: make(chan struct{})}
	w.complaints, _ = memory.Listen() // a sandbox may allow no socket
	return w
}

// Watch returns when ended is closed.
func (w *Watcher) Watch(command int, ended <-chan struct{}) {
	defer close(w.done)
	for began := time.Now(); ; {
		threads := w.look(command)
		w.hear()
		pause := max(min(max(time.Since(began)/8, shortestPause), longestPause), time.Duration(threads-1)*pausePerThread)
		select {
		case <-ended:
			return
		case <-time.After(pause):
		}
	}
}

// Finish waits for Watch, and a moment for the descendants that are ending. It names those that
// outlive the command, and returns how many there are. So call it before the rings' last reading.
func (w *Watcher) Finish() int {
	<-w.done
	left := w.remaining()
	for deadline := time.Now().Add(lastMoment); len(left) > 0 && time.Now().Before(deadline); left = w.remaining() {
		time.Sleep(lastMoment / 8)
	}
	w.hear()
	if w.complaints != nil {
		w.complaints.Close()
	}
	for _, p := range left[:min(len(left), maxWarnings)] {
		w.warn(fmt.Sprintf("%v outlives the command, so its ranges from now on go nowhere; keep it in the foreground", p))
	}
	if len(left) > maxWarnings {
		w.warn(fmt.Sprintf("so do %d more processes", len(left)-maxWarnings))
	}
	return len(left)
}

// remaining lists the processes more than once, since a daemon may fork and exit meanwhile.
func (w *Watcher) remaining() (left []process) {
	const listings = 3
	seen := map[int]bool{os.Getpid(): true}
	for range listings {
		for _, id := range numbered("/proc") {
			if !seen[id] && w.isDescendant(id) {
				if p, alive := lookUp(id); alive {
					left = append(left, p)
				}
			}
			seen[id] = true
		}
	}
	return left
}

// isDescendant also knows a daemon that was never seen, by what it has inherited.
func (w *Watcher) isDescendant(id int) bool {
	if before, ok := w.known[id]; ok {
		now, _ := lookUp(id)
		return now.began == before.began
	}
	if w.memory.IsOpenIn(id) {
		return true
	}
	variables, _, _ := variablesOf(id)
	return slices.Contains(variables, ring.AddressVar+"="+w.memory.Address)
}

// look checks each descendant that is new or has changed, and returns how many threads they have.
func (w *Watcher) look(command int) (threads int) {
	// The /proc of another namespace has other ids.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return 0
	}
	before := w.known
	w.known = map[int]process{}
	for queue := append(slices.Collect(maps.Keys(before)), command); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if _, seen := w.known[id]; seen {
			continue
		}
		p, alive := lookUp(id)
		if old, was := before[id]; !alive || was && old.began != p.began {
			continue
		}
		if p != before[id] && p.program != "" {
			reason := w.obstacle(p)
			if again, _ := lookUp(id); again != p {
				p.program = "" // it changed meanwhile, so the next look decides
			} else if reason != "" {
				w.report(p, reason)
			}
		}
		children, n := childrenOf(id)
		w.known[id], queue, threads = p, append(queue, children...), threads+n
	}
	return threads
}

// obstacle returns why a process cannot load the shim, or "".
func (w *Watcher) obstacle(p process) (reason string) {
	variables, intact, err := variablesOf(p.id)
	has := func(name string) bool { return slices.Contains(variables, name+"="+w.library) }
	switch otherUser := p.user != os.Geteuid(); {
	case intact && !has(shim.NVTXVar) && !has(shim.ITTVar):
		reason = fmt.Sprintf("was started without run's %s and %s, as by env -i or sudo; pass those on, with %s", shim.NVTXVar, shim.ITTVar, ring.AddressVar)
	case otherUser && p.user != 0 && !shim.IsPublic(w.library):
		reason = fmt.Sprintf("runs as user %d, and not every user can read %q; give --shim a file that it can read", p.user, w.library)
	case otherUser && errors.Is(err, fs.ErrPermission):
		reason = fmt.Sprintf("runs as user %d, as by sudo, which clears %s and %s unless it is told to keep them", p.user, shim.NVTXVar, shim.ITTVar)
	default:
		return ""
	}
	if mapped, _ := read(p.id, "maps"); bytes.Contains(mapped, []byte(w.library)) {
		return ""
	}
	return "may be losing ranges: it " + reason
}

// hear reports the processes that complained. It does not hand the memory to one that cannot open it:
// that may be another user's, and could then write into a privileged process's rings.
func (w *Watcher) hear() {
	if w.complaints == nil {
		return
	}
	for c := range w.complaints.Waiting {
		reason := fmt.Sprintf("cannot open the shared memory (%v); leave descriptor %d open when it changes user", c.Err, w.memory.Descriptor())
		if c.Opened {
			reason = fmt.Sprintf("cannot map shared memory (%v); raise its ulimit -v, or under mlockall its ulimit -l", c.Err)
		}
		w.report(process{id: c.Process, name: c.Name}, "is losing ranges: it "+reason)
	}
}

func (w *Watcher) report(p process, what string) {
	key := [2]string{p.name, what}
	if w.warned[key] || len(w.warned) > maxWarnings {
		return
	}
	if w.warned[key] = true; len(w.warned) > maxWarnings {
		w.warn("so may other processes, which are not named")
	} else {
		w.warn(fmt.Sprintf("%v %s", p, what))
	}
}
