package nsight

// spanKey identifies a span.
type spanKey struct {
	trace [16]byte
	span  [8]byte
}

// spanInProcess is a span, and the process in which it ran.
type spanInProcess struct {
	spanKey
	process globalID
}

// markKept gives the kept trait to the ranges that the flight recorder exported: those
// of each marked span, and of every span beneath it in the same process. A traceparent
// that names one of these gets it too, in any process.
//
// parents begins with the spans that have no range, and is added to.
func (r *Report) markKept(marked []spanInProcess, parents map[spanInProcess][8]byte) {
	if len(marked) == 0 {
		return
	}
	traces := map[[16]byte]bool{}
	for _, s := range marked {
		traces[s.trace] = true
	}
	var ranges []int32
	for i := range r.first[Range+1] {
		if ids := r.IDs(i); ids != nil && traces[ids.Trace] {
			ranges = append(ranges, i)
			if !ids.Borrowed {
				parents[r.spanOf(i)] = ids.Parent
			}
		}
	}
	children := map[spanInProcess][]spanInProcess{}
	for child, parentID := range parents {
		parent := child
		parent.span = parentID
		children[parent] = append(children[parent], child)
	}

	keptIn := map[spanKey]globalID{}
	r.keptIn = keptIn
	for queue := marked; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if _, seen := keptIn[s.spanKey]; !seen {
			keptIn[s.spanKey] = s.process
			queue = append(queue, children[s]...)
		}
	}
	for _, i := range ranges {
		s, e := r.spanOf(i), &r.Events[i]
		if process, ok := keptIn[s.spanKey]; ok && (process == s.process || e.IsTraceparent()) {
			e.traits |= kept
		}
	}
}

// spanOf returns the span that a range's ids name, with the range's process.
func (r *Report) spanOf(i int32) spanInProcess {
	ids := r.IDs(i)
	return spanInProcess{spanKey{ids.Trace, ids.Span}, r.threadOf(i).process()}
}
