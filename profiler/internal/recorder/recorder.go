// Package recorder fills a profile while a window is open.
package recorder

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// DefaultLimit is how many ranges a window keeps, at about 100 bytes each.
	// It keeps a fifth as many of each other kind of event.
	DefaultLimit = 5_000_000
	// MaxText caps the bytes of attributes, block names and unregistered names.
	MaxText = 256 << 20
)

// TrackKey is the context key of a timeline row's name, a *string.
type TrackKey struct{}

// Recorder is an [engine.Recorder]. Ranges that outlive the window keep it
// alive, so [Recorder.Stop] lets go of its contents.
type Recorder struct {
	serial     uintptr
	began      time.Time
	attributes bool
	books      atomic.Pointer[books]
}

type books struct {
	ranges      journal[opening]
	kinds       journal[kind]
	recentKinds [256]atomic.Int32 // an index in kinds plus one, by a hash of the kind
	annotations journal[annotation]
	marks       journal[profile.Mark]
	samples     journal[profile.Sample]
	blocks      journal[profile.Block]

	text, textDropped atomic.Int64

	liveBlocks           sync.Map // address to index in blocks
	liveBytes            atomic.Int64
	strayFrees, badSizes atomic.Int64
}

// opening is the part of a Range that is known at its start. It holds no pointer,
// so the collector need not scan millions of them while the program runs.
type opening struct {
	start        time.Duration
	kind, parent int32
	ids          payload.IDs
}

// kind is what many ranges share.
type kind struct {
	label *engine.Label
	site  *engine.Site
	track *string
}

// indexOf never finds the journal full: a range adds one kind at most.
func (b *books) indexOf(k kind) int32 {
	address := uintptr(unsafe.Pointer(k.label)) ^ uintptr(unsafe.Pointer(k.track))
	recent := &b.recentKinds[uint32(address)*0x9e3779b1>>24]
	i := recent.Load() - 1
	if i == profile.None || b.kinds.at(i).value != k {
		i = b.kinds.add(k)
		recent.Store(i + 1)
	}
	return i
}

type annotation struct {
	rng   int32
	attrs []attribute.KeyValue
}

var lastSerial atomic.Uintptr

// New returns a recorder whose clock starts now.
func New(limit int, attributes bool) *Recorder {
	b := &books{}
	others := max(limit/5, min(limit, chunkSize))
	b.ranges.init(limit)
	b.kinds.init(limit)
	b.annotations.init(limit)
	b.marks.init(others)
	b.samples.init(others)
	b.blocks.init(others)
	r := &Recorder{serial: lastSerial.Add(1), attributes: attributes, began: time.Now()}
	r.books.Store(b)
	return r
}

// Now returns the time since the window opened.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Index returns profile.None for a handle of another window, or of a dropped range.
func (r *Recorder) Index(h engine.Handle) int32 {
	if h.Scope != r.serial {
		return profile.None
	}
	return int32(h.ID)
}

// Start implements [engine.Sink].
func (r *Recorder) Start(ctx context.Context, e *engine.Event) engine.Handle {
	b := r.books.Load()
	if b == nil {
		return engine.Handle{}
	}
	entry, i := b.ranges.reserve()
	if entry == nil {
		return engine.Handle{}
	}
	o := &entry.value
	track, _ := ctx.Value(TrackKey{}).(*string)
	o.kind, o.ids = b.indexOf(kind{b.keep(e.Label), e.Site, track}), e.IDs
	o.parent = r.Index(engine.Recorded(ctx))
	o.start = r.Now()
	entry.publish()
	return engine.Handle{Scope: r.serial, ID: uint64(i)}
}

// End implements [engine.Sink].
func (r *Recorder) End(h engine.Handle) {
	if b, i := r.books.Load(), r.Index(h); b != nil && i != profile.None {
		b.ranges.end(i, r.Now())
	}
}

// Mark implements [engine.Sink].
func (r *Recorder) Mark(ctx context.Context, m *engine.Mark) {
	if b := r.books.Load(); b != nil {
		mark := profile.Mark{Name: b.keep(m.Label).Text, IDs: m.IDs, Link: m.Link, At: r.Now(), Range: r.Index(engine.Recorded(ctx))}
		b.marks.add(mark)
	}
}

// Count implements [engine.Sink].
func (r *Recorder) Count(c *engine.Counter, value int64) {
	if b := r.books.Load(); b != nil {
		b.samples.add(profile.Sample{Name: c.Name, At: r.Now(), Value: value})
	}
}

// Annotate implements [engine.Recorder].
func (r *Recorder) Annotate(h engine.Handle, list []attribute.KeyValue) {
	b, i := r.books.Load(), r.Index(h)
	if !r.attributes || b == nil || i == profile.None {
		return
	}
	if b.afford(attrs.Size(list)) {
		b.annotations.add(annotation{i, slices.Clone(list)})
	}
}

const otherNames = "(other names)"

var otherLabel = &engine.Label{Domain: &engine.Domain{Name: engine.OwnDomain}, Text: otherNames, Listed: true}

// keep charges for a label that only this window would keep alive.
func (b *books) keep(l *engine.Label) *engine.Label {
	if l.Listed || b.afford(80+len(l.Text)) {
		return l
	}
	return otherLabel
}

func (b *books) afford(bytes int) bool {
	if b.text.Add(int64(bytes)) > MaxText {
		b.textDropped.Add(1)
		return false
	}
	return true
}
