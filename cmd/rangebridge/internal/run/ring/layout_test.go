package ring

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rangebridge/rangebridge/internal/test/testtool"
)

func TestLayoutIsTheShims(t *testing.T) {
	testtool.NeedNative(t)
	source := []byte("#include <stddef.h>\n#include \"cmd/rangebridge/internal/run/shim/src/ring.h\"\n")
	header := func(field string) string { return "offsetof(struct rb_header, " + field + ")" }
	ring := func(field string) string { return "offsetof(struct rb_ring, " + field + ")" }
	for theirs, ours := range map[string]uint64{
		"RB_HEADER_SIZE": headerSize, "RB_END_SLOTS": endSlots, "RB_ENDED": endedBit,
		"RB_MAX_DEPTH": MaxDepth, "RB_MAX_NAME": maxName, "RB_MAX_TEXT": maxText,
		header("geometry.ring_count"): ringCountAt, header("geometry.ring_size"): ringSizeAt, header("geometry.unit_count"): unitCountAt,
		"RB_HOME": homeSize, "RB_UNIT": unitSize, "RB_MIN_RING": MinRingSize, "RB_SOCKET_NAME": socketName, "RB_CANNOT_MAP": cannotMap,
		"RB_SHARDS": shards, "sizeof(struct rb_shard)": shardSize, "RB_UNTAKEN_KINDS": uint64(len(UntakenKinds)), header("untaken"): untakenAt,
		"RB_MOVE": uint64(move), "RB_REGION": isRegion, ring("moved"): movedAt, header("lost_no_memory"): lostNoMemoryAt, header("rings_used"): ringsUsedAt,
		header("reader_asleep"): readerAsleepAt, header("clients"): clientsAt, header("lost_no_ring"): lostNoRingAt,
		header("lost_too_many"): lostTooManyAt, header("lost_metadata"): lostMetadataAt, header("paused"): pausedAt,
		header("lost_in_handler"): inHandlerAt, header("disclaimed_at"): disclaimedAt, "RB_PROCESS_SLOTS": processSlots,
		ring("head"): headAt, ring("lost"): lostAt, ring("tail"): tailAt, ring("lock_word"): lockWordAt, ring("owner"): ownerAt,
		"sizeof(struct rb_ring)": ringHeaderSize, "sizeof(struct rb_record)": recordSize,
		"sizeof(struct rb_value)": valueSize, "sizeof(struct rb_span)": spanSize,
		"RB_THREAD": uint64(newThread), "RB_THREAD_NAME": uint64(threadName), "RB_PUSH": uint64(Push), "RB_POP": uint64(Pop),
		"RB_START": uint64(Start), "RB_MARK": uint64(Mark), "RB_METADATA": uint64(Metadata),
		"RB_HAS_ID": hasID, "RB_HAS_VALUE": hasValue, "RB_HAS_SPAN": hasSpan, "RB_FROM_ITT": fromITT, "RB_FROM_ENTER": fromEnter,
		"RB_SIGNED": signed, "RB_UNSIGNED": unsigned, "RB_REAL": floating,
	} {
		source = fmt.Appendf(source, "_Static_assert(%s == %dull, %[1]q);\n", theirs, ours)
	}
	source = append(source, `_Static_assert(sizeof(struct rb_header) <= RB_HEADER_SIZE, "the header fits");`...)
	path := filepath.Join(t.TempDir(), "layout.c")
	if err := os.WriteFile(path, source, 0o600); err != nil {
		t.Fatal(err)
	}
	testtool.CC(t, "-fsyntax-only", path)
}
