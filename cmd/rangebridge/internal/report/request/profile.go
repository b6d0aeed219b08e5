package request

import (
	"context"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
	"github.com/rangebridge/rangebridge/internal/base/payload"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// Profile returns a report's ranges, related as [Tree] shows them, and its device work.
// A span has the last name that it was given.
func Profile(ctx context.Context, r *nsight.Report) (*profile.Profile, error) {
	f, err := newForest(r)
	if err != nil {
		return nil, err
	}
	p := &profile.Profile{NamesOnly: true}
	if r.Epoch != 0 {
		p.Began = time.Unix(0, r.Epoch)
	}
	kindOf, err := f.readKinds(ctx)
	if err != nil {
		return nil, err
	}
	indexes := f.addRanges(p, kindOf)
	for i := range int32(len(r.Events)) {
		e := &r.Events[i]
		p.Length = max(p.Length, e.End)
		if e.Kind.OnDevice() && kindOf[i] != nil {
			p.Device = append(p.Device, profile.DeviceWork{Name: kindOf[i].Name, Start: e.Start, End: e.End, Launch: f.rangeAbove(i, indexes)})
		}
	}
	p.Notes, err = notes(ctx, r, len(p.Ranges) > 0)
	return p, err
}

// notes returns a report's notes, after the reason why it has no ranges, if so. A window gives its own reason.
func notes(ctx context.Context, r *nsight.Report, hasRanges bool) ([]string, error) {
	all, err := r.Notes(ctx)
	if err != nil || hasRanges || r.IsWindow() {
		return all, err
	}
	why, err := r.WhyNoRanges(ctx)
	return append([]string{why}, all...), err
}

// readKinds returns the names of each event, or nil for one that a profile leaves out.
func (f *forest) readKinds(ctx context.Context) ([]*profile.Kind, error) {
	r := f.report
	kindOf, shared := make([]*profile.Kind, len(r.Events)), map[profile.Kind]*profile.Kind{}
	renames := r.Renames(func([8]byte) bool { return true })
	want := func(i int32) bool {
		return r.Events[i].Kind != nsight.Call && !r.Events[i].Untimed && !r.Events[i].IsTraceparent()
	}
	return kindOf, r.Describe(ctx, want, func(i int32, d *nsight.Detail) error {
		if d.Name == payload.RangeWindow && r.Events[i].IsOurs() && r.IDs(i) == nil {
			return nil
		}
		if name, ok := renames[r.SpanID(i)]; ok {
			d.Name = name
		}
		kind := profile.Kind{Name: d.Name, Guard: d.Name, Domain: d.Domain}
		if shared[kind] == nil {
			shared[kind] = &profile.Kind{Name: d.Name, Guard: d.Name, Domain: d.Domain}
		}
		kindOf[i] = shared[kind]
		return nil
	})
}

// addRanges returns where each event is among the profile's ranges, or None.
func (f *forest) addRanges(p *profile.Profile, kindOf []*profile.Kind) (indexes []int32) {
	r := f.report
	var order []int32
	for i, kind := range kindOf {
		if kind != nil && r.Events[i].Kind == nsight.Range {
			order = append(order, int32(i))
		}
	}
	slices.SortFunc(order, r.ByStart)
	indexes, p.Ranges = slices.Repeat([]int32{profile.None}, len(r.Events)), make([]profile.Range, len(order))
	for n, i := range order {
		e := &r.Events[i]
		p.Ranges[n] = profile.Range{Kind: kindOf[i], Start: e.Start, End: e.End, Parent: f.rangeAbove(i, indexes), Clipped: e.Unclosed || e.BeganEarlier()}
		if !r.SpanIDsOnly {
			p.Ranges[n].IDs.Trace = r.TraceID(r.Anchor(i))
		}
		indexes[i] = int32(n)
	}
	return indexes
}

// rangeAbove returns the index of the nearest event above i that has one, or None.
func (f *forest) rangeAbove(i int32, indexes []int32) int32 {
	for i = f.parents[i]; i != nsight.None; i = f.parents[i] {
		if indexes[i] != profile.None {
			return indexes[i]
		}
	}
	return profile.None
}
