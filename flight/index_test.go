package flight

import (
	"encoding/binary"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

// There are several times as many spans as slots, so most are displaced while others are looked for.
func TestTheIndexFindsASpanFromAddToRemove(t *testing.T) {
	x := new(index)
	var all testtool.Group
	for g := range 8 {
		all.Go(func() {
			spans := make([]heldSpan, 3000)
			for i := range spans {
				h := &spans[i]
				binary.BigEndian.PutUint64(h.key.span[:], uint64(g)<<32|uint64(i))
				x.add(h)
				if earlier := &spans[i/2]; x.find(h.key) != h || x.find(earlier.key) != earlier {
					t.Errorf("span %d or %d is lost", i, i/2)
					return
				}
			}
			for i := range spans {
				h := &spans[i]
				found := x.find(h.key)
				if x.remove(h); found != h || x.find(h.key) != nil {
					t.Errorf("span %d was lost, or outlasts its removal", i)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestTheIndexPrefersTheNewerOfTwoEqualIDs(t *testing.T) {
	x, older, newer := new(index), &heldSpan{}, &heldSpan{}
	x.add(older)
	x.add(newer)
	testtool.Want(t, "the newer is found", x.find(spanKey{}) == newer, true)
	x.remove(newer)
	testtool.Want(t, "then the older is", x.find(spanKey{}) == older, true)
}
