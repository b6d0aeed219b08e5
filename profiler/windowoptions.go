package profiler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rangebridge/rangebridge/internal/profile/summary"
)

// SortKey is the column by which the summary is sorted, largest first.
type SortKey string

// The sort keys. The zero value means [ByTotal].
const (
	ByTotal SortKey = "total"
	ByCalls SortKey = "calls"
	ByMax   SortKey = "max"
	ByMin   SortKey = "min"
	ByAve   SortKey = "ave"
	BySelf  SortKey = "self"
	ByP50   SortKey = "p50"
	ByP99   SortKey = "p99"
	ByGPU   SortKey = "gpu"
)

// Detail is how the summary groups ranges into rows.
type Detail string

// The levels of detail, under PaddlePaddle's names. The zero value means [DefaultDetail].
const (
	// DefaultDetail gives one row for each guard, or each name of an ordinary span.
	DefaultDetail Detail = "Default"
	// OpDetail indents children under their parents.
	OpDetail Detail = "OpDetail"
	// AllOpDetail is [OpDetail] with a row for each formatted name.
	AllOpDetail Detail = "AllOpDetail"
)

var (
	sortKeys = []SortKey{ByTotal, ByCalls, ByMax, ByMin, ByAve, BySelf, ByP50, ByP99, ByGPU}
	details  = []Detail{DefaultDetail, OpDetail, AllOpDetail}
)

// mostRanges keeps a range's index within 32 bits.
const mostRanges = 1 << 30

// WindowOption configures [Start].
type WindowOption interface{ applyWindow(*windowConfig) }

type windowOption func(*windowConfig)

func (o windowOption) applyWindow(c *windowConfig) { o(c) }

type windowConfig struct {
	limit                int
	level, spanLevel     *int
	attributes, hostOnly bool
	sortKey              SortKey
	detail               Detail
	basename             *string
	// deliver is given the profile before the tools' triggers close.
	deliver func(*Profile) error
}

// WithFiles makes [Window.Stop] write every format but [Pprof] to basename + "." + format,
// before a tool can end the process. So does bridge.Exit, if it finds the window
// open. [Start] fails if the files could not be written. They change together, or not at all.
func WithFiles(basename string) WindowOption {
	return windowOption(func(c *windowConfig) {
		c.basename = &basename
		c.deliver = func(p *Profile) error { return p.dump(basename, formats) }
	})
}

// WithLevel sets the event level for as long as the window is open. It does not
// bring back functions that were wrapped while their level was off.
//
// The ranges that it turns on make no spans, unless [WithSpanLevel] asks for that. They have
// the ids of the nearest span above them, if there is one.
func WithLevel(level int) WindowOption {
	return windowOption(func(c *windowConfig) { c.level = &level })
}

// WithSpanLevel sets the span level for as long as the window is open. A range above it
// is in the profile, but makes no span and so never reaches the collector. By default, the
// guards that make spans are those that did before the window.
func WithSpanLevel(level int) WindowOption {
	return windowOption(func(c *windowConfig) { c.spanLevel = &level })
}

// WithAttributes keeps span attributes in the timeline.
func WithAttributes() WindowOption {
	return windowOption(func(c *windowConfig) { c.attributes = true })
}

// WithoutDevice makes [TimeDevice] do nothing.
func WithoutDevice() WindowOption { return windowOption(func(c *windowConfig) { c.hostOnly = true }) }

// WithSummary sets the order and the rows of the summary.
func WithSummary(key SortKey, detail Detail) WindowOption {
	return windowOption(func(c *windowConfig) { c.sortKey, c.detail = key, detail })
}

// WithMaxRanges sets how many ranges the window keeps, at about 100 bytes each.
// The default is 5,000,000. Later ones are dropped, and each output says how many.
func WithMaxRanges(n int) WindowOption { return windowOption(func(c *windowConfig) { c.limit = n }) }

func (c *windowConfig) check() error {
	if c.limit < 1 || c.limit > mostRanges {
		return fmt.Errorf("rangebridge: a window cannot keep %d ranges; use 1 to %d", c.limit, mostRanges)
	}
	if err := cmp.Or(oneOf("sorted_key", c.sortKey, sortKeys), oneOf("tracer_option", c.detail, details)); err != nil {
		return fmt.Errorf("rangebridge: %w", err)
	}
	if c.basename != nil {
		return checkWritable(*c.basename)
	}
	return nil
}

func (c *windowConfig) table() summary.Options {
	return summary.Options{
		SortKey: string(c.sortKey), Tree: c.detail == OpDetail || c.detail == AllOpDetail, EachName: c.detail == AllOpDetail,
	}
}

// oneOf also accepts the zero value, which stands for the default.
func oneOf[T ~string](name string, value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %.60q; use one of %s", name, value, join(choices))
}

func join[T ~string](choices []T) string {
	texts := make([]string, len(choices))
	for i, choice := range choices {
		texts[i] = string(choice)
	}
	return strings.Join(texts, ", ")
}
