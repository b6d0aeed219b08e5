package doctor

import (
	"cmp"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
)

var (
	// pullName matches the instances of iter.Pull and iter.Pull2, and not their closures.
	pullName = regexp.MustCompile(`^iter\.Pull2?\[.*\]$`)
	// closureName matches functions that may be named after a package that they were inlined into.
	closureName = regexp.MustCompile(`\.(func|gowrap|deferwrap)\d|-range\d`)
	// landmarks are functions that every Go program calls directly.
	landmarks = []string{
		"runtime.gopanic", "runtime.growslice", "runtime.mallocgc", "runtime.newobject", "runtime.throw",
		"runtime.lock2", "runtime.unlock2", "runtime.printstring", "runtime.schedule", "runtime.gopark",
	}
)

// pullCallers returns each package that calls iter.Pull, with the place of one call, in
// order. It reads the machine code, and so misses a call through a function value.
func (e *executable) pullCallers() []string {
	section := e.Section(".text")
	if section == nil {
		return nil
	}
	code, err := section.Data()
	if err != nil {
		return nil
	}
	start, found := e.goCodeStart(code)
	if !found {
		return nil
	}
	pulls := map[int]bool{}
	for _, f := range e.table.Funcs {
		if pullName.MatchString(f.Name) {
			pulls[int(f.Entry)] = true
		}
	}
	places := map[string]string{}
	for site, target := range directCalls(e.Machine, code[start:]) {
		if !pulls[target] {
			continue
		}
		file, line, caller := e.table.PCToLine(uint64(site))
		if caller == nil || caller.PackageName() == "iter" {
			continue
		}
		pkg := e.packageOf(file, caller)
		places[pkg] = cmp.Or(places[pkg], fmt.Sprintf("%s (%s:%d)", pkg, path.Base(file), line))
	}
	return slices.Sorted(maps.Values(places))
}

// goCodeStart returns where the Go functions begin in code. The system's linker puts C
// code before them, and a stripped file does not say how much. There is only one offset
// at which every landmark is the target of a call.
func (e *executable) goCodeStart(code []byte) (start int, found bool) {
	var entries []int
	for _, name := range landmarks {
		if f := e.table.LookupFunc(name); f != nil {
			entries = append(entries, int(f.Entry))
		}
	}
	if len(entries) <= len(landmarks)/2 {
		return 0, false
	}
	called := map[int]bool{}
	for _, target := range directCalls(e.Machine, code) {
		called[target] = true
	}
	for target := range called {
		start := target - entries[0]
		if start >= 0 && !slices.ContainsFunc(entries, func(entry int) bool { return !called[start+entry] }) {
			return start, true
		}
	}
	return 0, false
}

// directCalls yields the offsets of each call within code and of its target. On amd64,
// other bytes can look like a call, but hardly ever one that lands on a function.
func directCalls(machine elf.Machine, code []byte) iter.Seq2[int, int] {
	const callOpcode, branchAndLink = 0xe8, 0b100101
	return func(yield func(site, target int) bool) {
		for site := 0; site+4 <= len(code); site++ {
			target := -1
			switch word := binary.LittleEndian.Uint32(code[site:]); {
			case machine == elf.EM_X86_64 && code[site] == callOpcode && site+5 <= len(code):
				target = site + 5 + int(int32(binary.LittleEndian.Uint32(code[site+1:])))
			case machine == elf.EM_AARCH64 && site%4 == 0 && word>>26 == branchAndLink:
				target = site + int(int32(word<<6)>>4) // a signed count of instructions, in 26 bits
			}
			if target >= 0 && target < len(code) && !yield(site, target) {
				return
			}
		}
	}
}

// packageOf returns the package of file, whose code is in caller, perhaps inlined. If
// the package has no function left to give its name, the result is the file's folder.
func (e *executable) packageOf(file string, caller *gosym.Func) string {
	folder := path.Dir(file)
	namesFolder := func(f gosym.Func) bool {
		home, _, _ := e.table.PCToLine(f.Entry)
		return path.Dir(home) == folder && !closureName.MatchString(f.Name)
	}
	if !namesFolder(*caller) {
		i := slices.IndexFunc(e.table.Funcs, namesFolder)
		if i < 0 {
			return folder
		}
		caller = &e.table.Funcs[i]
	}
	// The linker escapes the dots in a path's last part.
	pkg, err := url.PathUnescape(caller.PackageName())
	if err != nil {
		return folder
	}
	return pkg
}
