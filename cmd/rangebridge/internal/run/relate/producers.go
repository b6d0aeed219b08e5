package relate

import (
	"bytes"
	"strings"

	"github.com/rangebridge/rangebridge/cmd/rangebridge/internal/run/ring"
	"github.com/rangebridge/rangebridge/internal/profile/pytorch"
)

// setName gives a native range its name, less what PyTorch adds to tell one call from the next.
func (n *node) setName(raw []byte) {
	if !bytes.Contains(raw, []byte(" = ")) {
		n.name = append(n.name, raw...)
		return
	}
	operator, fields := pytorch.SplitName(strings.ToValidUTF8(string(raw), "\uFFFD"))
	n.name, n.attributes = append(n.name, operator...), append(n.attributes, fields...)
}

// isLibrarysWorker knows the threads of TBB and of LLVM's OpenMP, by the names that those give through ITT.
func isLibrarysWorker(t *ring.Thread) bool {
	return strings.HasPrefix(t.Name, "TBB Worker Thread") || strings.HasPrefix(t.Name, "OMP Worker Thread")
}

// repeatsItsCaller reports whether an outermost range is only a library's copy, on one of its
// own threads, of the task that it has on the caller's.
func (r *Relater) repeatsItsCaller(n *node) bool {
	return n.itt && (strings.HasPrefix(n.domain, "tbb") && isLibrarysWorker(n.thread) ||
		r.config.OneDNNRepeats && strings.HasPrefix(n.domain, "dnnl") && n.thread.ID != n.thread.Process)
}
