package view

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/spans"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// About what each part of a request adds to the page, apart from its texts.
const requestBytes, rowBytes, eventBytes, pairBytes = 600, 140, 60, 12

// builder fills in the page's data.
type builder struct {
	*forest
	limits
	data      pageData
	texts     map[string]text
	resources map[*profile.Detail]int
	// bytes is about how large the data is so far, and bare counts the rows whose details found no room.
	bytes int
	bare  int64
}

func newBuilder(f *forest, l limits) *builder {
	return &builder{
		forest: f, limits: l, texts: map[string]text{"": 0}, resources: map[*profile.Detail]int{nil: 0},
		data: pageData{Version: dataVersion, Length: f.Length, Total: len(f.tops), Texts: []string{""}, Resources: []pairs{{}}},
	}
}

func (b *builder) text(s string) text {
	t, known := b.texts[s]
	if !known {
		t = text(len(b.data.Texts))
		b.texts[s], b.data.Texts, b.bytes = t, append(b.data.Texts, s), b.bytes+len(s)
	}
	return t
}

func (b *builder) pairs(attributes []profile.Attribute) (list pairs) {
	for _, a := range attributes {
		list = append(list, b.text(shown(a.Key)), b.text(shownValue(a.Value)))
	}
	b.bytes += pairBytes * len(attributes)
	return list
}

// request returns a request, with the snapshots that it and its parts replaced.
func (b *builder) request(m *member) *pageRequest {
	type part struct {
		service string
		parent  [8]byte
	}
	nodes, parts := b.nodes(m.top), map[part]*usual{}
	out, snapshots := b.oneState(nodes, m.usual), b.snapshots[nodes[0].IDs.Trace]
	if len(snapshots) == 0 {
		return out
	}
	unknown := b.learn(nil)
	for _, n := range nodes {
		parts[part{n.Service, n.IDs.Parent}] = unknown
	}
	parts[part{nodes[0].Service, nodes[0].IDs.Parent}] = m.usual
	for _, top := range snapshots {
		if u := parts[part{b.Ranges[top].Service, b.Ranges[top].IDs.Parent}]; u != nil && b.bytes < b.maxBytes {
			out.Earlier = append(out.Earlier, b.oneState(b.nodes(top), u))
		}
	}
	return out
}

func (b *builder) oneState(nodes []node, u *usual) *pageRequest {
	h := hearing{nodes: nodes, usual: u}
	v, root := h.judge(), nodes[0]
	out := &pageRequest{
		Key: fmt.Sprint("n", root.index), At: root.Start, Outcome: v.outcome, Lost: v.lost, AtMost: v.atMost, Compared: u.count,
		Rule: optional(root.Detail.Get(keptKey)), Snapshot: optional(root.Detail.Get(snapshotKey)), Chain: v.chain,
		Orphan: root.IDs.Parent != [8]byte{} && !root.Is(profile.Replaced),
	}
	if root.IDs.Trace != [16]byte{} {
		out.Trace = hex.EncodeToString(root.IDs.Trace[:])
	}
	if root.IDs.HasOwnSpan() {
		out.Key = fmt.Sprintf("%s-%x", out.Trace, root.IDs.Span)
	}
	b.bytes += requestBytes
	rowOf := b.addRows(out, &h, &v)
	for i := range out.Chain {
		link := &out.Chain[i]
		link.Part, link.Node = rowOf(link.Part), rowOf(link.Node)
		for _, name := range []*string{&link.Culprit, &link.Service, &link.Peer, &link.Why, &link.WhyAt} {
			*name = optional(*name)
		}
		if link.Node != profile.None && link.UsualSelf > 0 && !link.WorkedOut {
			addStatedUsual(out.Rows, link)
		}
	}
	if out.Failure = rowOf(v.failure); v.failure != profile.None {
		out.Error = b.errorOf(nodes, &v)
	}
	return out
}

// addStatedUsual gives a culprit's calls the length that they would have had with the recorder's usual self time.
func addStatedUsual(rows []pageRow, b *blame) {
	culprit := &rows[b.Node]
	if b.Calls == 1 && b.UsualCalls <= 1 {
		culprit.Usual = max(0, culprit.Length-b.Self) + b.UsualSelf
		return
	}
	// To the recorder, the time in another process was self time.
	elsewhere := map[int32]time.Duration{}
	for i := range rows {
		if rows[i].Service != culprit.Service || rows[i].Kind == "native" && culprit.Kind != "native" {
			elsewhere[rows[i].Above] += rows[i].Length
		}
	}
	perCall := time.Duration(float64(b.UsualSelf) / cmp.Or(b.UsualCalls, float64(b.Calls)))
	for i := range rows {
		// The figures are for one peer, and another call of that name may have gone to another.
		if row := &rows[i]; row == culprit || row.Name == culprit.Name && row.Service == culprit.Service && b.Peer == "" {
			row.Usual = max(0, row.Length-row.Self-elsewhere[int32(i)]) + perCall
		}
	}
}

