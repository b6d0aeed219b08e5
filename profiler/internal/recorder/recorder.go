// Package recorder is the observer that fills a profile while a window is open.
package recorder

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/internal/base/attrs"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/profile"
)

const (
	// DefaultLimit is how many ranges a window keeps, at about 100 bytes each.
	// It keeps a fifth as many of each other kind of event.
	DefaultLimit = 5_000_000
	// MaxText caps the bytes of attributes and of names: those of blocks, tracks and ranges.
	MaxText = 256 << 20
)

// Recorder is an observer of ranges, spans and instants. Ranges that outlive the window
// keep it alive, so [Recorder.Stop] lets go of its contents.
type Recorder struct {
	began      time.Time
	opened     clock.Reading
	attributes bool
	contents   atomic.Pointer[contents]
}

type contents struct {
	ranges      journal[opening]
	ids         idTable
	kinds       kindTable
	annotations journal[stamped[annotation]]
	marks       journal[stamped[profile.Mark]]
	samples     journal[stamped[profile.Sample]]
	blocks      journal[stamped[profile.Block]]

	textLimit         int64
	text, textDropped atomic.Int64

	liveBlocks           sync.Map // address to index in blocks
	liveBytes            atomic.Int64
	strayFrees, badSizes atomic.Int64
}

// opening is the part of a range that is known at its start. It holds no pointer,
// so the collector need not scan millions of them while the program runs.
type opening struct {
	start clock.Tick
	// kind is an index in the kinds. It is complemented if the range borrows its parent's ids.
	// A new name changes it, so once the entry is published it is read and written atomically.
	kind, parent int32
}

// stamped is an item whose time is not yet converted.
type stamped[T any] struct {
	at   clock.Tick
	item T
}

type annotation struct {
	rng   int32
	attrs []attribute.KeyValue
}

// New returns a recorder whose clock starts now.
func New(limit int, attributes bool) *Recorder {
	b := &contents{textLimit: MaxText}
	others := max(limit/5, min(limit, 1024))
	b.ranges.init(limit)
	b.ids = make(idTable, len(b.ranges.chunks))
	b.annotations.init(limit)
	b.marks.init(others)
	b.samples.init(others)
	b.blocks.init(others)
	clock.Start()
	r := &Recorder{attributes: attributes, began: time.Now(), opened: clock.Read()}
	r.contents.Store(b)
	return r
}

// Opened returns when the window opened.
func (r *Recorder) Opened() time.Time { return r.began }

// Now returns the time since the window opened.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// index returns None for a range that this window does not have.
func index(s engine.State) int32 { return s.Index - 1 }

func (r *Recorder) indexIn(ctx context.Context) int32 { return index(engine.RangeIn(ctx).StateOf(r)) }

// Enabled implements [engine.Observer].
func (*Recorder) Enabled(site *engine.Site) bool { return !site.SpanOnly }

// Begin implements [engine.Observer].
func (r *Recorder) Begin(e *engine.Event, parent engine.State) engine.State {
	b := r.contents.Load()
	if b == nil {
		return engine.State{}
	}
	span, class := digest(&e.IDs), uint64(0)
	borrows := e.IDs.Borrowed && index(parent) != profile.None && parent.Serial == span
	if borrows {
		class = 1
	}
	entry, i := b.ranges.reserve(class)
	if entry == nil {
		return engine.State{}
	}
	o := &entry.value
	o.start, o.kind, o.parent = e.Start, b.kindOf(e), index(parent)
	if borrows {
		o.kind = ^o.kind
	} else {
		ids := b.ids.at(i)
		ids.Trace, ids.Span, ids.Parent, ids.Sampled, ids.Borrowed = e.IDs.Trace, e.IDs.Span, e.IDs.Parent, e.IDs.Sampled, e.IDs.Borrowed
	}
	entry.publish()
	return engine.State{Index: i + 1, Serial: span}
}

// BeginSpan implements [engine.SpanObserver].
func (r *Recorder) BeginSpan(e *engine.Event, parent engine.State, start engine.SpanStart) engine.State {
	s := r.Begin(e, parent)
	if r.attributes {
		r.annotate(s, start.Config.Attributes())
	}
	return s
}

// End implements [engine.Observer].
func (r *Recorder) End(s engine.State, _ *engine.Event, outcome engine.Outcome) {
	if b, i := r.contents.Load(), index(s); b != nil && i != profile.None {
		b.ranges.at(i).end(outcome.End)
	}
}

var ownSite engine.Site

// BeginOwn opens a range that only this window gets, and returns its index.
func (r *Recorder) BeginOwn(ctx context.Context, label *engine.Label) (i int32, end func()) {
	e := &engine.Event{Label: label, Site: &ownSite, Track: engine.TrackIn(ctx), Start: clock.Now()}
	s := r.Begin(e, engine.RangeIn(ctx).StateOf(r))
	return index(s), func() { r.End(s, e, engine.Outcome{End: max(clock.Now(), e.Start)}) }
}

// Update implements [engine.SpanObserver].
func (r *Recorder) Update(s engine.State, call engine.SpanCall) {
	if r.attributes && call.Kind == engine.SetAttributes {
		r.annotate(s, call.Attributes)
	}
}

// Rename implements [engine.RenameObserver]. A guard's range leaves that guard's row.
func (r *Recorder) Rename(s engine.State, e *engine.Event, to *engine.Label) {
	b, i := r.contents.Load(), index(s)
	if b == nil || i == profile.None {
		return
	}
	if to != e.Label {
		e = &engine.Event{Label: to, Site: &ownSite, Track: e.Track}
	}
	stored, kind := &b.ranges.at(i).value.kind, b.kindOf(e)
	if borrows := atomic.LoadInt32(stored) < 0; borrows {
		kind = ^kind
	}
	atomic.StoreInt32(stored, kind)
}

func (r *Recorder) annotate(s engine.State, list []attribute.KeyValue) {
	b, i := r.contents.Load(), index(s)
	if b != nil && i != profile.None && len(list) > 0 && b.reserveText(attrs.Size(slices.Clip(list))) {
		b.annotations.add(stamped[annotation]{clock.Now(), annotation{i, attrs.Detached(list)}})
	}
}

// Mark implements [engine.InstantObserver].
func (r *Recorder) Mark(in engine.State, m engine.Mark) {
	b := r.contents.Load()
	if b == nil {
		return
	}
	name := m.Label.Text
	// Only this window would keep an unlisted name alive.
	if !m.Label.Listed && !b.reserveText(len(name)) {
		name = otherNames
	}
	b.marks.add(stamped[profile.Mark]{clock.Now(), profile.Mark{Name: name, IDs: m.IDs, Link: m.Link, Range: index(in)}})
}

// Count implements [engine.InstantObserver].
func (r *Recorder) Count(c *engine.Counter, value int64) {
	if b := r.contents.Load(); b != nil {
		b.samples.add(stamped[profile.Sample]{clock.Now(), profile.Sample{Name: c.Name, Value: value}})
	}
}

// reserveText charges bytes to the cap on text, and reports whether they fit.
func (b *contents) reserveText(bytes int) bool {
	if b.text.Add(int64(bytes)) > b.textLimit {
		b.textDropped.Add(1)
		return false
	}
	return true
}
