package descendants

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// process is what /proc says of a live process.
type process struct {
	id   int
	name string
	// began tells it from a later one with its id, and program differs after an exec; during one it is "".
	began, program string
	// user is its effective one.
	user int
}

func (p process) String() string { return fmt.Sprintf("process %d (%q)", p.id, p.name) }

func read(id int, file string) ([]byte, error) {
	return os.ReadFile(fmt.Sprintf("/proc/%d/%s", id, file))
}

// lookUp reports false for a process that has ended.
func lookUp(id int) (p process, ok bool) {
	const state, startTime, startCode, startStack = 0, 19, 23, 25 // among the fields after the name
	stat, _ := read(id, "stat")
	from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[to+1:]))
	if from < 0 || to < from || len(fields) <= startStack || fields[state] == "Z" {
		return p, false
	}
	p = process{id: id, name: string(stat[from+1 : to]), began: fields[startTime]}
	if fields[startCode] != "0" {
		p.program = fields[startCode] + " " + fields[startStack]
	}
	status, _ := read(id, "status")
	_, users, _ := strings.Cut(string(status), "\nUid:")
	_, err := fmt.Sscan(users, new(int), &p.user)
	return p, err == nil
}

// numbered returns the entries of a folder whose names are numbers.
func numbered(dir string) (ids []int) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// childrenOf also returns how many threads the process has.
func childrenOf(id int) (children []int, threads int) {
	all := numbered(fmt.Sprintf("/proc/%d/task", id))
	for _, thread := range all {
		list, _ := read(id, fmt.Sprintf("task/%d/children", thread))
		for field := range strings.FieldsSeq(string(list)) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	return children, len(all)
}

// variablesOf returns the variables that a process began with. intact is false if it has written
// over them, as a server does to change its title.
func variablesOf(id int) (variables []string, intact bool, err error) {
	text, err := read(id, "environ")
	for len(text) > 0 {
		var entry []byte
		entry, text, intact = bytes.Cut(text, []byte{0})
		if !intact || !bytes.Contains(entry, []byte("=")) {
			return nil, false, nil
		}
		variables = append(variables, string(entry))
	}
	return variables, err == nil, err
}
