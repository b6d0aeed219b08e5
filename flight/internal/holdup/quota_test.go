package holdup

import (
	"testing"
	"testing/fstest"
	"time"
)

func TestThrottlingIsFoundInEachLayout(t *testing.T) {
	for name, c := range map[string]struct{ own, folder, limit, allowed, before, after string }{
		"version 2":      {"0::/a/b", "a/b", "cpu.max", "50000 100000", "throttled_usec 1000", "nr_throttled 9\nthrottled_usec 8000"},
		"a parent's":     {"0::/a/b", "a", "cpu.max", "50000 100000", "throttled_usec 0", "throttled_usec 7000"},
		"in a container": {"3:cpuset:/\n2:cpu,cpuacct:/docker/1f", "cpu", "cpu.cfs_quota_us", "50000", "throttled_time 0", "throttled_time 7000000"},
	} {
		stat, top := &fstest.MapFile{Data: []byte(c.before)}, "sys/fs/cgroup/"
		q := newQuota(fstest.MapFS{
			"proc/self/cgroup": {Data: []byte(c.own + "\n")}, top + "cpu.max": {Data: []byte("max 100000")},
			top + c.folder + "/" + c.limit: {Data: []byte(c.allowed)}, top + c.folder + "/cpu.stat": stat,
		})
		stat.Data = []byte(c.after + "\n")
		if first, second := q.throttled(), q.throttled(); first != 7*time.Millisecond || second != 0 || len(q.files) != 1 {
			t.Errorf("%s: %v and then %v, from %v", name, first, second, q.files)
		}
	}
}
