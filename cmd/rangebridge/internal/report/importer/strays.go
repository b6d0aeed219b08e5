package importer

import (
	"encoding/binary"
	"time"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/report/nsight"
)

// groupSize is how many stray calls, or pieces of device work with no launch, share
// a made-up root. It does not follow any flag, so that their ids do not either.
const groupSize = 2000

// group is a made-up root span. Without it each stray would be a trace of its own.
type group struct {
	id         [8]byte
	process    int
	start, end time.Duration
}

// isStray reports whether an anchor is CUDA work outside any range.
func (p *Plan) isStray(anchor int32) bool { return p.report.Events[anchor].Kind != nsight.Range }

// groupID is shared by the strays of one process within one stretch of the events.
func (p *Plan) groupID(anchor int32) (id [8]byte) {
	binary.BigEndian.PutUint64(id[:], p.report.Hash(^uint64(anchor/groupSize), uint64(p.report.Process(anchor))))
	return id
}

func (p *Plan) groupStrays() {
	r, index := p.report, map[[8]byte]int{}
	for i := range int32(len(p.fates)) {
		anchor, e := r.Anchor(i), &r.Events[i]
		if p.fates[i] != Sent || !p.isStray(anchor) {
			continue
		}
		id := p.groupID(anchor)
		if _, ok := index[id]; !ok {
			index[id], p.groups = len(p.groups), append(p.groups, group{id, r.Process(anchor), e.Start, e.End})
		}
		g := &p.groups[index[id]]
		g.start, g.end = min(g.start, e.Start), max(g.end, e.End)
	}
}
