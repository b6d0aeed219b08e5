package clock

import (
	"testing"
	"time"
)

func TestTicksConvertToGoTimes(t *testing.T) {
	for name, counter := range map[string]bool{"ordinary": false, "as the kernel says": kernelTrustsCounter()} {
		t.Run(name, func(t *testing.T) {
			start(counter)
			opened := Read()
			before, from := time.Now(), Now()
			time.Sleep(20 * time.Millisecond)
			to, after := Now(), time.Now()
			const slack = 200 * time.Microsecond
			for _, scale := range []Scale{Recent(to), Present(), Between(opened, Read())} {
				length := scale.Duration(to - from)
				if length < 20*time.Millisecond-slack || length > after.Sub(before)+slack ||
					scale.Time(from).Before(before.Add(-slack)) || scale.Time(to).After(after.Add(slack)) {
					t.Errorf("%v from %v, but Go measured %v from %v", length, scale.Time(from), after.Sub(before), before)
				}
			}
		})
	}
}
