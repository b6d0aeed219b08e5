package child

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalSet has bit s-1 for signal s.
type signalSet uint64

func (set signalSet) has(s unix.Signal) bool { return set>>(s-1)&1 != 0 }

// ignoredAtStart returns the signals that were ignored when this process began.
func ignoredAtStart() (set signalSet) {
	add := func(s unix.Signal, handler uintptr) {
		if handler == ignore {
			set |= 1 << (s - 1)
		}
	}
	for s := range catchable {
		add(s, swapAction(s, nil).handler)
	}
	for s, handler := range replacedHandlers() {
		if s > 0 {
			add(unix.Signal(s), uintptr(handler))
		}
	}
	return set
}

// replacedHandlers returns the handlers that Go's runtime replaced with its own, by signal, or nil.
//
// The runtime does that before any of our code runs, and keeps them in a table that it does not
// export. So it is made to note a random handler there, and the table is found by that.
func replacedHandlers() []uint64 {
	const probe = unix.SIGTTIN // which the runtime leaves alone until it is asked
	mark := rand.Uint64() | 1<<62
	original := swapAction(probe, &action{handler: uintptr(mark)})
	signal.Notify(make(chan os.Signal, 1), probe)
	signal.Ignore(probe)
	swapAction(probe, &original)

	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	// The table lies among the program's variables, as signalPipe does.
	from, to := mappingAround(uintptr(unsafe.Pointer(&signalPipe)))
	chunk, table := make([]byte, 64<<10), make([]uint64, lastSignal+1)
	for ; from < to; from += int64(len(chunk)) {
		n, _ := memory.ReadAt(chunk[:min(int64(len(chunk)), to-from)], from)
		if i := bytes.Index(chunk[:n], binary.NativeEndian.AppendUint64(nil, mark)); i >= 0 {
			n, _ = memory.ReadAt(chunk[:8*len(table)], from+int64(i)-8*int64(probe))
			_, _ = binary.Decode(chunk[:n], binary.NativeEndian, table) // or it stays zero
			return table
		}
	}
	return nil
}

// mappingAround returns the bounds of the mapping that holds an address, or zeros.
func mappingAround(address uintptr) (from, to int64) {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil && from <= int64(address) && int64(address) < to {
			return from, to
		}
	}
	return 0, 0
}
