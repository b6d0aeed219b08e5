package recorder

import (
	"context"
	"math"
	"strings"

	"github.com/rangebridge/rangebridge/internal/base/names"
	"github.com/rangebridge/rangebridge/internal/native/clock"
	"github.com/rangebridge/rangebridge/internal/profile"
)

// maxBlock is more than any address space, and keeps sums of sizes in range.
const maxBlock = 1 << 42

// Alloc records a block, and returns the bytes now live. A block that is still
// live at the same address must have been freed unseen, so it ends here.
func (r *Recorder) Alloc(ctx context.Context, name string, addr uintptr, size int64) (live int64) {
	b := r.contents.Load()
	if b == nil {
		return 0
	}
	if size < 0 || size > maxBlock || uint64(addr) > math.MaxUint64-uint64(size) {
		b.badSizes.Add(1)
		return b.liveBytes.Load()
	}
	name = strings.Clone(names.Clean(name))
	if !b.reserveText(len(name)) {
		name = otherNames
	}
	i := b.blocks.add(stamped[profile.Block]{
		clock.Now(), profile.Block{Name: name, Addr: uint64(addr), Size: uint64(size), Range: r.indexIn(ctx)},
	})
	if i == profile.None {
		return b.liveBytes.Load()
	}
	if earlier, found := b.liveBlocks.Swap(addr, i); found {
		size -= b.release(earlier)
	}
	return b.liveBytes.Add(size)
}

// Free ends the block at addr, and returns the bytes now live.
func (r *Recorder) Free(addr uintptr) (live int64) {
	b := r.contents.Load()
	if b == nil {
		return 0
	}
	if block, found := b.liveBlocks.LoadAndDelete(addr); found {
		return b.liveBytes.Add(-b.release(block))
	}
	b.strayFrees.Add(1)
	return b.liveBytes.Load()
}

func (b *contents) release(block any) (size int64) {
	i, _ := block.(int32)
	b.blocks.at(i).end(clock.Now())
	return int64(b.blocks.at(i).value.item.Size)
}
