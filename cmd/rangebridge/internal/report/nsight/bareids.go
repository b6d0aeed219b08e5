package nsight

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/engine"
)

// An old nsys refuses the ids payload. The program then gives each range a bare span
// id, as NVTX's plain 64-bit payload.

const spanIDsOnlyCause = "the report has span ids and no trace ids: it was recorded by an nsys older than 2024.6.2"

// ErrSpanIDsOnly is for whatever cannot work with a report that has [Report.SpanIDsOnly] set.
var ErrSpanIDsOnly = errors.New(spanIDsOnlyCause + "; record it again with a newer one")

// importPath matches the name of a tracer's scope, which is a domain of ours.
var importPath = regexp.MustCompile(`^[-\w]+(\.[-\w]+)+/`)

// isBareSpanIDSQL gives the condition that an NVTX event's plain payload is a span id.
// The event must be in a named domain, in a process that uses this library. Outside
// the library's own domain its value must also be too large for a count or an address.
func (r *Report) isBareSpanIDSQL() string {
	var processes, ownDomains []string
	for key, name := range r.domains {
		if name == engine.OwnDomain {
			ownDomains = append(ownDomains, fmt.Sprint(int64(key.process)+key.id))
		}
		if name == engine.OwnDomain || importPath.MatchString(name) {
			processes = append(processes, fmt.Sprint(int64(key.process)))
		}
	}
	if len(processes) == 0 || !r.has(nvtxTable, "uint64Value") {
		return "false"
	}
	const process = "(globalTid >> 24 << 24)"
	return fmt.Sprintf("uint64Value <> 0 AND domainId <> 0 AND %s IN (%s) AND (uint64Value >> 48 <> 0 OR %[1]s + domainId IN (%[3]s))",
		process, strings.Join(processes, ","), strings.Join(ownDomains, ","))
}

func (r *Report) hasBareSpanIDs(ctx context.Context) (bool, error) {
	found, err := r.value(ctx, nvtxTable, "uint64Value",
		fmt.Sprintf("%s AND eventType IN (%d, %d)", r.isBareSpanIDSQL(), pushPopType, startEndType))
	return found != "", err
}

// bareSpanIDSQL gives an event's bare span id as a payload with no other ids, or otherwise.
func (r *Report) bareSpanIDSQL(otherwise string) string {
	return fmt.Sprintf(`iif(%s, printf('{"%s":"%%016x","%s":1}', uint64Value), %s)`,
		r.isBareSpanIDSQL(), payload.KeySpan, payload.KeyVersion, otherwise)
}

// completeIDs works out what it can of the ids that an old nsys lost. The first range
// with a span id owns that span. Its parent is the span that held its thread, and
// with none it starts a made-up trace.
func (r *Report) completeIDs() {
	ranges := slices.DeleteFunc(r.indexes(Range, Range), func(i int32) bool { return r.IDs(i) == nil || !r.Events[i].is(ours) })
	slices.SortFunc(ranges, r.ByStart)
	traces := map[[8]byte][16]byte{}
	for _, i := range ranges {
		ids := r.IDs(i)
		ids.Trace, ids.Borrowed = traces[ids.Span]
		if ids.Borrowed {
			continue
		}
		ids.Trace = r.TraceFor(ids.Span)
		if holder := r.Events[i].Parent; holder != None {
			if above := r.IDs(r.Anchor(holder)); above != nil {
				ids.Trace, ids.Parent = above.Trace, above.Span
			}
		}
		traces[ids.Span] = ids.Trace
	}
	for i := range r.first[Range+1] {
		if e := &r.Events[i]; e.IsTraceparent() {
			if trace, ok := traces[r.IDs(i).Span]; ok {
				r.IDs(i).Trace = trace
			}
		}
	}
}
