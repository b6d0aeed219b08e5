package observe

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/rangebridge/rangebridge/observe/internal/proflabel"
)

// The labels by which Pyroscope finds a trace's samples.
const (
	spanIDKey   = "span_id"
	spanNameKey = "span_name"
	traceIDKey  = "trace_id"
)

// rangeLabels are the labels that a range sets. An empty one is left out.
type rangeLabels struct{ name, spanID, spanName, traceID string }

// isRanges reports whether a range set the labels. The program may use one of the keys too.
func (l rangeLabels) isRanges() bool { return l.name != "" && l.spanName != "" }

// labelSet is an unchanging set of pprof labels, split into a range's and the program's own.
type labelSet struct {
	all  proflabel.Set
	ours rangeLabels
	// users holds keys and values in turn.
	users []string
}

var (
	noLabels labelSet
	// recentSets spares most ranges the making of a set, by the hash of their labels.
	recentSets [1024]atomic.Pointer[labelSet]
	hashSeed   = maphash.MakeSeed()
)

func joinLabels(ours rangeLabels, users []string) *labelSet {
	if ours == (rangeLabels{}) && len(users) == 0 {
		return &noLabels
	}
	hash := maphash.String(hashSeed, ours.name) + 31*maphash.String(hashSeed, cmp.Or(ours.spanID, ours.spanName))
	slot := &recentSets[hash%uint64(len(recentSets))]
	s := slot.Load()
	if s == nil || s.ours != ours || !slices.Equal(s.users, users) {
		s = newLabelSet(ours, users)
		slot.Store(s)
	}
	return s
}

func newLabelSet(ours rangeLabels, users []string) *labelSet {
	var buffer [16]string
	pairs := buffer[:0]
	for _, l := range [...][2]string{{rangeKey, ours.name}, {spanIDKey, ours.spanID}, {spanNameKey, ours.spanName}, {traceIDKey, ours.traceID}} {
		if l[1] != "" {
			pairs = append(pairs, l[0], l[1])
		}
	}
	return &labelSet{proflabel.New(append(pairs, users...)...), ours, users}
}

func splitLabels(all proflabel.Set) *labelSet {
	if all == noLabels.all {
		return &noLabels
	}
	s := &labelSet{all: all}
	for key, value := range all.All {
		switch key {
		case rangeKey:
			s.ours.name = value
		case spanIDKey:
			s.ours.spanID = value
		case spanNameKey:
			s.ours.spanName = value
		case traceIDKey:
			s.ours.traceID = value
		default:
			s.users = append(s.users, key, value)
		}
	}
	return s
}

// withUsers returns s with the program's own labels replaced.
func (s *labelSet) withUsers(users []string) *labelSet {
	if slices.Equal(s.users, users) {
		return s
	}
	return joinLabels(s.ours, users)
}
