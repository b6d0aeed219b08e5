package recorder

import (
	"context"
	"math"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/engine"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// maxBlock is more than any address space, and keeps sums of sizes in range.
const maxBlock = 1 << 42

// Alloc records a block, and returns the bytes now live. A block that is still
// live at the same address must have been freed unseen, so it ends here.
func (r *Recorder) Alloc(ctx context.Context, name string, addr uintptr, size int64) (live int64) {
	b := r.books.Load()
	if b == nil {
		return 0
	}
	if size < 0 || size > maxBlock || uint64(addr) > math.MaxUint64-uint64(size) {
		b.badSizes.Add(1)
		return b.liveBytes.Load()
	}
	if name = strings.Clone(names.Clean(name)); !b.afford(len(name)) {
		name = otherNames
	}
	now := r.Now()
	i := b.blocks.add(profile.Block{
		Name: name, Addr: uint64(addr), Size: uint64(size), Start: now, Range: r.Index(engine.Recorded(ctx)),
	})
	if i == profile.None {
		return b.liveBytes.Load()
	}
	if earlier, found := b.liveBlocks.Swap(addr, i); found {
		size -= r.release(b, earlier)
	}
	return b.liveBytes.Add(size)
}

// Free ends the block at addr, and returns the bytes now live.
func (r *Recorder) Free(addr uintptr) (live int64) {
	b := r.books.Load()
	if b == nil {
		return 0
	}
	if block, found := b.liveBlocks.LoadAndDelete(addr); found {
		return b.liveBytes.Add(-r.release(b, block))
	}
	b.strayFrees.Add(1)
	return b.liveBytes.Load()
}

func (r *Recorder) release(b *books, block any) (size int64) {
	i, _ := block.(int32)
	b.blocks.end(i, r.Now())
	return int64(b.blocks.at(i).value.Size)
}
