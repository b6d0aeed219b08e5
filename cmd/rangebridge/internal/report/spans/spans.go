// Package spans reads files of OpenTelemetry spans: OTLP JSON, and Jaeger's JSON.
//
// A reader returns a profile whose ranges are in the file's order and have no parents, with
// times that count from 1970. Package join relates and orders them.
package spans

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// ErrNone says that a file is sound, but empty.
var ErrNone = errors.New("it holds no spans")

// The attributes in which a Detail has what OTLP gives fields of their own. Jaeger names them so.
const (
	kindKey   = "span.kind"
	statusKey = "otel.status_description"
)

// The recorder's attributes that a Detail has even if no details were asked for.
const (
	KeptKey          = "rangebridge.kept"
	SnapshotOfKey    = "rangebridge.snapshot_of"
	SkippedKey       = "rangebridge.skipped_requests"
	DroppedRangesKey = "rangebridge.dropped_ranges"
	DroppedMemoryKey = "rangebridge.dropped_for_memory"
)

var alwaysRead = []string{KeptKey, SnapshotOfKey, SkippedKey, DroppedRangesKey, DroppedMemoryKey}

// maxShared caps the texts of which the spans share one copy, and maxSharedBytes each one's length.
const maxShared, maxSharedBytes = 1 << 16, 128

// span is one span of either format.
type span struct {
	ids         payload.IDs
	name, scope string
	start, end  time.Duration
	failed      bool
	attributes  []profile.Attribute
	// marks are its events and its links.
	marks []profile.Mark
}

// builder makes a profile of spans.
type builder struct {
	p       profile.Profile
	details bool
	kinds   map[profile.Kind]*profile.Kind
	texts   map[string]string
	// resource is the last one that was met, which the next is often the same as.
	resource *profile.Detail
	// unreadable counts the spans that lack their ids or their start.
	unreadable int64
}

func newBuilder(details bool) *builder {
	return &builder{
		p:       profile.Profile{Began: time.Unix(0, 0), NamesOnly: true},
		details: details, kinds: map[profile.Kind]*profile.Kind{}, texts: map[string]string{}, resource: &profile.Detail{},
	}
}

// add adds a span, whose process [builder.place] must then be given.
func (b *builder) add(s *span) {
	if !s.ids.Valid() || s.ids.Trace == [16]byte{} || s.start <= 0 {
		b.unreadable++
		return
	}
	r := profile.Range{Start: s.start, End: max(s.start, s.end), IDs: s.ids, Parent: profile.None, Clipped: s.end == 0, Detail: b.detail(s.attributes)}
	if s.failed {
		r.Traits |= profile.Failed
	}
	if inferred := readTraits(&r, s.attributes); inferred {
		b.p.Marks = append(b.p.Marks, profile.Mark{
			Name: s.name, IDs: payload.IDs{Trace: s.ids.Trace, Span: s.ids.Parent, Borrowed: true}, At: r.Start, Range: profile.None,
			Inferred: true, Length: r.Length(), Detail: r.Detail,
		})
		return
	}
	if b.details && r.Detail == nil {
		r.Detail = &profile.Detail{}
	}
	for _, m := range s.marks {
		m.Name, m.Range = b.share(m.Name), int32(len(b.p.Ranges))
		if m.At <= 0 {
			m.At = r.Start
		}
		if m.Link.Valid() {
			m.IDs = s.ids
		}
		b.p.Marks = append(b.p.Marks, m)
	}
	name := cmp.Or(s.name, names.Unnamed)
	r.Kind = b.kind(profile.Kind{Name: name, Guard: name, Domain: s.scope})
	b.p.Ranges = append(b.p.Ranges, r)
}

// readTraits gives a range what its attributes say of it, and reports whether it is only inferred.
func readTraits(r *profile.Range, attributes []profile.Attribute) (inferred bool) {
	r.IDs.Sampled = true
	for _, a := range attributes {
		switch isSet := a.Value == "true"; a.Key {
		case kindKey:
			r.Traits |= traitOfKind[a.Value]
		case KeptKey:
			r.Traits |= profile.Kept
		case "rangebridge.snapshot":
			r.Traits |= profile.Snapshot
		case "rangebridge.inferred":
			inferred = isSet
		case string(keep.Unsampled.Key):
			r.IDs.Sampled = !isSet
		case string(keep.Unfinished.Key), "nsight.unclosed":
			r.Clipped = r.Clipped || isSet
		}
	}
	return inferred
}

var traitOfKind = map[string]profile.Traits{"client": profile.Client, "server": profile.Server}

// place says in which process the ranges from that index on ran.
func (b *builder) place(from int, service string, resource []profile.Attribute) {
	if b.details && !slices.Equal(resource, b.resource.Attributes) {
		b.resource = &profile.Detail{Attributes: b.shareAll(resource)}
	}
	for i := from; i < len(b.p.Ranges); i++ {
		r := &b.p.Ranges[i]
		kind := *r.Kind
		kind.Service = service
		if r.Kind = b.kind(kind); b.details {
			r.Detail.Resource = b.resource
		}
	}
}

func (b *builder) kind(kind profile.Kind) *profile.Kind {
	if b.kinds[kind] == nil {
		shared := kind
		b.kinds[kind] = &shared
	}
	return b.kinds[kind]
}

// detail returns nil if none of the attributes is wanted.
func (b *builder) detail(attributes []profile.Attribute) *profile.Detail {
	wanted := attributes
	if !b.details {
		wanted = nil
		for _, a := range attributes {
			if slices.Contains(alwaysRead, a.Key) {
				wanted = append(wanted, a)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return &profile.Detail{Attributes: b.shareAll(wanted)}
}

func (b *builder) shareAll(attributes []profile.Attribute) []profile.Attribute {
	shared := make([]profile.Attribute, len(attributes))
	for i, a := range attributes {
		shared[i] = profile.Attribute{Key: b.share(a.Key), Value: b.share(a.Value)}
	}
	return shared
}

func (b *builder) share(text string) string {
	if shared, ok := b.texts[text]; ok {
		return shared
	}
	if len(b.texts) == maxShared {
		clear(b.texts)
	}
	if len(text) <= maxSharedBytes {
		b.texts[text] = text
	}
	return text
}

func (b *builder) finish() (*profile.Profile, error) {
	switch {
	case len(b.p.Ranges) > 0:
		b.p.Note(b.unreadable, "Spans with no valid ids or start, which are left out")
		return &b.p, nil
	case b.unreadable > 0:
		return nil, fmt.Errorf("none of its %d spans has valid ids and a start", b.unreadable)
	default:
		return nil, ErrNone
	}
}

// idsOf returns zeros unless all three ids are valid. The parent's may be empty.
func idsOf(trace, span, parent string) (ids payload.IDs) {
	if !decodeID(ids.Trace[:], trace) || !decodeID(ids.Span[:], span) || parent != "" && !decodeID(ids.Parent[:], parent) {
		return payload.IDs{}
	}
	return ids
}

// decodeID reads hex, or the base64 that protobuf's own JSON encoders write.
func decodeID(id []byte, text string) bool {
	if !strings.HasSuffix(text, "=") {
		return payload.DecodeID(id, text)
	}
	raw, err := base64.StdEncoding.DecodeString(text)
	return err == nil && len(raw) == len(id) && copy(id, raw) > 0
}
