// The memory that the shim shares with "rangebridge run": a header, the end slots, a header
// for each ring and a word for each unit of the pool, which every process maps; and then each
// ring's home and the pool, of which a thread maps its own part. Package ring reads it, and a
// test there holds the two statements of the layout together.
#ifndef RB_RING_H
#define RB_RING_H

#include <pthread.h>
#include <stdint.h>

// A shim works only with a command of the same version. Raise it with any change here.
#define RB_VERSION_SYMBOL rangebridge_shim_version_4

enum {
	RB_HEADER_SIZE = 64 << 10,
	RB_MIN_RING = 4 << 10,
	RB_HOME = 64 << 10, // the largest page, so that each can be mapped alone
	RB_UNIT = 128 << 10,
	RB_END_SLOTS = 1 << 17,
	RB_MAX_DEPTH = 256,
	RB_MAX_NAME = 1028, // past the longest name that is sent, so that a cut one shows as cut
	RB_MAX_DOMAIN = 256,
	RB_MAX_TEXT = 2048,
};

// The kinds of call that are only counted.
enum rb_untaken { RB_COUNTERS, RB_FRAMES, RB_EVENTS, RB_SYNC, RB_RELATIONS, RB_HEAP, RB_NAMING, RB_STRAY_METADATA, RB_OTHER, RB_UNTAKEN_KINDS };
enum { RB_SHARDS = 64, RB_PROCESS_SLOTS = 1 << 12 };

struct rb_header {
	struct rb_geometry {
		uint32_t ring_count, ring_size, unit_count; // the size is the most that a ring grows to, and a power of two
	} geometry;
	uint32_t rings_used;
	uint32_t reader_asleep; // a futex
	uint64_t clients; // that have loaded the shim
	uint64_t lost_no_ring, lost_no_memory, lost_too_many, lost_metadata, paused, lost_in_handler;
	_Alignas(64) uint64_t last_id; // of a start/end range
	// Runtimes make these calls from every thread at once, so each count is a sum over shards.
	struct rb_shard {
		_Alignas(128) uint64_t calls[RB_UNTAKEN_KINDS];
	} untaken[RB_SHARDS];
	// When each process, by its id, last made the mark "disclaim". A ring could lose that, and a span would be sent twice.
	uint64_t disclaimed_at[RB_PROCESS_SLOTS];
};

// A process that cannot use the memory sends a datagram to the abstract socket that is named by
// the first bytes of the memory's name. It holds the whole name, the complaint, errno, and the
// process's id and name, with spaces between.
enum { RB_SOCKET_NAME = 20 };
enum rb_complaint { RB_CANNOT_OPEN = 1, RB_CANNOT_MAP };

// A start/end range may end on any thread, so its end goes in no ring. The slot at its id
// modulo RB_END_SLOTS holds the id, then RB_ENDED with the time, and 0 once that was read.
#define RB_ENDED (1ull << 63)

// A ring has one writer at a time. When that thread is gone, the next carries on from head.
struct rb_ring {
	uint64_t head, lost;
	_Alignas(64) uint64_t tail;
	// owner is robust, so the kernel clears the thread's id from it at any kind of death.
	// lock_word is 0 until it is set up, and then the offset in this struct of that id.
	_Alignas(64) uint32_t lock_word;
	// moved is set once the ring has left its home. No thread takes it until the reader clears that.
	uint32_t moved;
	_Alignas(64) pthread_mutex_t owner;
};

enum rb_kind {
	RB_THREAD = 1, // a new writer; id is its process, shifted by 32, and its thread
	RB_THREAD_NAME, // id is the thread
	RB_PUSH,
	RB_POP, // depth says which range, as each domain pops on its own
	RB_START,
	RB_MARK,
	RB_METADATA, // name is the key; it is for the start/end range id, or else the pushed one at depth
	RB_MOVE, // the next record is in the extent at unit id >> 32, whose size is the rest of id; or with 0, at home
};

// RB_REGION marks a start/end range that holds the thread on which it began.
enum { RB_HAS_ID = 1, RB_HAS_VALUE = 2, RB_HAS_SPAN = 4, RB_FROM_ITT = 8, RB_FROM_ENTER = 16, RB_REGION = 32 };

// A record is followed by an id, a value and a span, each if its flag is set, and then by
// name and text. It is padded to 8 bytes, and may wrap around. A range's text is its domain.
struct rb_record {
	uint8_t kind, flags;
	uint16_t depth, name_size, text_size;
	uint64_t time; // CLOCK_MONOTONIC, in nanoseconds
};

enum rb_type { RB_NO_NUMBER, RB_SIGNED, RB_UNSIGNED, RB_REAL };

struct rb_value {
	uint32_t category, type;
	union {
		int64_t as_signed;
		uint64_t as_unsigned;
		double as_real;
	};
};

// The ids payload of one of rangebridge's own ranges, in hex.
struct rb_span {
	char trace[32], span[16], parent[16];
	uint8_t sampled, own_span, padding[6];
};

#endif
