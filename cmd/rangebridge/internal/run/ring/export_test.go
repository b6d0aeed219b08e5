package ring

import (
	"encoding/binary"
	"time"
)

// Fake is memory with two small rings, which a test writes to in the shim's place.
type Fake struct {
	*Reader
	Clock time.Duration
	// Gone says that every process has ended.
	Gone bool
	data fakeFile
}

type fakeFile []byte

func (f fakeFile) ReadAt(b []byte, offset int64) (int, error) { return copy(b, f[offset:]), nil }
func (fakeFile) discard(extent)                               {}

var fakeGeometry = Geometry{Rings: 2, RingSize: MinRingSize}

func NewFake() *Fake {
	f := &Fake{data: make(fakeFile, fakeGeometry.bytes())}
	f.Reader = newReader(shared(f.data[:fakeGeometry.mapped()]), f.data, fakeGeometry, func() time.Duration { return f.Clock }, func(int) bool { return !f.Gone })
	f.Clock = time.Second
	f.memory.word(ringsUsedAt).Store(2)
	for index := range 2 {
		f.memory.word(ringAt(index) + lockWordAt).Store(ownerAt)
		f.memory.word(ringAt(index) + ownerAt).Store(1)
	}
	return f
}

// Append adds bytes to a ring, whether or not there is room.
func (f *Fake) Append(index int, bytes []byte) {
	head := f.memory.long(ringAt(index) + headAt)
	for _, b := range bytes {
		f.data[fakeGeometry.home(index).offset+int64((head.Add(1)-1)%MinRingSize)] = b
	}
}

// Scribble overwrites a byte of the header, the first end slots or the rings' headers.
func (f *Fake) Scribble(at uint16, b byte) {
	f.memory[[]int{0, headerSize, ringsAt, ringAt(1)}[at>>8%4]+int(at%256)] = b
}

func (f *Fake) SetEndSlot(id, value uint64) { f.memory.endSlot(id).Store(value) }
func (f *Fake) KillThread(index int)        { f.memory.word(ringAt(index) + ownerAt).Store(1 << 30) }

const (
	NewThread  = newThread
	ThreadName = threadName
	Move       = move
	IsRegion   = isRegion
	EndedBit   = endedBit
)

// Encode returns a record. span is the bytes of an ids payload, or "".
func Encode(kind Kind, depth int, time, id uint64, span, name string) []byte {
	order := binary.NativeEndian
	b := order.AppendUint16(order.AppendUint16([]byte{byte(kind), hasID}, uint16(depth)), uint16(len(name)))
	b = order.AppendUint64(order.AppendUint64(order.AppendUint16(b, 0), time), id)
	if span != "" {
		b[1] |= hasSpan
		b = append(append(b, span...), make([]byte, spanSize-len(span))...)
	}
	b = append(b, name...)
	return append(b, make([]byte, -len(b)&7)...)
}
