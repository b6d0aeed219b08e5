package why

import (
	"cmp"
	"slices"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/keep/tree"
)

// Beside returns what a goroutine's stays show of it during a child on another goroutine, which has
// the stays ofChild. The stay that counts is the last before the child's end, and must cover most of it.
func Beside(child Stretch, stays, ofChild []*Stay) tree.Activity {
	var last *Stay
	for _, s := range stays {
		if s.From < child.To && s.To > child.From && s.Looks > 1 && (last == nil || s.From > last.From) {
			last = s
		}
	}
	if last == nil {
		return tree.Unclear
	}
	seen := last.asleep // a range may poll with several waits
	if last.Cause == Running {
		seen = last.Stretch
	}
	covers := 2*Stretch{max(child.From, seen.From), min(child.To, seen.To)}.Length() > child.Length()
	var did tree.Activity
	switch last.Cause {
	case Sleep, Network, Running:
		did, covers = tree.Occupied, covers && seen.To > child.To-child.Length()/3 // looks can be that far apart
	case Lock, Syscall:
		did = tree.Blocked
	case Wait:
		if last.IsPool {
			did = tree.Blocked
		}
	case Channel:
		did = besideOnChannel(last, ofChild)
	}
	if did != tree.Unknown && !covers {
		return tree.Diverted
	}
	return did
}

// besideOnChannel allows for a parent and a child that wait for the same thing.
func besideOnChannel(parent *Stay, ofChild []*Stay) tree.Activity {
	switch child := longest(ofChild); {
	case child == nil || child.Cause != Channel:
		return tree.Unknown
	case child.At != "" && child.At == parent.At:
		return tree.Blocked
	default:
		return tree.Unclear
	}
}

// BesideOwnCall returns what a goroutine's stays show of it during a call that it made, and may have left open.
func BesideOwnCall(call Stretch, stays []*Stay) tree.Activity {
	var inside, away, occupied time.Duration
	for _, s := range stays {
		switch {
		case !call.has(s.From), s.Cause.IsProcessWide():
		case s.Call != NoCall && !s.LeftCall:
			inside += s.Weight
		case s.Looks == 1:
		// It may be using this call or another, or waiting for a goroutine that does.
		case s.Call != NoCall, s.Cause == Channel, s.Cause == Wait:
			away += s.Weight
		default:
			away, occupied = away+s.Weight, occupied+s.Weight
		}
	}
	switch {
	case inside+away == 0:
		return tree.Unclear
	case inside >= away:
		return tree.Unknown
	case 2*occupied > call.Length():
		return tree.Occupied
	default:
		return tree.Diverted
	}
}

// Diverted yields the stays of the latest round that show a range doing something else than wait for its open child.
func (l *Log) Diverted(yield func(*Stay) bool) {
	for _, t := range l.last {
		if s := t.stay; s != nil && s.HasChild && s.IsSure() && Beside(s.Stretch, []*Stay{s}, nil) >= tree.Blocked && !yield(s) {
			return
		}
	}
}

// Itself returns what the stays of one range show it to have mostly done.
func Itself(stays []*Stay) tree.Activity {
	switch s := longest(stays); {
	case s == nil || !s.IsSure() || s.Cause.IsProcessWide():
		return tree.Unknown
	case s.Cause == Lock, s.Cause == Channel, s.Cause == Wait:
		return tree.Blocked
	default:
		return tree.Occupied
	}
}

func longest(stays []*Stay) *Stay {
	if len(stays) == 0 {
		return nil
	}
	return slices.MaxFunc(stays, func(a, b *Stay) int { return cmp.Compare(a.Weight, b.Weight) })
}
