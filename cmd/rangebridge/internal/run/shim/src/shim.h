// The shim is the NVTX and ITT tool of a program under "rangebridge run". It copies each
// event into a ring for the thread. It waits for nothing and keeps errno as it was, and
// with no command behind it every call does nothing.
//
// Each file below calls only those that come before it.
#ifndef RB_SHIM_H
#define RB_SHIM_H

#define _GNU_SOURCE

#include "itt.h"
#include "nvtx.h"
#include "ring.h"

#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#define RB_EXPORT __attribute__((visibility("default")))
#define RB_COUNT(counter) __atomic_fetch_add(&(counter), 1, __ATOMIC_RELAXED)

static inline uint64_t rb_now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

struct rb_text {
	const char *bytes;
	size_t size;
};

// Returns at most `most` bytes of a string, which may be NULL.
static inline struct rb_text rb_text_of(const char *s, size_t most) {
	return s ? (struct rb_text){s, strnlen(s, most)} : (struct rb_text){"", 0};
}

// memory.c

// What is mapped. The sizes are copies, which a stray write to the header cannot change.
extern struct rb_memory {
	struct rb_header *header; // NULL with no command behind the shim
	uint64_t *end_slots;
	struct rb_ring *rings;
	uint32_t *units; // 0 for one that is free
	uint64_t homes, pool; // offsets in the file
	struct rb_geometry geometry;
} rb_memory;

// Finds the command's memory, and fills rb_memory if it can.
void rb_find_memory(void);
// Maps a part of the file, or tells the command why not and returns NULL. It may change errno.
char *rb_map(uint64_t offset, size_t size);
void rb_wake_reader(void);

// names.c

typedef char rb_name_buffer[RB_MAX_NAME + 4];

// Converts a wide string, which may be NULL, to UTF-8.
struct rb_text rb_narrow(rb_name_buffer buffer, const wchar_t *wide);

// A name that lasts as long as the process. It is the handle of NVTX's domains and strings,
// and holds those of ITT, each with room for the fields that Intel reserves.
struct rb_name {
	struct rb_text text;
	struct rb_name *next;
	const void *value; // for a table that has the text as its key
	union {
		struct rb_itt_domain domain;
		void *domain_room[6];
	};
	union {
		struct rb_itt_string string;
		void *string_room[5];
	};
};

// Returns the one rb_name for the text, or past a cap on memory, one that all others share.
struct rb_name *rb_intern(struct rb_text text);
// Returns NULL if the text has no rb_name of its own.
struct rb_name *rb_find(struct rb_text text);

// writer.c

enum rb_fate { RB_RECORDED, RB_LOST, RB_PAUSED };

struct rb_thread {
	struct rb_ring *ring; // NULL while none is free
	// data is where the ring is now, and has been since head was moved_at.
	char *data, *home;
	uint32_t size;
	uint64_t head, moved_at;
	uint64_t busy_at; // the last time that the ring needed its size
	unsigned calls_before_retry, refusals;
	bool exiting, no_memory;
	bool busy; // in a call, which a signal handler must not disturb
	// recorded is how many of the open ranges are in the ring, which owes each room for its pop.
	unsigned depth, recorded, too_deep;
	struct rb_open {
		const void *stack;
		uint64_t key;
		const char *domain; // of an ITT task
		enum rb_fate fate;
	} open[RB_MAX_DEPTH];
};

struct rb_event {
	uint8_t flags;
	bool paused; // it is only counted
	uint64_t time; // or 0 for now
	uint64_t id;
	struct rb_value value;
	const struct rb_span *span;
	struct rb_text name, text;
};

// These events say which request they belong to, whatever is around them.
static inline bool rb_names_its_parent(const struct rb_event *e) { return e->flags & (RB_HAS_SPAN | RB_FROM_ENTER); }

// Maps the home of t->ring, and reports whether it could.
bool rb_open_ring(struct rb_thread *t);
// Unmaps and forgets the thread's ring, but does not unlock it.
void rb_close_ring(struct rb_thread *t);
// Appends a record if there is room for it, and reports whether there was.
bool rb_write(struct rb_thread *t, enum rb_kind kind, unsigned depth, const struct rb_event *e);
// Appends a pop, for which its push has left room.
void rb_write_pop(struct rb_thread *t, unsigned depth, uint64_t time);

// thread.c

// Maps the memory, the first time. It reports whether there is a command behind the shim.
bool rb_attach(void);
// Attaches, and counts a client's handshake.
void rb_greet(void);

// The calling thread, or NULL before its first event.
extern __thread struct rb_thread *rb_self;

// Returns the calling thread, which is now busy. It is NULL before its first event, or if it was busy.
static inline struct rb_thread *rb_hold(void) {
	struct rb_thread *t = rb_self;
	if (!t || t->busy)
		return NULL;
	t->busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return t;
}

static inline void rb_release(struct rb_thread *const *t) {
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (*t)
		(*t)->busy = false;
}

// Marks the variable that takes the result of rb_hold or rb_writer, to release it at the end of its block.
#define RB_HELD __attribute__((cleanup(rb_release)))

// Is rb_hold, but first makes the thread, and gives it a ring if one can be had.
struct rb_thread *rb_writer(void);

// events.c

// A pop closes the innermost range that was pushed with the same stack. key may be 0.
void rb_push(const void *stack, uint64_t key, const struct rb_event *e);
void rb_pop(const void *stack, uint64_t time);
// Returns the id for rb_end, which is 0 if the range was not recorded.
uint64_t rb_start(struct rb_event *e);
void rb_end(uint64_t id, uint64_t time);
void rb_mark(const struct rb_event *e);
void rb_name_thread(uint32_t thread, struct rb_text name);
// Adds metadata to the innermost pushed range of the stack that has this key, unless it is 0, and
// this domain, unless it is NULL. It reports whether there is such a range.
bool rb_describe_pushed(const void *stack, uint64_t key, const char *domain, const struct rb_event *e);
void rb_describe_started(uint64_t id, struct rb_event *e);

// untaken.c

// For each kind, a function that counts a call and returns 0. It can stand for any in either interface.
extern long (*const rb_untaken[RB_UNTAKEN_KINDS])(void);
// Returns the one of them for an ITT function, or NULL for one that only makes or frees a handle.
void *rb_untaken_itt(const char *name);

// schemas.c

// The function for nvtxPayloadSchemaRegister.
uint64_t rb_register_schema(void *domain, const struct rb_nvtx_schema *schema);
// Reports whether the payload is the ids of one of rangebridge's own ranges, and fills span if so.
bool rb_read_span(const struct rb_nvtx_payload *payload, struct rb_span *span);
// Returns the message that the payloads hold, or else the name of a schema of theirs, or nothing.
struct rb_text rb_name_in(const void *domain, const struct rb_nvtx_payload *payloads, size_t count);

#endif
