package input

import "github.com/rangebridge/rangebridge/internal/profile"

// NameServices puts each range's service before its name and its guard, if any of the profiles has
// several services. Rows that go by name then keep those apart.
func NameServices(profiles ...*profile.Profile) {
	kinds, several := map[*profile.Kind]bool{}, false
	for _, p := range profiles {
		for i := range p.Ranges {
			kinds[p.Ranges[i].Kind] = true
		}
		several = several || p.HasSeveralServices()
	}
	for kind := range kinds {
		if several && kind.Service != "" {
			kind.Name, kind.Guard = kind.Service+": "+kind.Name, kind.Service+": "+kind.Guard
		}
	}
}
