package goroutine

import (
	"math/bits"
	"runtime/debug"
)

// State is what the scheduler says of a goroutine.
type State uint8

const (
	// Unseen is the state of one that has exited, or that changed during the look.
	Unseen State = iota
	// Runnable waits for a processor.
	Runnable
	// Running has one.
	Running
	// InSyscall is in a system call, or in C.
	InSyscall
	// Parked waits for something else.
	Parked
)

// stateOf takes the word with the runtime's status, whose numbers those of State are. The collector
// adds a flag while it scans the stack, which it may then move, so that too is Unseen.
func stateOf(word uint64) State {
	if status := uint32(word); status <= uint32(Parked) {
		return State(status)
	}
	return Unseen
}

// Sight is what one look saw.
type Sight struct {
	State State
	// Turn changes each time that the goroutine gives up a processor.
	Turn uint8
	// Stack has return addresses, the innermost first. It is empty for a running goroutine.
	Stack []uintptr
	// Pose is for [Looker.HasSlept].
	Pose Pose
}

// Pose is how a goroutine's record stood at one look. The zero Pose is that of no look.
type Pose struct{ record record }

// Looker looks at goroutines. It stops nothing, sends no signal and writes to no memory of the
// runtime's. Get one from [NewLooker].
type Looker struct {
	// These are offsets in the runtime's record.
	serial, status, turn               uintptr
	savedPC, savedFrame                uintptr
	syscallSP, syscallPC, syscallFrame uintptr
}

// The bounds of the stack are the record's first two words, as cgo's own C relies on.
const (
	stackLow  = 0
	stackHigh = 8
)

// Look returns what a goroutine is doing, with as much of its stack as fits in room.
//
// The goroutine may wake meanwhile, and its stack may move or be freed. Records are never freed,
// and the memory of stacks is never unmapped, so such a look reads only nonsense. It is found out by
// reading the record again.
func (l *Looker) Look(h Handle, room []uintptr) (seen Sight) {
	// Some systems forbid access to memory that the runtime has given back.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()

	before := l.read(h)
	var stack []uintptr
	if before.state != Running && before.state != Unseen {
		stack = before.walk(room)
	}
	if before.state == Unseen || before.state != Running && l.read(h) != before {
		return Sight{}
	}
	return Sight{before.state, before.turn, stack, Pose{before}}
}

// HasSlept reports whether a goroutine has stayed parked since a look, which is then still true. It
// reads none of the stack, and so costs a fraction of a look.
func (l *Looker) HasSlept(h Handle, since Pose) bool {
	return since.record.state == Parked && l.read(h) == since.record
}

// record is the part of the runtime's record that a look needs.
type record struct {
	state     State
	turn      uint8
	low, high uintptr
	pc, frame uintptr
}

func (l *Looker) read(h Handle) record {
	g := uintptr(h.ID())
	word := func(offset uintptr) uintptr { return uintptr(load(g + offset)) }
	r := record{
		state: stateOf(load(g + l.status)), turn: byteAt(g + l.turn),
		low: word(stackLow), high: word(stackHigh), pc: word(l.savedPC), frame: word(l.savedFrame),
	}
	if word(l.syscallSP) != 0 { // also while it waits for a processor after the call
		r.pc, r.frame = word(l.syscallPC), word(l.syscallFrame)
	}
	if Handle(g)|Handle(load(g+l.serial)<<addressBits) != h {
		return record{}
	}
	return r
}

func byteAt(address uintptr) uint8 { return uint8(load(address&^7) >> (address & 7 * 8)) }

// walk follows the frame pointers. Each points at the caller's, which the return address follows.
func (r *record) walk(room []uintptr) []uintptr {
	if r.high <= r.low || bits.OnesCount(uint(r.high-r.low)) != 1 { // the two are of different stacks
		return nil
	}
	stack := room[:0]
	stack = append(stack, r.pc)
	for frame, floor := r.frame, r.low; len(stack) < cap(room) && frame >= floor && frame <= r.high-16 && frame%8 == 0; {
		stack = append(stack, uintptr(load(frame+8)))
		frame, floor = uintptr(load(frame)), frame+8
	}
	return stack
}
