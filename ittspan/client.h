// The calls that Go makes. Handles cross as integers, and text ends in NUL.
#ifndef RB_ITT_CLIENT_H
#define RB_ITT_CLIENT_H

#include "../internal/native/abi/itt.h"

#include <stdbool.h>

// The collector's functions, or NULL where it has none. It may clear any at any time.
extern struct rb_itt_api {
#define RB_ITT_MEMBER(result, name, parameters, group) result(*name) parameters;
	RB_ITT_FUNCTIONS(RB_ITT_MEMBER)
} rb_itt;

// Returns NULL, or what is wrong with the library. groups limits what is bound
// from a collector that does not fill the table itself.
const char *rb_itt_load(void *library, int groups);

// How a collector takes overlapped tasks.
enum rb_itt_overlap { RB_ITT_NO_OVERLAP, RB_ITT_OVERLAP_NOW, RB_ITT_OVERLAP_STAMPED };

// Makes the handles that every event shares. Call it once, after loading.
enum rb_itt_overlap rb_itt_prepare(void);

// Our clock ticks once a microsecond of CLOCK_MONOTONIC. A collector may
// multiply ticks by 1e9 in 64 bits, which nanoseconds would overflow in 18 s.
enum { RB_ITT_TICK_NS = 1000 };
uint64_t rb_itt_now_ns(void);

uintptr_t rb_itt_new_domain(const char *name);
uintptr_t rb_itt_new_name(const char *text);
uintptr_t rb_itt_new_counter(const char *name, const char *domain);

enum { RB_ITT_MAX_METADATA = 256 };

struct rb_itt_task {
	uintptr_t domain, name; // with no name handle, the name is in text
	uint64_t id;
	char text[RB_ITT_MAX_METADATA + 1], ids[RB_ITT_MAX_METADATA + 1];
};

// How to end a task on its thread. It is all zeros if the task did not begin.
struct rb_itt_undo {
	void (*call)(uintptr_t);
	uintptr_t argument;
};

struct rb_itt_undo rb_itt_begin(const struct rb_itt_task *task);
// Reports whether the task began, and so needs its end.
bool rb_itt_begin_overlapped(const struct rb_itt_task *task, uint64_t tick);
void rb_itt_end_overlapped(uintptr_t domain, uint64_t id, uint64_t tick);
void rb_itt_mark(const struct rb_itt_task *task);
void rb_itt_count(uintptr_t counter, int64_t value);
void rb_itt_name_thread(const char *name);
void rb_itt_collect(bool on);

#endif
