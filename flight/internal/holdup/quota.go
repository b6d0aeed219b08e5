package holdup

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// quota reads for how long the kernel has held the process to its cgroups' share of the processors.
type quota struct {
	root  fs.FS
	files []string
	total time.Duration
}

// throttled returns by how much that has grown since the last call. The first finds the files, and returns 0.
func (q *quota) throttled() time.Duration {
	if q.root == nil {
		*q = newQuota(os.DirFS("/"))
	}
	before := q.total
	q.total = q.read()
	return q.total - before
}

// newQuota finds each cgroup with a quota, from the process's own up. In a container, the folders
// that are named may be missing, and the top one is the container's.
func newQuota(root fs.FS) quota {
	q := quota{root: root}
	for line := range strings.Lines(q.text("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		mount, limit := "sys/fs/cgroup", "cpu.max"
		if controllers := fields[1]; slices.Contains(strings.Split(controllers, ","), "cpu") {
			mount, limit = mount+"/cpu", "cpu.cfs_quota_us"
		} else if controllers != "" {
			continue
		}
		for group, more := path.Clean("/"+fields[2]), true; more; group, more = path.Dir(group), group != "/" {
			if allowed := q.text(path.Join(mount, group, limit)); allowed != "" && allowed[0] >= '0' && allowed[0] <= '9' {
				q.files = append(q.files, path.Join(mount, group, "cpu.stat"))
			}
		}
	}
	q.total = q.read()
	return q
}

var units = map[string]time.Duration{"throttled_usec": time.Microsecond, "throttled_time": time.Nanosecond}

func (q *quota) read() (total time.Duration) {
	for _, file := range q.files {
		for line := range strings.Lines(q.text(file)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			n, _ := strconv.ParseInt(value, 10, 64)
			total += time.Duration(n) * units[name]
		}
	}
	return total
}

// text is empty for a file that cannot be read.
func (q *quota) text(file string) string {
	content, _ := fs.ReadFile(q.root, file)
	return string(content)
}
