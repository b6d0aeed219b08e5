package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

func needGoroutines(t *testing.T) {
	t.Helper()
	if goroutine.Current() == goroutine.Unknown {
		t.Skip("regions are siblings on this platform")
	}
}

func wantNoNest(t *testing.T) {
	t.Helper()
	if held := openRegions.current(); held != nil && held.serial == goroutine.CurrentSerial() && (held.top != nil || !held.isFirst) {
		t.Error("the goroutine still has a region in a nest, or holds one that it should give up")
	}
}

func TestRegionsNestByGoroutineAndContext(t *testing.T) {
	needGoroutines(t)
	e, o := observed()
	request, other := begin(e, "request", &Site{}, nil, nil), begin(e, "other", &Site{}, nil, nil)
	a := region(e, "a", request)
	elsewhere(func() { region(e, "beside", request).End() })
	foreign := region(e, "foreign", other)
	region(e, "b", request).End()
	foreign.End()
	span := begin(e, "span", &Site{}, nil, request)
	region(e, "c", span).End()
	span.End()
	a.End()
	o.want(t, ">request >other request>a request>beside beside. other>foreign a>b b. foreign. a>span span>c c. span. a.")
	wantNoNest(t)
}

func TestWrongEndsOfARegionHarmNoOther(t *testing.T) {
	needGoroutines(t)
	e, o := observed()
	stale := region(e, "stale", nil)
	stale.End()
	a := region(e, "a", nil) // most likely in the same frame
	stale.End()
	elsewhere(stale.End)
	b, c := region(e, "b", nil), region(e, "c", nil)
	b.End()
	elsewhere(c.End)
	region(e, "d", nil).End()
	c.End()
	a.End()
	o.want(t, ">stale stale. >a a>b b>c b. c. a>d d. a.")
	wantNoNest(t)
}

func TestRegionOfADeadGoroutineAdoptsNoOther(t *testing.T) {
	needGoroutines(t)
	e, o := observed()
	const goroutines = 200 // enough for many to get the ID of an earlier one
	left := make(chan Region, goroutines)
	for range goroutines {
		go func() {
			begin(e, "span", &Site{}, nil, nil).End()
			left <- region(e, "left", nil)
		}()
		time.Sleep(100 * time.Microsecond) // tells the race detector of no order
	}
	for range goroutines {
		r := <-left
		elsewhere(r.End)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if said := strings.Join(o.words, " "); strings.Contains(said, "left>") || strings.Count(said, "left.") != goroutines {
		t.Errorf("the calls are %.300s", said)
	}
}

func TestRegionsThatNeverEndStayUnderTheCap(t *testing.T) {
	needGoroutines(t)
	e, _ := observed()
	var open []Region
	for range 3*MaxRegionDepth + 1 {
		open = append(open, region(e, "leak", nil))
	}
	if held := openRegions.current(); held.top.depth != 0 || e.Stats().Misuse != 3 {
		t.Errorf("%d deep, with %+v", held.top.depth, e.Stats())
	}
	for _, r := range open {
		r.End()
	}
	wantNoNest(t)
}

func TestOnlyABucketsFirstNestIsHeldForGood(t *testing.T) {
	needGoroutines(t)
	first := &openRegions.makeBucket(goroutine.Current()).nests[0]
	defer first.holder.Store(first.holder.Swap(1))
	e, o := observed()
	a := region(e, "a", nil)
	region(e, "b", nil).End()
	a.End()
	o.want(t, ">a a>b b. a.")
	if openRegions.current() != nil {
		t.Error("the goroutine still holds a nest")
	}
}

func TestFullBucketMakesSiblings(t *testing.T) {
	needGoroutines(t)
	bucket := openRegions.makeBucket(goroutine.Current())
	for i := range bucket.nests {
		bucket.nests[i].holder.Store(1)
		defer bucket.nests[i].holder.Store(0)
	}
	e, o := observed()
	a := region(e, "a", nil)
	region(e, "b", nil).End()
	a.End()
	o.want(t, ">a >b b. a.")
}

func TestRegionThatStaysOnItsThreadIsNotReused(t *testing.T) {
	e, tool := withTool(t, roomy)
	a, inner := region(e, "a", nil), begin(e, "inner", &Site{Pin: true}, nil, nil)
	a.End()
	b := region(e, "b", nil)
	b.End()
	inner.End()
	tool.want(t, "a( inner( b( ) ) )")
	if a.frame == b.frame || e.Stats().Pinned != 0 {
		t.Errorf("the frame was reused, or a pin is left: %+v", e.Stats())
	}
}
