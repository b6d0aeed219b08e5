package relate

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/outbox"
	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/base/keep"
	"github.com/rangebridge/rangebridge/internal/base/names"
)

// The attributes that an imported span does not have.
const (
	threadNameKey = attribute.Key("thread.name")
	categoryKey   = attribute.Key("nvtx.category")
	payloadKey    = attribute.Key("nvtx.payload")
	ittDomainKey  = attribute.Key("itt.domain")
	// metadataKey holds formatted metadata. Other metadata has its key after this and a dot.
	metadataKey = attribute.Key("itt.metadata")
)

// maxMetadata caps the attributes that the program adds to one range.
const maxMetadata = 32

// details is what a span says of its range, apart from its name and times.
type details struct {
	thread *ring.Thread
	domain string
	// callHeaders is nil unless a traceparent is the nearest span of another program above it.
	callHeaders *callHeaders
	// attributes are those that the program gave.
	attributes []attribute.KeyValue
	// started says that it is a start/end range.
	itt, mark, started, unclosed bool
}

// span returns a range's span, which still needs its name and ids. onlyKept says that it is sent only because it was kept.
func (c *Config) span(t *trace, d *details, start, end time.Duration, onlyKept bool, more ...attribute.KeyValue) outbox.Span {
	s := outbox.Span{Trace: t.id, Start: c.Epoch.Unix(start), End: c.Epoch.Unix(end)}
	if d.callHeaders != nil {
		s.Flags, s.State = d.callHeaders.flags, d.callHeaders.state
		if onlyKept {
			s.State = d.callHeaders.keptState
		}
	}
	if onlyKept {
		more = append(more, keep.Unsampled)
	}
	s.Attributes = d.allAttributes(more...)
	return s
}

// allAttributes returns a new list, which ends with more.
func (d *details) allAttributes(more ...attribute.KeyValue) []attribute.KeyValue {
	kind, domainKey := "range", outbox.DomainKey
	if d.mark {
		kind = "mark"
	}
	if d.itt {
		domainKey = ittDomainKey
	}
	var room [6]attribute.KeyValue
	list := append(room[:0], outbox.KindKey.String(kind), outbox.ProcessKey.Int(d.thread.Process), outbox.ThreadKey.Int(d.thread.ID))
	if d.thread.Name != "" {
		list = append(list, threadNameKey.String(d.thread.Name))
	}
	if d.domain != "" {
		list = append(list, domainKey.String(d.domain))
	}
	if d.unclosed {
		list = append(list, outbox.UnclosedKey.Bool(true))
	}
	return slices.Concat(list, d.attributes, more)
}

func (n *node) addPayload(record *ring.Record) {
	if category := record.Category(); category != 0 {
		n.attributes = append(n.attributes, categoryKey.Int64(int64(category)))
	}
	if number, ok := record.Number(); ok {
		n.attributes = append(n.attributes, attribute.KeyValue{Key: payloadKey, Value: number})
	}
}

// describe adds ITT metadata to a range. A later value replaces an earlier one of its key.
func (r *Relater) describe(n *node, record *ring.Record) {
	if n.fate != Sent && n.fate != OnWorker {
		return
	}
	key := metadataKey
	if len(record.Name) > 0 {
		key += attribute.Key("." + r.texts.clean(record.Name))
	}
	value, isNumber := record.Number()
	if !isNumber {
		value = attribute.StringValue(r.texts.metadata(record.Text))
	}
	if i := slices.IndexFunc(n.attributes, func(kv attribute.KeyValue) bool { return kv.Key == key }); i >= 0 {
		n.attributes[i].Value = value
	} else if len(n.attributes) < maxMetadata {
		n.attributes = append(n.attributes, attribute.KeyValue{Key: key, Value: value})
	}
}

// maxTexts caps each of the caches in texts. One that is full starts again.
const maxTexts = 4096

// texts turns bytes into valid strings, and shares those that repeat.
type texts struct{ names, values map[string]string }

func (t *texts) clean(name []byte) string { return cached(&t.names, name, names.Clean) }

func (t *texts) metadata(text []byte) string {
	return cached(&t.values, text, func(s string) string { return strings.ToValidUTF8(s, "\uFFFD") })
}

func cached(cache *map[string]string, raw []byte, convert func(string) string) string {
	if text, ok := (*cache)[string(raw)]; ok {
		return text
	}
	if *cache == nil || len(*cache) >= maxTexts {
		*cache = map[string]string{}
	}
	key := string(raw)
	(*cache)[key] = convert(key)
	return (*cache)[key]
}
