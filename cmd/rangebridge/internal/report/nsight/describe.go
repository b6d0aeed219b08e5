package nsight

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/names"
)

// Detail is the rest of what a report says about an event. Text is valid UTF-8.
type Detail struct {
	Name string
	// Domain is a range's, and "" for the default one.
	Domain string
	// Service is "" unless the file has several.
	Service        string
	Device, Stream int64
	// Grid and Block are a kernel's, as "x,y,z".
	Grid, Block string
	// Bytes is the size of a copy or a memset.
	Bytes int64
	// Graph is the id of a replayed graph.
	Graph int64
}

// maxName keeps the tail of a templated kernel's name from filling a trace.
const maxName = 4096

// Describe calls yield for each event that want accepts, in order, until it
// returns an error. The Detail is reused.
func (r *Report) Describe(ctx context.Context, want func(int32) bool, yield func(int32, *Detail) error) error {
	if r.IsWindow() {
		return r.describeWindow(ctx, want, yield)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for kind := range kinds {
		i, last := r.first[kind], r.first[kind+1]-1
		for i <= last && !want(i) {
			i++
		}
		for last > i && !want(last) {
			last--
		}
		if i > last {
			continue
		}
		var d Detail
		var domain int64
		columns, targets := r.detailSQL(kind, &d, &domain)
		query := fmt.Sprintf("SELECT %s%s LIMIT %d OFFSET %d", columns, from(kind), last-i+1, i-r.first[kind])
		err := r.each(ctx, query, func() {
			if want(i) && ctx.Err() == nil {
				d.Name = clean(d.Name)
				if kind == Range {
					d.Name = cmp.Or(r.lastNames[i], d.Name)
					d.Domain = r.domains[domainKey{r.threadOf(i).process(), domain}]
				}
				if err := yield(i, &d); err != nil {
					cancel(err)
				}
			}
			i++
		}, targets...)
		if err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), r.describeUnrecorded(want, yield))
}

func clean(name string) string {
	if name == "" {
		return names.Unnamed
	}
	return strings.ToValidUTF8(names.Prefix(name, maxName), "\uFFFD")
}

func (r *Report) detailSQL(kind Kind, d *Detail, domain *int64) (columns string, targets []any) {
	const onDevice = ", coalesce(deviceId, 0), coalesce(streamId, 0), "
	switch kind {
	case Range:
		return r.nameSQL() + ", coalesce(domainId, 0)", []any{&d.Name, domain}
	case Call:
		return r.stringOr(callTable, "", "nameId", emptySQL), []any{&d.Name}
	case Kernel:
		return r.stringOr(kernelTable, "", "demangledName", emptySQL) + onDevice +
				"printf('%d,%d,%d', gridX, gridY, gridZ), printf('%d,%d,%d', blockX, blockY, blockZ)",
			[]any{&d.Name, &d.Device, &d.Stream, &d.Grid, &d.Block}
	case Graph:
		return "printf('graph %d', graphId)" + onDevice + "coalesce(graphId, 0)", []any{&d.Name, &d.Device, &d.Stream, &d.Graph}
	default:
		name := "'" + kind.String() + "'"
		if kind == Memcpy && r.has("ENUM_CUDA_MEMCPY_OPER", "label") {
			name += " || coalesce(' ' || (SELECT label FROM ENUM_CUDA_MEMCPY_OPER o WHERE o.id = copyKind), '')"
		}
		return name + onDevice + "coalesce(bytes, 0)", []any{&d.Name, &d.Device, &d.Stream, &d.Bytes}
	}
}

// Renames returns the last name that SetName gave to each span that want accepts.
func (r *Report) Renames(want func(span [8]byte) bool) map[[8]byte]string {
	found := map[[8]byte]string{}
	for _, mark := range r.renames {
		if want(mark.span) {
			found[mark.span] = clean(mark.name)
		}
	}
	return found
}

// Host returns the name of the machine that was profiled, or "" if the report does not give it.
func (r *Report) Host(ctx context.Context) (string, error) {
	name, err := r.value(ctx, "TARGET_INFO_SYSTEM_ENV", "value", "name = 'Hostname'")
	return strings.ToValidUTF8(names.Prefix(name, maxName), "\uFFFD"), err
}
