package ring

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// Kind says what a record is.
type Kind uint8

// The kinds. A [Reader] keeps those in lower case to itself, and makes End from a range's end slot.
const (
	newThread Kind = iota + 1
	threadName
	Push
	Pop
	Start
	Mark
	Metadata
	move
	End
)

const (
	hasID = 1 << iota
	hasValue
	hasSpan
	fromITT
	fromEnter
	isRegion
)

// The types of a number.
const (
	signed = iota + 1
	unsigned
	floating
)

// Thread is a thread that has written to a ring.
type Thread struct {
	// Ring is the index of its ring, which no other thread has at the same time.
	Ring        int
	Process, ID int
	// Name is the latest that the program gave it, or "".
	Name string
}

// Record is one event. It and its bytes are reused for the next.
type Record struct {
	Kind   Kind
	flags  uint8
	Thread *Thread
	// Time is on the clock of [Reader.Now].
	Time time.Duration
	// Depth is the place in the thread's stack, from the outermost, of the range that a Pop
	// closes, or that Metadata with no ID describes.
	Depth int
	// ID names the start/end range of a Start, an End or Metadata. It is otherwise 0.
	ID uint64
	// Region names the ITT region that holds the thread at a Push, a Start or a Mark, if no pushed
	// range lies inside that. It is the ID of an open start/end range, or 0.
	Region uint64
	// Unclosed says of a Pop or an End that the program never made it.
	Unclosed bool
	// Died says of such a one that its thread or process is gone. Otherwise the program may still be in the range.
	Died bool
	// Name and Text are a range's name and domain, or the key and text of Metadata.
	Name, Text []byte
	// FromITT says that the event came through ITT.
	FromITT bool
	// FromEnter says that a Push is a call of rangebridge_enter. Its Name is the traceparent, and its Text the tracestate.
	FromEnter bool
	// IsOwn says that the event is one of rangebridge's own. Only these have IDs, and not all.
	IsOwn bool
	IDs   payload.IDs
	// Sendable says that the program's sampler has not dropped the range's span for good.
	Sendable bool

	value []byte
}

// The ids payload's own_span follows the digits of the three ids, and the sampled flag.
const ownSpanAt, ownSpanSendable = 2*(16+8+8) + 1, 2

// decodeIDs returns zeros for anything but the ids of a span.
func decodeIDs(digits []byte) (ids payload.IDs) {
	for _, id := range [...][]byte{ids.Trace[:], ids.Span[:], ids.Parent[:]} {
		if _, err := hex.Decode(id, digits[:2*len(id)]); err != nil {
			return payload.IDs{}
		}
		digits = digits[2*len(id):]
	}
	ids.Sampled, ids.Borrowed = digits[0] != 0, digits[1] == 0
	if !ids.Valid() || ids.Trace == [16]byte{} {
		return payload.IDs{}
	}
	return ids
}

// Category returns the NVTX category, or 0.
func (r *Record) Category() uint32 {
	if r.flags&hasValue == 0 {
		return 0
	}
	return binary.NativeEndian.Uint32(r.value)
}

// Number returns an NVTX payload or ITT metadata that is one number. An integer that OTLP
// cannot hold comes as its digits, and so do NaN and the infinities.
func (r *Record) Number() (v attribute.Value, ok bool) {
	if r.flags&hasValue == 0 {
		return v, false
	}
	bits := binary.NativeEndian.Uint64(r.value[8:])
	switch numberType, x := binary.NativeEndian.Uint32(r.value[4:]), math.Float64frombits(bits); {
	case numberType == unsigned && bits > math.MaxInt64:
		return attribute.StringValue(strconv.FormatUint(bits, 10)), true
	case numberType == signed || numberType == unsigned:
		return attribute.Int64Value(int64(bits)), true
	case numberType != floating:
		return v, false
	case math.IsNaN(x) || math.IsInf(x, 0):
		return attribute.StringValue(strconv.FormatFloat(x, 'g', -1, 64)), true
	default:
		return attribute.Float64Value(x), true
	}
}

// decode reads the first record in b, and returns its size, or 0 if it is malformed.
func (r *Record) decode(b []byte) int {
	if len(b) < recordSize {
		return 0
	}
	order := binary.NativeEndian
	r.Kind, r.flags, r.Depth, r.Time = Kind(b[0]), b[1], int(order.Uint16(b[2:])), time.Duration(order.Uint64(b[8:]))
	r.ID, r.Region, r.Unclosed, r.Died, r.Sendable = 0, 0, false, false, false
	nameSize, textSize := int(order.Uint16(b[4:])), int(order.Uint16(b[6:]))
	valueAt := recordSize + r.sizeIf(hasID, 8)
	spanAt := valueAt + r.sizeIf(hasValue, valueSize)
	nameAt := spanAt + r.sizeIf(hasSpan, spanSize)
	textAt := nameAt + nameSize
	size := (textAt + textSize + 7) &^ 7
	if size > len(b) || nameSize > maxName || textSize > maxText {
		return 0
	}
	if r.flags&hasID != 0 {
		r.ID = order.Uint64(b[recordSize:])
	}
	r.FromITT, r.FromEnter, r.IsOwn, r.IDs = r.flags&fromITT != 0, r.flags&fromEnter != 0, r.flags&hasSpan != 0, payload.IDs{}
	if r.IsOwn {
		r.IDs = decodeIDs(b[spanAt:nameAt])
		r.Sendable = r.IDs.Valid() && b[spanAt+ownSpanAt] == ownSpanSendable
	}
	r.value, r.Name, r.Text = b[valueAt:spanAt], b[nameAt:textAt], b[textAt:textAt+textSize]
	return size
}

func (r *Record) sizeIf(flag uint8, size int) int {
	if r.flags&flag == 0 {
		return 0
	}
	return size
}

// IsRegion reports whether a Start is that of an ITT region.
func (r *Record) IsRegion() bool { return r.Kind == Start && r.flags&isRegion != 0 }