// addRows adds the nodes that there is room for, with what hangs on them. It returns where each went.
func (b *builder) addRows(out *pageRequest, h *hearing, v *verdict) (rowOf func(node int32) int32) {
	rows := slices.Repeat([]int32{profile.None}, len(h.nodes))
	rowOf = func(node int32) int32 {
		if node == profile.None {
			return profile.None
		}
		return rows[node]
	}
	root, wanted, self := h.nodes[0], b.choose(h.nodes, v), selfTimes(h.nodes)
	for i, n := range h.nodes {
		for _, key := range []string{spans.DroppedRangesKey, spans.DroppedMemoryKey} {
			dropped, _ := strconv.Atoi(n.Detail.Get(key))
			out.Dropped += dropped
		}
		if !wanted[i] {
			out.LeftOut++
			continue
		}
		row := b.row(n, root.Range)
		row.Above, row.Self, row.Usual, row.Critical = rowOf(n.above), self[i], h.usual.length(n), h.onPath(i)
		rows[i], out.Rows = int32(len(out.Rows)), append(out.Rows, row)
	}
	for i, n := range h.nodes {
		if wanted[i] {
			b.addBeside(out, n, rows[i], root.Start)
		}
	}
	b.bytes += rowBytes * len(out.Rows)
	return rowOf
}

// choose says which nodes there is room for: those of the verdict, and then the longest, each with all above it.
func (b *builder) choose(nodes []node, v *verdict) []bool {
	if len(nodes) <= b.maxRows {
		return slices.Repeat([]bool{true}, len(nodes))
	}
	worth, order := make([]time.Duration, len(nodes)), make([]int32, len(nodes))
	needed := []int32{v.failure}
	for _, link := range v.chain {
		needed = append(needed, link.Part, link.Node)
	}
	for _, i := range needed {
		if i != profile.None {
			worth[i] = math.MaxInt64
		}
	}
	for i, n := range slices.Backward(nodes) {
		if order[i], worth[i] = int32(i), max(worth[i], n.Length()); i > 0 {
			worth[n.above] = max(worth[n.above], worth[i])
		}
	}
	slices.SortFunc(order, func(i, j int32) int { return cmp.Or(cmp.Compare(worth[j], worth[i]), cmp.Compare(i, j)) })
	wanted := make([]bool, len(nodes))
	for _, i := range order[:b.maxRows] {
		wanted[i] = true
	}
	return wanted
}

func (b *builder) row(n node, root *profile.Range) pageRow {
	row := pageRow{
		Name: b.text(shown(n.Name)), Service: b.text(optional(n.Service)), Tie: n.tie,
		Start: n.Start - root.Start, Length: n.Length(), Failed: n.Is(profile.Failed), Unfinished: n.Clipped,
	}
	if n.Guard != n.Name {
		row.Like = b.text(shown(n.Guard))
	}
	if n.IDs.HasOwnSpan() {
		row.Span = hex.EncodeToString(n.IDs.Span[:])
	}
	if n.IDs.Valid() && n.IDs.Trace != root.IDs.Trace {
		row.Trace = hex.EncodeToString(n.IDs.Trace[:])
	}
	switch {
	case n.Detail.Get("gpu.activity") != "":
		row.Kind = "gpu"
	case n.Detail.Get("nsight.kind") != "":
		row.Kind = "native"
	}
	if !b.hasRoomForDetails() {
		b.bare++
		return row
	}
	about := slices.DeleteFunc([]profile.Attribute{{Key: "scope", Value: n.Domain}, {Key: "thread", Value: n.Track}},
		func(a profile.Attribute) bool { return a.Value == "" || a.Value == n.Detail.Get("otel.scope.name") })
	row.Attributes = b.pairs(slices.Concat(n.Detail.All(), about))
	if n.Detail != nil {
		row.Resource = b.resource(n.Detail.Resource)
	}
	return row
}

// hasRoomForDetails lets the request that fills the page go somewhat past that.
func (b *builder) hasRoomForDetails() bool { return b.bytes < b.maxBytes+b.maxBytes/4 }

func (b *builder) resource(d *profile.Detail) int {
	if _, known := b.resources[d]; !known {
		b.resources[d], b.data.Resources = len(b.data.Resources), append(b.data.Resources, append(pairs{}, b.pairs(d.All())...))
	}
	return b.resources[d]
}

// addBeside adds a node's events and links to its row, and rows for its device work and for what was inferred of it.
func (b *builder) addBeside(out *pageRequest, n node, row int32, origin time.Duration) {
	service := out.Rows[row].Service
	for _, i := range b.marks.of(n.index) {
		switch m := &b.Marks[i]; {
		case !b.hasRoomForDetails():
			b.bare++
			return
		case m.Inferred:
			out.Rows = append(out.Rows, pageRow{
				Above: row, Kind: "inferred", Name: b.text(shown(m.Name)), Service: service,
				Start: m.At - origin, Length: m.Length, Attributes: b.pairs(m.Detail.All()),
			})
		default:
			event := pageEvent{Name: b.text(shown(m.Name)), At: m.At - origin, Attributes: b.pairs(m.Detail.All())}
			if m.Link.Valid() && m.Link.Span != m.IDs.Span { // a timeline's own marks link to themselves
				event.Trace, event.Span = hex.EncodeToString(m.Link.Trace[:]), hex.EncodeToString(m.Link.Span[:])
			}
			out.Rows[row].Events, b.bytes = append(out.Rows[row].Events, event), b.bytes+eventBytes
		}
	}
	for _, i := range b.launches.of(n.index) {
		if len(out.Rows) >= 2*b.maxRows {
			out.LeftOut++
			continue
		}
		w := &b.Device[i]
		out.Rows = append(out.Rows, pageRow{
			Above: row, Kind: "gpu", Name: b.text(shown(cmp.Or(w.Name, n.Name))), Service: service, Start: w.Start - origin, Length: w.End - w.Start,
		})
	}
}
