package atomicfile

import (
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A writer holds a lock on its temporary file, which the system drops however the process ends.
// Locks may not reach across hosts, so the name says which host made the file.

const (
	temporarySuffix = ".tmp"
	// staleAfter is when a file counts as left behind if its lock cannot tell.
	staleAfter = 24 * time.Hour
)

// ownPrefix begins the hidden names that this host makes.
var ownPrefix = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf(".rangebridge-%08x-", crc32.ChecksumIEEE([]byte(host)))
})

var temporaryName = regexp.MustCompile(`^\.rangebridge-([0-9a-f]{8}-)?[0-9a-f]{16}\.tmp$`)

// removeStale removes this user's temporary files that no write is using. dir is empty or ends
// in a separator. Failures are ignored, since the write does not depend on it.
func removeStale(dir string) {
	folder, err := os.Open(dir + ".")
	if err != nil {
		return
	}
	defer folder.Close()
	for err == nil {
		var names []string
		names, err = folder.Readdirnames(1024)
		for _, name := range names {
			if temporaryName.MatchString(name) {
				removeIfStale(dir+name, strings.HasPrefix(name, ownPrefix()))
			}
		}
	}
}

func removeIfStale(path string, fromThisHost bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || owner(info) != os.Geteuid() {
		return
	}
	if hasLocks && fromThisHost || time.Since(info.ModTime()) > staleAfter {
		removeUnlocked(path)
	}
}
