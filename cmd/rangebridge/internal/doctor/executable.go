package doctor

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// executable is a Go program or library, as its file describes it.
type executable struct {
	*elf.File
	// table is the runtime's own list of functions, which stripping leaves in place.
	// Its addresses count from the first Go function.
	table *gosym.Table
	// rawTable also holds the names of functions that were only ever inlined.
	rawTable []byte
}

// readFunctions fills in the table.
func (e *executable) readFunctions() error {
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		section := e.Section(name)
		if section == nil {
			continue
		}
		data, err := section.Data()
		if err != nil {
			return err
		}
		// The system's linker may have put the table in the middle of other data.
		start := bytes.Index(data, e.tableHeader())
		if start < 0 || !countFits(data[start:]) {
			continue
		}
		e.rawTable = data[start:]
		e.table, err = gosym.NewTable(nil, gosym.NewLineTable(e.rawTable, 0))
		return err
	}
	return errors.New("the binary has no table of Go functions in a known format")
}

// tableHeader returns the table's magic number, padding, instruction size and pointer size.
func (e *executable) tableHeader() []byte {
	instruction := byte(1)
	if e.Machine == elf.EM_AARCH64 {
		instruction = 4
	}
	return []byte{0xf1, 0xff, 0xff, 0xff, 0, 0, instruction, 8}
}

// countFits reports whether a table has room for the functions that it claims. gosym
// allocates for them all before it looks.
func countFits(table []byte) bool {
	const countAt, entrySize = 8, 8
	return len(table) >= countAt+8 && binary.LittleEndian.Uint64(table[countAt:]) <= uint64(len(table)/entrySize)
}

// functions yields the name of each function that has code of its own.
func (e *executable) functions(yield func(string) bool) {
	for _, f := range e.table.Funcs {
		if !yield(f.Name) {
			return
		}
	}
}

// links reports whether the name of any function starts with prefix.
func (e *executable) links(prefix string) bool {
	return slices.ContainsFunc(e.table.Funcs, func(f gosym.Func) bool { return strings.HasPrefix(f.Name, prefix) })
}

// uses reports whether the function of that name is linked or inlined.
func (e *executable) uses(function string) bool {
	return bytes.Contains(e.rawTable, []byte(function+"\x00"))
}

// static reports whether the file has neither a loader nor shared libraries.
func (e *executable) static() bool {
	needed, _ := e.ImportedLibraries()
	return len(needed) == 0 && !slices.ContainsFunc(e.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
