package site

import (
	"strings"
	"testing"

	"github.com/rangebridge/rangebridge/internal/native/goroutine"
)

func TestTheLineIsTheUsers(t *testing.T) {
	const lock, choice = "runtime.gopark sync.(*Mutex).Lock ", "runtime.gopark runtime.selectgo "
	for stack, want := range map[string]string{
		lock + "lib.io/log.Print shop/index.(*Shard).Lookup main.main": "lock index.(*Shard).Lookup f.go:4",
		lock + "log.Print lib.io/yaml%2ev3.Load lib.io/web.Serve":      "lock yaml.v3.Load f.go:4",
		lock + "shopping/cart.Add lib.io/web.Serve":                    "lock web.Serve f.go:4",
		lock + "net/http.(*conn).serve":                                "lock ",
		choice + "net/http.(*persistConn).roundTrip shop.Get":          "network shop.Get f.go:4",
		choice + "net/http.(*Transport).getConn shop.Get":              "wait shop.Get f.go:4",
		choice + "shop.(*limiter).RoundTrip net/http.send shop.Get":    "channel shop.(*limiter).RoundTrip f.go:3",
		"runtime.gopark runtime.gcAssistAlloc runtime.mallocgc shop.F": "gc ",
	} {
		var frames []goroutine.Frame
		for i, function := range strings.Fields(stack) {
			frames = append(frames, goroutine.Frame{Function: function, File: "/src/f.go", Line: i + 1})
		}
		if site := describe(goroutine.Parked, frames, "shop"); string(site.Cause)+" "+site.At != want {
			t.Errorf("%s gives %+v", stack, site)
		}
	}
	if site := describe(goroutine.Parked, []goroutine.Frame{{Function: "runtime.gopark"}, {Function: "runtime.newKindOfWait"}}, "shop"); site != nil {
		t.Errorf("an unknown wait gives %+v", site)
	}
}
