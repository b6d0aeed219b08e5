package nsight

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rangebridge/rangebridge/internal/base/payload"
)

// A range with no span of its own shares its ids with others, so the mark that renames it
// also gives its first name. It is the range with those that is open at the time.

// maxRenameDepth caps how far above a mark its range is looked for, where several could be meant.
const maxRenameDepth = 64

type namesakeKey struct {
	process globalID
	span    [8]byte
	name    string
}

// namesakes are the ranges that have one key, and the marks that rename them.
type namesakes struct {
	ranges []int32
	marks  []spanlessRename
}

type spanlessRename struct {
	name   string
	thread globalID
	at     time.Duration
}

func (l *loader) noteSpanlessRename(mark string, span [8]byte, thread globalID, at time.Duration) {
	name, first, ok := strings.Cut(strings.TrimPrefix(mark, payload.MarkRenamed), payload.RenamedFrom)
	if !ok {
		return
	}
	key := namesakeKey{thread.process(), span, first}
	if l.namesakes[key] == nil {
		l.namesakes[key] = &namesakes{}
	}
	l.namesakes[key].marks = append(l.namesakes[key].marks, spanlessRename{clean(name), thread, at})
}

// renameSpanless fills lastNames. A mark that could mean several ranges, of which none holds its thread, renames none.
func (l *loader) renameSpanless(ctx context.Context) error {
	if len(l.namesakes) == 0 {
		return nil
	}
	groupOf := map[int32]*namesakes{}
	isSpanless := func(i int32) bool { return l.Events[i].IsOurs() && !l.IsGoSpan(i) && !l.Events[i].Untimed }
	err := l.Describe(ctx, isSpanless, func(i int32, d *Detail) error {
		key := namesakeKey{process: l.threadOf(i).process(), name: d.Name}
		if ids := l.IDs(i); ids != nil {
			key.span = ids.Span
		}
		if group := l.namesakes[key]; group != nil {
			group.ranges, groupOf[i] = append(group.ranges, i), group
		}
		return nil
	})
	var marks []groupedRename
	for _, group := range l.namesakes {
		marks = l.appendMarks(marks, group)
	}
	slices.SortStableFunc(marks, func(a, b groupedRename) int { return cmp.Compare(a.at, b.at) })
	l.lastNames = map[int32]string{}
	holders := l.newHolderFinder()
	for _, m := range marks {
		holder := holders.at(m.thread, m.at)
		for depth := 0; m.meant == None && holder != None && depth < maxRenameDepth; depth++ {
			if groupOf[holder] == m.group {
				m.meant = holder
			}
			holder = l.Events[holder].Parent
		}
		if m.meant != None {
			l.lastNames[m.meant] = m.name
		}
	}
	return err
}

type groupedRename struct {
	spanlessRename
	group *namesakes
	// meant is the range that is renamed, or None.
	meant int32
}

// appendMarks appends a group's marks, each with its range if only one was open.
func (l *loader) appendMarks(marks []groupedRename, group *namesakes) []groupedRename {
	slices.SortFunc(group.ranges, l.ByStart)
	slices.SortStableFunc(group.marks, func(a, b spanlessRename) int { return cmp.Compare(a.at, b.at) })
	// Of the ranges that have begun, these two end last.
	last, second, waiting := None, None, group.ranges
	lastsUntil := func(i int32, t time.Duration) bool { return i != None && l.Events[i].End >= t }
	for _, m := range group.marks {
		for ; len(waiting) > 0 && l.Events[waiting[0]].Start <= m.at; waiting = waiting[1:] {
			switch i := waiting[0]; {
			case !lastsUntil(last, l.Events[i].End):
				last, second = i, last
			case !lastsUntil(second, l.Events[i].End):
				second = i
			}
		}
		meant := None
		if lastsUntil(last, m.at) && !lastsUntil(second, m.at) {
			meant = last
		}
		marks = append(marks, groupedRename{m, group, meant})
	}
	return marks
}
