package ring

import "time"

// Epoch follows the time of day at which the records' clock read 0.
type Epoch struct {
	now  func() time.Duration
	unix time.Duration
}

// NewEpoch returns the epoch of a clock.
func NewEpoch(now func() time.Duration) *Epoch {
	e := &Epoch{now: now}
	e.unix, _ = e.measure(20)
	return e
}

// Unix returns the Unix time, in nanoseconds, of a record's time.
func (e *Epoch) Unix(t time.Duration) int64 { return int64(e.unix + t) }

// Update notices that the time of day has been set, or that the machine has slept.
// Otherwise the epoch stays exactly as it is, so that nested ranges stay nested.
func (e *Epoch) Update() {
	const smallestStep = 100 * time.Microsecond
	if unix, doubt := e.measure(2); (unix - e.unix).Abs() > smallestStep+doubt {
		e.unix, _ = e.measure(20)
	}
}

// measure keeps the closest of several readings, as any one may be preempted.
func (e *Epoch) measure(readings int) (unix, doubt time.Duration) {
	for i := range readings {
		before, wall, after := e.now(), time.Duration(time.Now().UnixNano()), e.now()
		if i == 0 || after-before < doubt {
			unix, doubt = wall-before-(after-before)/2, after-before
		}
	}
	return unix, doubt
}
